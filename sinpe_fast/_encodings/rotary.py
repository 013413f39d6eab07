"""The tables and operations that a Rope makes from its settings."""

import functools
from typing import Any

import numpy as np

from .._backends.contract import Array
from .._compute.operations import Rotate
from .._compute.tables import SinusoidTable
from .._inputs.placement import POSITIONS, Placement, Role
from .._spec.rope_settings import PAIRINGS, RopeSettings


class Rotary:
    def __init__(self, settings: RopeSettings) -> None:
        self.settings, self.sinusoid = settings, settings.sinusoid()
        self.pairing = PAIRINGS[settings.pairing]
        #: The role of `points`, if there are axes.
        self.points = Role("points", (max(settings.axes) + 1,)) if settings.axes else None
        self._operations: dict[tuple[Role, bool, bool], Rotate] = {}

    @functools.cached_property
    def radians(self) -> Array:
        given = self.settings.frequencies
        radians = self.sinusoid.radians if given is None else np.array(given)
        radians.setflags(write=False)
        return radians

    def place(self, positions: Any, points: Any, start: Any = 0, axis: Any = -2) -> Placement:
        if points is None:
            return Placement(positions, start, None, axis, POSITIONS)
        if self.points is None:
            raise ValueError(
                "got points, but this Rope has one axis; pass positions, or make a Rope with "
                "axes= or Rope.axial"
            )
        if positions is not None:
            raise ValueError("got both positions and points; pass only one of them")
        return Placement(points, start, None, axis, self.points)

    def operation(self, role: Role, backward: bool = False, divide: bool = False) -> Rotate:
        """Return the rotation. An inverse sets both flags, and a transpose flips `backward`."""
        if (found := self._operations.get(key := (role, backward, divide))) is None:
            table = SinusoidTable(
                self.sinusoid,
                axes=self.settings.axes if role.point else None,
                gain=1.0 if role.is_shift else self.settings.gain,
                divide=divide,
                backward=backward,
            )
            found = self._operations[key] = Rotate(table, self.pairing, self.settings.head_dim)
        return found
