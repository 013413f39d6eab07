"""What lazy frames call on each batch. Pickles name these, so the arguments are a stored format."""

from typing import Any

from .core import Feature, Request


def on_batch(features: tuple[Feature, ...], frame: Any, **keywords: Any) -> Any:
    """Extend one partition of a Dask frame."""
    from . import pandas

    return pandas.extend(frame, Request.parse(features, **keywords), for_dask=True)


def on_column(
    feature: Feature, values: Any, /, by_name: bool = False, in_expr: bool = False, **keywords: Any
) -> Any:
    """Compute one step of a lazy Polars frame, or of an expression."""
    from . import polars_columns

    if in_expr and polars_columns.holds_lists(values.dtype):
        raise TypeError(
            f"{feature._label} holds lists, which expr does not take; call frames.with_features"
        )
    request = Request.parse([feature], **keywords)
    return polars_columns.as_one_column(feature, request, values, by_name)
