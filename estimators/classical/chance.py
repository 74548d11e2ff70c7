"""The upward bias of a maximum-likelihood estimate of MI."""

from mibench.core.units import to_bits


def chance_warnings(nats: float, parameters: int, n: int) -> tuple[str, ...]:
    """Without dependence, 2·n·estimate is about χ² with `parameters` degrees of freedom."""
    chance = parameters / (2 * n)
    if to_bits(chance) < 0.01 or chance < 0.1 * nats:
        return ()
    return (f"with only {n} rows, independent data would give about {to_bits(chance):.2f} bits",)
