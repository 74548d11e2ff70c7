"""Tasks that are built from one target MI, or from several in a row."""

from dataclasses import dataclass, replace
from typing import Self

from mibench.core.errors import MibenchError
from mibench.core.settings import NonNegative
from mibench.datasets_gen.transforms.transformable import Transformable


@dataclass(frozen=True, kw_only=True)
class Staircase(Transformable):
    """A task with one level for each value of `bits`."""

    bits: tuple[NonNegative, ...] = ()

    @property
    def levels(self) -> tuple[Self, ...]:
        return tuple(replace(self, bits=(bits,)) for bits in self.bits) or (self,)

    @property
    def _target_bits(self) -> float:
        if len(self.bits) != 1:
            raise MibenchError(f"this task has {len(self.bits)} levels; use one of its .levels")
        return self.bits[0]
