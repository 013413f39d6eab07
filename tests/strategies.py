"""Hypothesis strategies that several tests share."""

import numpy as np
from hypothesis import strategies as st

#: Arguments of `split_finely`.
splits = st.tuples(st.integers(1, 4), st.sampled_from([64, 5000, 1 << 23]))


@st.composite
def placements(draw, masks=True, in_table=False, starts=True):
    """Draw the leading axes of an x and keywords that place its tokens.

    Also returns each token's position and whether it is real, worked out one by one.
    """
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 3, 2, 0]), min_size=1, max_size=4))
    axis = draw(st.integers(0, len(shape) - 1))
    shape[axis] = length = draw(st.integers(0, 12) | st.just(70))
    batch = next((a for a in range(len(shape)) if a != axis), None)
    samples = 1 if batch is None else shape[batch]
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    forms = st.sampled_from([(length,), (1, length), (samples, length)])
    low, high = (0, 30) if in_table else draw(st.sampled_from([(-5, 5), (-(2**52), 2**52)]))

    keywords = {"axis": draw(st.sampled_from([axis, axis - len(shape) - 1]))}
    if masks and draw(st.booleans()):
        flags = rng.integers(0, 2, draw(forms))
        kinds = "?if" if flags.any() else "?i"  # floats that are all 0 are refused
        keywords["mask"] = flags.astype(draw(st.sampled_from(kinds)))
    kinds = ["start", "starts"] * starts + ["integers"] + ["reals"] * (not in_table)
    kind = draw(st.sampled_from(kinds))
    if len(shape) > 2 and draw(st.booleans()):  # positions per head
        rank = draw(st.integers(3, len(shape)))
        forms = st.tuples(*(st.sampled_from([n, n, 1]) for n in shape[-rank:]))
    if kind == "start":
        keywords["start"] = int(rng.integers(low, high))
    elif kind == "starts":
        keywords["start"] = rng.integers(low, high, samples)
    else:
        keywords["positions"] = (rng.uniform if kind == "reals" else rng.integers)(
            low, high, draw(forms)
        )

    mask = np.broadcast_to(keywords.get("mask", 1), (samples, length))
    start = np.broadcast_to(keywords.get("start", 0), samples)
    positions, real = np.zeros(shape), np.ones(shape, bool)
    for index in np.ndindex(*shape):
        sample, token = 0 if batch is None else index[batch], index[axis]
        real[index] = mask[sample, token]
        if np.ndim(keywords.get("positions")) > 2:
            positions[index] = np.broadcast_to(keywords["positions"], shape)[index]
        elif "positions" in keywords:
            positions[index] = np.broadcast_to(keywords["positions"], mask.shape)[sample, token]
        else:
            positions[index] = start[sample] + np.count_nonzero(mask[sample, :token])
    return tuple(shape), keywords, positions, real


def as_points(positions, coordinates):
    """Return points of the positions' shape and size, whose coordinates differ."""
    return np.stack([positions // (a + 1) - a if a else positions for a in range(coordinates)], -1)
