"""pandas frames."""

import pandas as pd

from .core import Feature, Request, index_of


def source(frame: pd.DataFrame, feature: Feature) -> "pd.Series | pd.Index":
    """Return a feature's column; or, if there is none of that name, a level of the index."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if (
        isinstance(frame.index, pd.DatetimeIndex)
        and frame.index.name is None
        and feature.column not in frame
    ):
        raise ValueError(
            f"the frame has no {feature._label}; to read its index, name that with "
            f"rename_axis({feature.column!r})"
        )
    place = index_of(feature, [*frame.columns, *levels])
    is_level = place >= frame.shape[1]
    return frame.index.get_level_values(feature.column) if is_level else frame.iloc[:, place]


def extend(frame: pd.DataFrame, request: Request) -> pd.DataFrame:
    if frame.columns.nlevels > 1:
        raise ValueError("the frame's columns have several levels; flatten them to one first")
    request.check_free([*frame.columns, *frame.index.names])
    parts = [frame]
    for feature in request.features:
        block = request.compute(feature, source(frame, feature))  # a null is NaN here
        names = pd.Index(feature.names, name=frame.columns.name)
        parts.append(pd.DataFrame(block.values.T, frame.index, names, copy=False))
    result = pd.concat(parts, axis=1)
    result.attrs = frame.attrs
    return result
