"""The settings that every task shares, and the wrapper that applies them to its batches."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import torch
from annotated_types import Ge, Interval
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.settings import STORED_IF_SET
from mibench.core.task import Batch, Sampler, Task
from mibench.core.types import Array
from mibench.datasets_gen.transforms import columns
from mibench.datasets_gen.transforms.maps import MAPS, NEED_LIGHT_TAILS, WIDEN_TAILS, MapName

ColumnCounts = tuple[Annotated[int, Interval(ge=0, le=5000)], ...]


@dataclass(frozen=True, kw_only=True)
class Transformable(Task):
    """Any task's measurements can be transformed in ways that keep the MI. Labels are left alone.

    Settings, in the order in which they are applied:
        pad: Add this many noise columns, and shuffle the columns. The noise comes from
            independent draws of the same variable. 50 pads X and Y, and 50/0 only X.
        rotate: Mix each variable's columns by a random rotation.
        lift: Pass through an injective random network with this many outputs, as 200 or 200/0.
        maps: Injective maps, such as cdf/spiral: `cdf`, `half_cube`, `asinh`, `exp`, `varied`,
            `bimodal`, `wiggly`, `roll` (X only), `spiral` and `blob`.
        variant: The seed of the task's random constants, such as its rotations and networks.
    """

    pad: ColumnCounts = field(default=(), metadata=STORED_IF_SET)
    rotate: bool = field(default=False, metadata=STORED_IF_SET)
    lift: ColumnCounts = field(default=(), metadata=STORED_IF_SET)
    maps: tuple[MapName, ...] = field(default=(), metadata=STORED_IF_SET)
    variant: Annotated[int, Ge(0)] = field(default=0, metadata=STORED_IF_SET)

    def __post_init__(self) -> None:
        if len(self.pad) > 2 or len(self.lift) > 2:
            raise MibenchError("pad and lift take one number, or one for X and one for Y: 50/0")
        is_light = self._has_light_tails
        for name in self.maps:
            if name in NEED_LIGHT_TAILS and not is_light:
                raise MibenchError(
                    f"the {name} map would round this task's heavy tails or large values, losing MI"
                )
            is_light = is_light and name not in WIDEN_TAILS

    @abstractmethod
    def _plain_sampler(self, device: torch.device) -> Sampler:
        """The sampler of the task before any transform."""

    @property
    def _has_light_tails(self) -> bool:
        """Whether the measurements stay within the range of a standard normal sample."""
        return False

    @property
    def untransformed(self) -> Self:
        return replace(self, pad=(), rotate=False, lift=(), maps=())

    def sampler(self, device: torch.device) -> Sampler:
        plain = self._plain_sampler(device)
        if not (self.pad or self.rotate or self.lift or self.maps):
            return plain

        def draw(n: int, generator: torch.Generator) -> Batch:
            batch = plain(n, generator)
            x, y = (self._change_columns(batch, side, plain, generator) for side in "xy")
            for name in self.maps:
                map_x, map_y = MAPS[name]
                x = map_x(x) if x.is_floating_point() else x
                y = map_y(y) if y.is_floating_point() else y
            return batch._replace(x=x, y=y)

        return draw

    def preview(self) -> tuple[Array, Array]:
        """The dependent columns, before other columns hide them."""
        if self.pad or self.rotate or self.lift or "blob" in self.maps:
            return self.untransformed.preview()
        return super().preview()

    def _change_columns(
        self, batch: Batch, side: str, plain: Sampler, generator: torch.Generator
    ) -> Tensor:
        values: Tensor = getattr(batch, side)
        if not values.is_floating_point():
            return values
        values, key = values.reshape(len(values), -1).double(), f"{side} {self.variant}"
        if extra := _for_side(self.pad, side):
            n, width = values.shape
            copies = getattr(plain(n * math.ceil(extra / width), generator), side)
            values = columns.pad(values, copies.reshape(n, -1)[:, :extra].double(), key)
        if self.rotate:
            values = columns.rotate(values, key)
        if outputs := _for_side(self.lift, side):
            values = columns.lift(values, outputs, key)
        return values


def _for_side(counts: tuple[int, ...], side: str) -> int:
    return counts[0 if side == "x" else -1] if counts else 0
