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
    added = _columns(feature, request, values)
    return added.to_series() if feature._is_vector else added.to_struct()


def _named(name: str) -> pl.Expr:
    """Select one column. `pl.col` reads some names as patterns, and so does an older `by_name`."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        name = "^" + "".join(rf"\x{{{ord(letter):x}}}" for letter in name) + "$"
    return pl.col(name)


def extend(frame: pl.DataFrame | pl.LazyFrame, request: Request) -> pl.DataFrame | pl.LazyFrame:
    check_polars_holds(request.element.dtype)
    schema = frame.collect_schema()
    places = request.places(names := schema.names())
    if isinstance(frame, pl.DataFrame):
        added = [_columns(feature, request, frame.to_series(place)) for feature, place in places]
        return frame.hstack([column for part in added for column in part.iter_columns()])

    # An elementwise step streams, and lets filters pass. Unlike `unnest`, taking the struct's
    # fields lets an unused feature be dropped.
    structs: dict[str, pl.Expr] = {}
    fields: list[pl.Expr] = []
    for (feature, place), struct in zip(places, request.spare_names(schema), strict=True):
        step = functools.partial(engines.on_column, feature, by_name=True, **request.keywords)
        dtype = step(pl.Series(dtype=schema[names[place]])).dtype
        structs[struct] = _named(names[place]).map_batches(step, dtype, is_elementwise=True)
        for i, name in enumerate(feature.names):
            field = pl.col(struct) if feature._is_vector else pl.col(struct).struct[i]
            fields.append(field.alias(name))
    return frame.with_columns(**structs).with_columns(fields).drop(list(structs))


_compat.keep_names(__name__)
