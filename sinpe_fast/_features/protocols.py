"""What frames and scikit-learn need of each kind of feature."""

from collections.abc import Sequence
from typing import Protocol

from .._backends.contract import Array
from .._columns.gaps import Missing
from .._columns.values import Column
from .._inputs.execution import Execution


class Prepared(Protocol):
    """A column that has passed every check."""

    def fill(self, out: Array, execution: Execution) -> None:
        """Write the features into an array of shape `values.shape + (width,)`, of any strides."""


class FeatureSettings(Protocol):
    """Checked arguments. They compare equal if they give the same features."""

    @property
    def missing(self) -> Missing: ...

    @property
    def width(self) -> int: ...

    @property
    def follows_own_zone(self) -> bool:
        """Whether the features follow the wall clock of the zone that the values carry."""

    @property
    def suffixes(self) -> Sequence[str]:
        """The end of each feature's name, such as "day_sin1"."""

    def prepare(self, name: str, column: Column) -> Prepared:
        """Check a column. An empty one is checked by its kind and its zone."""
