"""Polars frames, eager and lazy."""

import functools

import polars as pl

from .core import Feature, Request, index_of


def _columns(feature: Feature, request: Request, values: pl.Series) -> pl.DataFrame:
    block = request.compute(feature, values)
    added = pl.DataFrame(list(map(pl.Series, feature.names, block.values)))
    if block.nulls is None:
        return added
    return added.select(pl.when(pl.Series(~block.nulls)).then(pl.all()))  # this copies no value


def _struct(feature: Feature, request: Request, values: pl.Series) -> pl.Series:
    return _columns(feature, request, values).to_struct()


def extend(frame: pl.DataFrame | pl.LazyFrame, request: Request) -> pl.DataFrame | pl.LazyFrame:
    schema = frame.collect_schema()
    names = schema.names()
    request.check_free(names)
    places = [index_of(feature, names) for feature in request.features]
    if isinstance(frame, pl.DataFrame):
        added = [
            _columns(feature, request, frame.to_series(place))
            for feature, place in zip(request.features, places, strict=True)
        ]
        return frame.hstack([column for part in added for column in part.iter_columns()])

    # Each feature is one struct, so that it is computed once. As an elementwise step it streams,
    # and lets filters pass. Unlike `unnest`, taking its fields lets an unused feature be dropped.
    structs: dict[str, pl.Expr] = {}
    fields: dict[str, pl.Expr] = {}
    spare = "_" * max(map(len, [*names, *request.names]))  # with a number, no name is this long
    for i, (feature, place) in enumerate(zip(request.features, places, strict=True)):
        step, struct = functools.partial(_struct, feature, request), f"{spare}{i}"
        dtype = step(pl.Series(dtype=schema.dtypes()[place])).dtype
        structs[struct] = pl.nth(place).map_batches(step, dtype, is_elementwise=True)
        fields |= {name: pl.col(struct).struct[j] for j, name in enumerate(feature.names)}
    return frame.with_columns(**structs).with_columns(**fields).drop(list(structs))
