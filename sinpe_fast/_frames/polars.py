"""Polars frames, eager and lazy, and expressions."""

import functools

import polars as pl

from .. import _compat
from .._columns.libraries import check_polars_holds
from .._inputs import checks
from . import polars_columns, steps
from .core import Feature, Request


def _named(name: str) -> pl.Expr:
    """Select one column. `pl.col` reads some names as patterns, and so does an older `by_name`."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        name = "^" + "".join(rf"\x{{{ord(letter):x}}}" for letter in name) + "$"
    return pl.col(name)


def expression(feature: Feature, values: object) -> pl.Expr:
    if values is None:
        if not isinstance(feature.column, str):
            raise TypeError(f"column is {feature.column}, but Polars' names are text; pass one")
        values = _named(feature.column)
    if not isinstance(values, pl.Expr):
        raise TypeError(
            f"values is {checks.brief(values)}; pass a Polars expression, such as pl.col('when')"
        )
    request = Request.parse([feature], None, None, None)
    step = functools.partial(
        steps.on_column, feature, by_name=True, in_expr=True, **request.keywords
    )
    dtype = polars_columns.flat_dtype(feature, request)
    computed = values.map_batches(step, dtype, is_elementwise=True)
    return computed.alias(feature.names[0]) if feature._is_vector else computed.struct.unnest()


def extend(frame: pl.DataFrame | pl.LazyFrame, request: Request) -> pl.DataFrame | pl.LazyFrame:
    check_polars_holds(request.element.dtype)
    schema = frame.collect_schema()
    places = request.places(names := schema.names())
    if isinstance(frame, pl.DataFrame):
        added = [polars_columns.columns(f, request, frame.to_series(place)) for f, place in places]
        return frame.hstack([column for part in added for column in part.iter_columns()])

    # An elementwise step streams, and lets filters pass. Unlike `unnest`, taking the struct's
    # fields lets an unused feature be dropped.
    structs: dict[str, pl.Expr] = {}
    fields: list[pl.Expr] = []
    for (feature, place), struct in zip(places, request.spare_names(schema), strict=True):
        step = functools.partial(steps.on_column, feature, by_name=True, **request.keywords)
        dtype = step(pl.Series(dtype=schema[names[place]])).dtype
        structs[struct] = _named(names[place]).map_batches(step, dtype, is_elementwise=True)
        for i, name in enumerate(feature.names):
            field = pl.col(struct) if feature._is_vector else pl.col(struct).struct[i]
            fields.append(field.alias(name))
    return frame.with_columns(**structs).with_columns(fields).drop(list(structs))


_compat.keep_names(__name__)
