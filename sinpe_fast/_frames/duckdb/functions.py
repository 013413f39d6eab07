"""The Python functions that DuckDB calls."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from .. import arrow
from ..core import Feature, Request, require_zone

NUMBERS, DATES, INSTANTS, OTHER_TIMES = "numbers", "dates", "instants", "other times"


def kind_of(column: pa.DataType) -> str:
    column = column.value_type if arrow.holds_lists(column) else column
    if pa.types.is_timestamp(column) or pa.types.is_date(column):
        return INSTANTS if getattr(column, "tz", None) else DATES
    return OTHER_TIMES if pa.types.is_temporal(column) else NUMBERS


class Step(NamedTuple):
    """One feature of one call of `with_features`."""

    request: Request
    kind: str  # of the column in that call
    takes_digits: bool
    takes_lists: bool = False

    @property
    def feature(self) -> Feature:
        return self.request.features[0]

    @property
    def returns(self) -> dict[str, str]:
        """The type of each field of the result."""
        real = "DOUBLE" if self.request.keywords["dtype"] == "float64" else "FLOAT"
        column = f"{real}[{self.feature._settings.width}]" if self.feature._is_vector else real
        column += "[]" if self.takes_lists else ""
        return {f"c{i}": column for i in range(len(self.feature.names))}

    def run(self, values: Any) -> pa.StructArray:
        """`values` may be of any type, since a table can change after its relation was made."""
        if kind_of(values.type) == INSTANTS:
            require_zone(self.feature, "DuckDB")
        return arrow.as_struct(
            arrow.feature_columns(self.feature, self.request, values, self._decode)
        )

    def _decode(self, sent: Any) -> Any:
        if not self.takes_digits:
            return sent
        return [digits and int(digits) for digits in sent.to_pylist()]


@dataclasses.dataclass
class BaseFunction:
    """Steps that give the same values, though on other threads, backends or kinds of column."""

    name: str
    returns: dict[str, str]
    steps: list[Step] = dataclasses.field(default_factory=list)
    parameters: ClassVar[tuple[str, ...]]

    def add(self, step: Step) -> int:
        if step not in self.steps:
            self.steps.append(step)
        return self.steps.index(step)

    def _run(self, source: Any, preferred: Sequence[Step] = ()) -> pa.StructArray:
        """Any step will do that was checked on this kind of column. Another may refuse it."""
        steps, kind = [*preferred, *reversed(self.steps)], kind_of(source.type)
        return next((step for step in steps if step.kind == kind), steps[0]).run(source)


class Function(BaseFunction):
    """A relation passes the number of its own step, which means nothing in another process."""

    parameters = ("source", "step")

    def __call__(self, source: Any, step: Any) -> pa.StructArray:
        number = step[0].as_py()
        return self._run(source, self.steps[number : number + 1])


class FormerFunction(BaseFunction):
    """What a view of format 4 calls."""

    parameters = ("source",)

    def __call__(self, source: Any) -> pa.StructArray:
        return self._run(source)
