"""Information is in nats inside mibench, and in bits on display."""

import math

NATS_PER_BIT = math.log(2)


def to_bits(nats: float) -> float:
    return nats / NATS_PER_BIT


def to_nats(bits: float) -> float:
    return bits * NATS_PER_BIT
