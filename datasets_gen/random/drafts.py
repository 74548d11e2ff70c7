"""A task in the making: a law, with the facts that decide its transforms and its size."""

from dataclasses import dataclass, field
from typing import Literal

from mibench.datasets_gen.laws.responses import ResponseName
from mibench.datasets_gen.laws.signals import SignalName

Values = Literal["light_tails", "any_range", "whole_numbers"]


@dataclass
class Draft:
    """Recipes and transforms fill it in.

    Attributes:
        columns: The law's columns of measurements in X and in Y. Labels count as 0.
        parameters: About how many numbers an estimator must fit if it knows the law's family.
        values: What the measurements are like, which decides the transforms that suit them.
        least_rows: A further limit on the sample size, such as eight rows for each class.
        pad, lift: The recipe's own choice for X and Y. If it makes none, padding is random.
    """

    law: str
    settings: dict[str, object]
    columns: tuple[int, int]
    parameters: int
    values: Values = "any_range"
    least_rows: int = 0
    pad: tuple[int, int] | None = None
    lift: tuple[int, int] | None = None
    maps: list[str] = field(default_factory=list)


def pairs(law: str, bits: float, dim: int, **settings: object) -> Draft:
    """A law of `dim` independent pairs of measurements."""
    values: dict[str, Values] = {
        "gaussian": "light_tails",
        "counts": "whole_numbers",
        "mixed_columns": "whole_numbers",
    }
    settings = {"bits": _rounded(bits), "dim": dim, **settings}
    return Draft(law, settings, (dim, dim), 3 * dim, values.get(law, "any_range"), 10 * dim)


def regression(
    bits: float,
    signal: SignalName,
    inputs: int,
    response: ResponseName = "mean",
    dim: int = 1,
    **settings: object,
) -> Draft:
    own = {"dim": dim, "signal": signal, "inputs": inputs, "response": response}
    columns = dim * inputs, 0 if response == "label" else dim
    draft = Draft("regression", {"bits": _rounded(bits), **own, **settings}, columns, 0)
    draft.parameters = dim * (inputs + 3)
    if response == "count":
        draft.values = "whole_numbers"
    elif response == "label" or (response == "mean" and signal in ("linear", "max", "sine")):
        draft.values = "light_tails"
    return draft


def clusters(classes: int, dim: int, separation: float, zipf: float) -> Draft:
    settings = {"dim": dim, "classes": classes, "zipf": zipf, "separation": separation}
    return Draft("clusters", dict(settings), (dim, 0), classes * (dim + 1), least_rows=8 * classes)


def mixture(shape: str, columns: tuple[int, int], parts: int, **settings: object) -> Draft:
    """A Bend-and-Mix law. Each of its `parts` Gaussians has a mean and a spread for each column."""
    return Draft("bend_and_mix", {"shape": shape, **settings}, columns, 2 * parts * sum(columns))


def _rounded(bits: float) -> float:
    return float(f"{bits:.3g}")
