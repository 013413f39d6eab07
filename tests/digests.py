"""Digests that pin the bits on every platform. As a script, checks the backends named.

    python tests/digests.py cython:baseline numba numpy

It needs only the package, so that it runs in bare environments and under emulation.
"""

import hashlib
import sys

import numpy as np

import sinpe_fast as sp

FAR = [(-3) ** k for k in range(34)] + [2**53]
REALS = [k * k / 7.3 for k in range(40)]

#: Positions, width and convention. test_digests.py holds their values to mpmath.
ENCODINGS = {
    "run": (range(-70, 130), 70, {}),
    "far": (FAR, 33, {"base": 5e5, "layout": "sin_cos"}),
    "reals": (REALS, 64, {"layout": "cos_sin", "freq_shift": 1, "scale": 1000}),
}
YARN = {
    "head_dim": 72,
    "max_position_embeddings": 99,
    "rope_scaling": {"type": "yarn", "factor": 3},
}
DIGESTS = {
    "run": "3a2f145cdf83878a",
    "far": "7b6d8bd95bb1f4f3",
    "reals": "44aeaaf99d83b476",
    "add": "7aaae598ff3861b8",
    "rope": "070e18a0cc066b8f",
    "yarn": "72b17099afd3055a",
    "axial": "39737685b277f681",
    "periodic": "fd9d09dc654411a1",
    "fourier": "c8a043735e417532",
    "alibi": "643978d84e9e1c3e",
}


def results(backend):
    for dtype in ("float64", "float32", "float16"):
        for name, (positions, dim, convention) in ENCODINGS.items():
            yield name, sp.encode(positions, dim, dtype=dtype, backend=backend, **convention)
        x = ((np.arange(3 * 70 * 72) * 7919 % 1999 - 999) / 333).astype(dtype).reshape(3, 70, 72)
        yield "add", sp.add(x, start=10**9, x_scale=1.7, backend=backend)
        for pairing in ("half", "interleaved"):
            yield "rope", sp.Rope(72, rotary_dim=70, pairing=pairing)(x, start=5, backend=backend)
        yield "yarn", sp.Rope.from_config(YARN)(x, start=10**9, backend=backend)
        points = np.array(REALS[:35] + FAR)[:, None] * [1, -0.25]
        yield "axial", sp.Rope.axial((30, 42))(x, points=points, backend=backend)
        dates = np.array(FAR).astype("M8[ms]")
        for values, periods in ((dates, ["week", "month"]), (REALS, [24, 0.7])):
            yield (
                "periodic",
                sp.periodic(values, periods, harmonics=5, dtype=dtype, backend=backend),
            )
        for waves, bands in (("sin cos", REALS[:9]), ("cos", REALS + REALS)):
            keywords = {"phases": bands[::-1], "waves": waves, "inputs": "first", "dtype": dtype}
            yield "fourier", sp.fourier(points[:50] / 999, bands, backend=backend, **keywords)
        yield "alibi", sp.alibi(12, 5, 9, dtype=dtype)


def digests(backend):
    hashes = {}
    for name, array in results(backend):
        little_endian = array.astype(array.dtype.newbyteorder("<"))
        hashes.setdefault(name, hashlib.sha256()).update(little_endian.tobytes())
    return {name: digest.hexdigest()[:16] for name, digest in hashes.items()}


def main(builds):
    if not builds:
        sys.exit("name at least one backend")
    for backend, _, isa in (build.partition(":") for build in builds):
        plan, found = sp.explain(512, 512, backend=backend), digests(backend)
        if found != DIGESTS or isa not in ("", plan.isa):
            sys.exit(f"{backend} on {plan.isa} gave {found}")
        print(f"digests hold on {backend} ({plan.isa}), NumPy {np.__version__}")


if __name__ == "__main__":
    main(sys.argv[1:])
