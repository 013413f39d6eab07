import mpmath
import numpy as np
import pytest

import sinpe_fast as sp


def true_bucket(distance, count, max_distance):
    near = count // 2
    if distance < near:
        return distance
    with mpmath.workdps(80):  # the nudge settles a logarithm that is exactly a whole number
        share = mpmath.log(mpmath.mpf(distance) / near, mpmath.mpf(max_distance) / near)
        return min(near + int(share * (count - near) + mpmath.mpf(10) ** -60), count - 1)


def test_t5s_defaults():
    offsets = [-1000, -16, 0, 16, 1000]
    assert sp.relative_buckets(offsets).tolist() == [15, 10, 0, 26, 31]
    assert sp.relative_buckets(offsets, bidirectional=False).tolist() == [31, 16, 0, 0, 0]


@pytest.mark.parametrize(
    ("count", "max_distance"), [(2, 2), (3, 9), (16, 9), (16, 128), (6, 81), (10, 160), (160, 800)]
)
def test_buckets_equal_the_formula(count, max_distance):
    distances = np.arange(max_distance + 3)
    expected = np.array([true_bucket(int(d), count, max_distance) for d in distances])
    one_way = {"buckets": count, "max_distance": max_distance, "bidirectional": False}
    assert (sp.relative_buckets(-distances, **one_way) == expected).all()
    for buckets in (2 * count, 2 * count + 1):
        both = {"buckets": buckets, "max_distance": max_distance}
        assert (sp.relative_buckets(-distances, **both) == expected).all()
        assert (sp.relative_buckets(distances[1:], **both) == count + expected[1:]).all()


def test_no_rounding_moves_a_far_boundary():
    options = {"buckets": 16, "max_distance": 2**51, "bidirectional": False}
    for edge in (2 ** (3 + 6 * j) for j in range(1, 8)):
        before, at = sp.relative_buckets([1 - edge, -edge], **options)
        assert at == before + 1 == true_bucket(edge, 16, 2**51)


@pytest.mark.parametrize(
    "offsets", [5, [], np.int8([[-128, 127]]), np.uint8([200]), np.eye(3, dtype=int).T, [-(2**53)]]
)
def test_any_shape_and_integer_type(offsets):
    result = sp.relative_buckets(offsets)
    assert (result.shape, result.dtype) == (np.shape(offsets), np.int64)
    assert result.flags.c_contiguous
    expected = [16 * (o > 0) + true_bucket(abs(o), 16, 128) for o in np.ravel(offsets).tolist()]
    assert result.ravel().tolist() == expected


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"buckets": 3}, ValueError, "buckets must be at least 4, got 3"),
        ({"buckets": 1, "bidirectional": False}, ValueError, "buckets must be at least 2, got 1"),
        ({"buckets": 2048}, ValueError, "buckets is 2048, past the limit of 1024"),
        ({"max_distance": 8}, ValueError, "max_distance is 8.*pass more than 8"),
        ({"max_distance": 2**60}, ValueError, "max_distance is .*past the limit"),
        ({"max_distance": 128.0}, TypeError, "max_distance must be an integer"),
        ({"bidirectional": 1}, TypeError, "bidirectional must be True or False"),
        ({"offsets": [0.5]}, TypeError, "offsets must be integers"),
        ({"offsets": [-(2**63)]}, ValueError, r"offsets\[0\] is"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        sp.relative_buckets(**{"offsets": [0], **options})
