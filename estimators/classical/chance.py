"""The upward bias of a maximum-likelihood estimate of MI."""

from mibench.core.units import to_bits


def chance_warnings(nats: float, chance: float, n: int) -> tuple[str, ...]:
    """`chance` is the estimate's mean, in nats, if there is no dependence."""
    if to_bits(chance) < 0.01 or chance < 0.1 * nats:
        return ()
    return (f"with only {n} rows, independent data would give about {to_bits(chance):.2f} bits",)
