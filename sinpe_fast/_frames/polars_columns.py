"""A feature of one Polars column. This needs no pyarrow."""

import functools

import polars as pl

from . import lists
from .core import Feature, Request


def holds_lists(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array)


def flat_dtype(feature: Feature, request: Request) -> pl.DataType:
    """Return the type that `as_one_column` gives for a column that holds no lists."""
    real: pl.DataType = getattr(pl, request.element.dtype.name.capitalize())()
    if feature._is_vector:
        return pl.Array(real, feature._settings.width)
    return pl.Struct(dict.fromkeys(feature.names, real))


def _of_flat(feature: Feature, request: Request, values: pl.Series) -> pl.DataFrame:
    block, nulls = request.compute(feature, values)
    added = pl.DataFrame(
        list(map(pl.Series, feature.names, [block] if feature._is_vector else block.T))
    )
    # A mask copies no value.
    return added if nulls is None else added.select(pl.when(pl.Series(~nulls)).then(pl.all()))


def _of_elements(feature: Feature, request: Request, elements: pl.Series) -> pl.Series:
    with lists.counting_elements():
        return as_one_column(feature, request, elements, by_name=True)


def _of_lists(feature: Feature, request: Request, values: pl.Series) -> pl.DataFrame:
    """`list.eval` gives an elementwise step all the elements at once, and keeps the offsets."""
    dtype, values = values.dtype, values.alias("lists")
    assert isinstance(dtype, pl.List | pl.Array)
    if dtype.inner in (pl.List, pl.Array):
        raise lists.refuse_deeper(feature)
    request.compute(feature, pl.Series(dtype=dtype.inner))  # checks the type
    values = values.arr.to_list() if isinstance(dtype, pl.Array) else values
    if values.null_count():  # a copy leaves out the values that lie hidden under null lists
        values = values.list.slice(0)
    step, each = functools.partial(_of_elements, feature, request), flat_dtype(feature, request)
    computed = values.list.eval(pl.element().map_batches(step, each, is_elementwise=True))
    columns = [pl.col("lists")]
    if not feature._is_vector:
        columns = [columns[0].list.eval(pl.element().struct[i]) for i in range(len(feature.names))]
    if isinstance(dtype, pl.Array):
        columns = [column.list.to_array(dtype.size) for column in columns]
    return computed.to_frame().select(map(pl.Expr.alias, columns, feature.names))


def columns(feature: Feature, request: Request, values: pl.Series) -> pl.DataFrame:
    return (_of_lists if holds_lists(values.dtype) else _of_flat)(feature, request, values)


def as_one_column(
    feature: Feature, request: Request, values: pl.Series, by_name: bool = False
) -> pl.Series:
    """Return a feature's vectors, or a struct of its columns, which is then computed only once.

    Plans of formats 3 and 4 lack `by_name`. They take a column by its place, which may have moved.
    """
    if not by_name and values.name != feature.column:
        raise ValueError(
            f"this stored plan finds {feature._label} by its place, where {values.name!r} now is; "
            "restore the order of the columns, or make the plan again with with_features"
        )
    added = columns(feature, request, values)
    return added.to_series() if feature._is_vector else added.to_struct()
