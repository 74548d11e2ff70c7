"""Composing a task from a seed: a kind of data, a law, transforms, and a feasible size."""

import functools
import math
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import torch
from annotated_types import Ge
from torch import Tensor

from mibench.core.results import Truth
from mibench.core.settings import ALWAYS_SHOWN, shown_settings
from mibench.core.specs import format_spec
from mibench.core.task import Sampler, Task
from mibench.core.types import Array
from mibench.datasets_gen import build_task
from mibench.datasets_gen.random.dice import Dice
from mibench.datasets_gen.random.drafts import Draft
from mibench.datasets_gen.random.recipes import KINDS

SIZES = (200, 300, 500, 1000, 2000, 3000, 5000, 10_000)
MOST_ROTATED_COLUMNS = 50


class Composition(NamedTuple):
    kind: str
    spec: str
    task: Task
    rows: int


@dataclass(frozen=True, kw_only=True)
class Random(Task):
    """A law, transforms and a sample size, all chosen by `seed`. A seed's task never changes.

    The size is one at which an estimator that knew the law's family could come within
    max(0.05 nats, 10%) of the truth. A sweep uses it with samples = "own".

    Settings:
        seed: Which task it is. The rows are drawn with the job's own seed.
    """

    seed: Annotated[int, Ge(0)] = field(default=0, metadata=ALWAYS_SHOWN)

    @property
    def kind(self) -> str:
        """The kind of data, such as "High MI"."""
        return compose(self.seed).kind

    @property
    def spec(self) -> str:
        """The spec that builds the same distribution directly."""
        return compose(self.seed).spec

    @property
    def rows(self) -> int:
        return compose(self.seed).rows

    @property
    def description(self) -> str:
        """One line with the kind of data, the size and the spec."""
        return f"{self.kind}, {self.rows:,} rows: {self.spec}"

    @property
    def truth(self) -> Truth:
        return compose(self.seed).task.truth

    def sampler(self, device: torch.device) -> Sampler:
        return compose(self.seed).task.sampler(device)

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        return compose(self.seed).task.pointwise_nats(x_latent, y_latent)

    def preview(self) -> tuple[Array, Array]:
        return compose(self.seed).task.preview()


@functools.lru_cache(maxsize=1024)
def compose(seed: int) -> Composition:
    """Choose a kind of data, and then draw tasks of that kind until one has a feasible size."""
    dice = Dice(seed)
    kind = dice.weighted({name: weight for name, (_, weight) in KINDS.items()})
    while True:
        draft = KINDS[kind][0](dice)
        transforms = _choose_transforms(draft, dice)
        task = build_task(draft.law, {**draft.settings, **transforms, "variant": seed})
        needed = max(rows_needed(task.truth.nats, draft.parameters), draft.least_rows)
        if sizes := [size for size in SIZES if size >= needed]:
            rows = sizes[int(dice.uniform() ** 1.5 * len(sizes))]  # Small samples are more common.
            return Composition(kind, format_spec(draft.law, shown_settings(task)), task, rows)


def rows_needed(nats: float, parameters: int) -> float:
    """The rows that a model of the right family needs to come within max(0.05 nats, 10%).

    Two standard errors must fit in that tolerance, where the variance of the pointwise MI is
    taken as 2·I, its limit for Gaussians. Fitting costs parameters / (2·rows) nats, which must
    fit in half the tolerance.
    """
    tolerance = max(0.05, 0.1 * nats)
    return max(4 * 2 * nats / tolerance**2, parameters / tolerance)


def _choose_transforms(draft: Draft, dice: Dice) -> dict[str, object]:
    """The settings of the transforms. What they cost to learn is added to `draft.parameters`."""
    pad = draft.pad or _choose_padding(draft, dice)
    widths = [own + extra for own, extra in zip(draft.columns, pad, strict=True)]
    can_rotate = draft.values != "whole_numbers" and 1 < max(widths) <= MOST_ROTATED_COLUMNS
    rotate = can_rotate and not (draft.lift or draft.maps) and dice.chance(0.3)
    for own, width in zip(draft.columns, widths, strict=True):
        if draft.lift:  # The latent coordinates, and a smooth change of each.
            draft.parameters += own * (width + 10)
        elif rotate:  # The relevant directions.
            draft.parameters += own * width
        elif width > own:  # The relevant columns.
            draft.parameters += math.ceil(2 * own * math.log(width))
    maps = draft.maps or _choose_maps(draft, widths, dice)
    draft.parameters += 2 * sum(draft.columns) * len(maps)
    return {
        "pad": pad if any(pad) else (),
        "rotate": rotate,
        "lift": draft.lift or (),
        "maps": maps,
    }


def _choose_padding(draft: Draft, dice: Dice) -> tuple[int, int]:
    """Sometimes a few noise columns. A Y of one column is an outcome, and stays as it is."""
    x_columns, y_columns = draft.columns
    if not x_columns or not dice.chance(0.35):
        return 0, 0
    return dice.whole(2, 30), dice.whole(2, 30) if y_columns > 1 else 0


def _choose_maps(draft: Draft, widths: list[int], dice: Dice) -> list[str]:
    if not any(widths) or dice.chance(0.45):
        return []
    if draft.values == "whole_numbers":  # Such columns come raw, or on a logarithmic scale.
        return ["asinh"] if draft.law == "counts" else []
    weights = {"varied": 5, "half_cube": 1, "asinh": 1}
    if draft.values == "light_tails" and not draft.lift:
        weights |= {"exp": 2, "cdf": 1, "wiggly": 1}
        if max(widths) <= 10:
            weights |= {"bimodal": 1, "spiral": int(min(widths) >= 3)}
    return [dice.weighted(weights)]
