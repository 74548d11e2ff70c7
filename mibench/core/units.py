"""Units on display. Inside mibench, information is in nats and time in seconds."""

import math

NATS_PER_BIT = math.log(2)


def to_bits(nats: float) -> float:
    return nats / NATS_PER_BIT


def to_nats(bits: float) -> float:
    return bits * NATS_PER_BIT


def duration_text(seconds: float) -> str:
    """
    >>> duration_text(42.4), duration_text(5400), duration_text(3e6)
    ('42 seconds', '90 minutes', '35 days')
    """
    units = [("days", 86400), ("hours", 3600), ("minutes", 60)]
    name, length = next((unit for unit in units if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{max(seconds / length, 2):,.0f} {name}"
