"""The portable face on NumPy, and on a library that has nothing but the standard."""

import array_api_strict as strict
import numpy as np
import pytest

import sinpe_fast as sp
from portable_suite import IDS, ROPES, Suite, X
from sinpe_fast import portable
from support import DTYPES, kept_bytes, peak_bytes, run_python


class TestStrict(Suite):
    asarray = staticmethod(strict.asarray)

    def test_the_result_stays_on_its_device(self):
        device = strict.Device("device1")
        x = strict.asarray(X, device=device)
        assert portable.add(x, mask=[0, 1, 1, 1, 1], start=[1, 2]).device == device
        assert portable.rotate(ROPES[3], x, points=np.ones((5, 3)) / 2).device == device
        encoded = portable.encode(strict.asarray(IDS, device=device), 3, dtype=strict.float64)
        assert (encoded.device, encoded.dtype) == (device, strict.float64)

    def test_wide_rows_stay_within_the_caches_budget(self):
        def encode(i):
            portable.encode(strict.asarray([1]), 100_000 * bool(i) // max(i, 1))

        assert kept_bytes(encode, 4) < 128 << 20


class TestNumPy(Suite):
    asarray = staticmethod(np.asarray)

    @pytest.mark.parametrize("dtype", DTYPES, ids=str)
    def test_every_dtype_is_within_its_own_rounding(self, dtype):
        x, step = X.astype(dtype), {"float16": 2**-10, "bfloat16": 2**-7}.get(dtype.name, 0)
        for result, exact in [
            (portable.add(x, positions=IDS), sp.add(x, positions=IDS)),
            (portable.rotate(ROPES[1], x, positions=IDS), ROPES[1](x, positions=IDS)),
            (portable.encode(IDS, 9, dtype=dtype), sp.encode(IDS, 9, dtype=dtype)),
            (portable.tables(ROPES[2], IDS, dtype=dtype)[1], ROPES[2].tables(IDS, dtype=dtype)[1]),
        ]:
            assert result.dtype == dtype
            bound = 3e-15 if dtype == np.float64 else 2e-6
            np.testing.assert_allclose(result.astype(float), exact.astype(float), step, bound)

    def test_encode_needs_little_beside_its_result(self):
        positions = np.arange(4096) * 1.5
        portable.encode(positions, 512)
        assert peak_bytes(lambda: portable.encode(positions, 512)) < 1.2 * 4096 * 512 * 4

    def test_lists_and_the_other_byte_order(self):
        assert portable.encode(3, 2).tolist() == sp.encode(3, 2).tolist()
        np.testing.assert_array_equal(portable.add(X.astype(">f4")), sp.add(X))
        np.testing.assert_array_equal(portable.add(X.tolist()), sp.add(X.tolist()))


def test_importing_it_imports_no_other_array_library():
    loaded = run_python("import sys; from sinpe_fast import portable; print(*sys.modules)").split()
    assert {"torch", "jax", "numba"}.isdisjoint(loaded)
