"""Polars frames, eager and lazy."""

import functools

import polars as pl

from .. import _compat
from .._columns.libraries import check_polars_holds
from . import engines
from .core import Feature, Request


def _columns(feature: Feature, request: Request, values: pl.Series) -> pl.DataFrame:
    block, nulls = request.compute(feature, values)
    added = pl.DataFrame(
        list(map(pl.Series, feature.names, [block] if feature._is_vector else block.T))
    )
    # A mask copies no value.
    return added if nulls is None else added.select(pl.when(pl.Series(~nulls)).then(pl.all()))


def as_one_column(feature: Feature, request: Request, values: pl.Series) -> pl.Series:
    """Return a feature's vectors, or a struct of its columns, which is then computed only once."""
    added = _columns(feature, request, values)
    return added.to_series() if feature._is_vector else added.to_struct()


def extend(frame: pl.DataFrame | pl.LazyFrame, request: Request) -> pl.DataFrame | pl.LazyFrame:
    check_polars_holds(request.element.dtype)
    schema = frame.collect_schema()
    places, dtypes = request.places(schema.names()), schema.dtypes()
    if isinstance(frame, pl.DataFrame):
        added = [_columns(feature, request, frame.to_series(place)) for feature, place in places]
        return frame.hstack([column for part in added for column in part.iter_columns()])

    # An elementwise step streams, and lets filters pass. Unlike `unnest`, taking the struct's
    # fields lets an unused feature be dropped.
    structs: dict[str, pl.Expr] = {}
    fields: list[pl.Expr] = []
    for (feature, place), struct in zip(places, request.spare_names(schema), strict=True):
        step = functools.partial(engines.on_column, feature, **request.keywords)
        dtype = step(pl.Series(dtype=dtypes[place])).dtype
        structs[struct] = pl.nth(place).map_batches(step, dtype, is_elementwise=True)
        for i, name in enumerate(feature.names):
            field = pl.col(struct) if feature._is_vector else pl.col(struct).struct[i]
            fields.append(field.alias(name))
    return frame.with_columns(**structs).with_columns(fields).drop(list(structs))


_compat.keep_names(__name__)
