"""Sequences of similar calls, good and bad, that hold the runner to what Python does.

A case names one choice for each part of a call. A sequence returns again and again to one good
case, so that the runner knows it, and between those it changes a choice or two. A check that the
runner lacks then shows as a result where Python raises, or as other bits.
"""

import random

import numpy as np

import sinpe_fast as sp
from support import DTYPES, counting_python, fresh_dispatcher, read_only

ROPES = {
    "plain": lambda dim: sp.Rope(dim),
    "other base": lambda dim: sp.Rope(dim, base=77),
    "interleaved": lambda dim: sp.Rope(dim, pairing="interleaved"),
    "gain": lambda dim: sp.Rope(dim, gain=1.3),
    "partial": lambda dim: sp.Rope(dim, rotary_dim=2),
    "short reach": lambda dim: sp.Rope(dim, frequencies=[2.0**49] * (dim // 2)),
    "axes": lambda dim: sp.Rope(dim, axes=np.arange(dim // 2) % 2),
    "other axes": lambda dim: sp.Rope(dim, gain=0.7, axes=1 - np.arange(dim // 2) % 2),
    "three axes": lambda dim: sp.Rope(dim, axes=[2] * (dim // 2)),
}
FREQUENCIES = [1.0, 0.5]  # edited in place between calls

#: For each part of a call: the choices that usually make a good call, and then the others.
CHOICES = {
    "samples": ([1, 2, 3], [0]),
    "heads": ([None, 1, 3], []),
    "length": ([1, 2, 3, 40], [0]),
    "dim": ([4, 32, 96], [5, 2]),
    "dtype": (DTYPES, [np.dtype(np.int32), np.dtype(np.int16)]),
    "layout": (
        ["plain", "transposed", "every other row", "reversed", "broadcast", "channels first"],
        ["misaligned", "swapped", "strided channels", "subclass"],
    ),
    "k": (["fewer heads", "same"], ["other dtype", "longer", "one sample", "none"]),
    "axis": ([-2, -2, 0, 1], [-1, False, 0.0, np.int64(-2), None, 7]),
    "places": ([None, None, "S", "1S", "BS", "by head"], ["scalar", "too long"]),
    "number": (["i8", "i4", "f8", "f4"], ["u1", "u8", "i2", "f2", "?", ">i8"]),
    "container": (["array", "strided", "list"], ["mixed list", "subclass"]),
    "values": (
        ["near", "near", "run", "mid", "far", "negative", "real"],
        ["edge", "past the edge", "nan", "infinite", "huge"],
    ),
    "start": ([0, "int", "numpy", "by sample", "one", None], ["float", "bool", "zeros", "three"]),
    "mask": ([None, None, "?", "i8", "f4"], ["u1", "f2", "S", "too long"]),
    "mask values": (["mixed", "mixed", "pads", "real"], ["two", "half", "nan"]),
    "x_scale": (
        [1.0, 1.7, 3, np.float32(0.3), np.float64(-2), 0.0, -0.0],
        [1e39, np.inf, np.nan, True, 2**53 + 1, 10**400, None, np.array(2.0), np.ones(1)],
    ),
    "out": (
        [None, None, None, "new", "x", "strided"],
        ["read-only", "overlapping", "other dtype", "other shape", "broadcast", "crossed", "list"],
    ),
    "inverse": ([False, False, True], [0, 1, None, np.True_]),
    "rope": (list(ROPES), []),
    "points": ([False, False, True], ["both"]),
    "weights": (["same", "f4", "f8", "f2", "batched", "every other row"], ["short", "x", "i4"]),
    "convention": (
        [
            {},
            {"base": 50},
            {"base": 50.0, "layout": "sin_cos"},
            {"preset": "whisper"},
            {"odd": "zero", "scale": -0.5},
            {"scale": 0.0},
            {"scale": -0.0},
            {"scale": 2.0**49},
            {"frequencies": FREQUENCIES},
        ],
        [{"base": True}, {"base": 1}, {"base": -50}, {"layout": "sincos"}, {"freq_shift": False}],
    ),
    "result": ([None, "float64", np.float16, DTYPES[3], np.dtype("f4")], ["int32", float, int]),
    "bands": (["shared", "by axis", "with phases", "integers"], ["none", "other axes", "scalar"]),
    "waves": (["sin cos", "cos sin", "cos"], ["sin", "tan", ["sin"]]),
    "channels": (["band wave axis", "axis band wave"], ["wave axis band", "band", None]),
    "inputs": ([None, "first", "last"], [False, "both"]),
    "method": (["auto", "direct", "recurrence"], ["fast"]),
    "causal": ([False, True], [0, 1]),
    "max_bias": ([8.0, 8, 0.01], [0, -0.0]),
    "threads": ([None, None, 1], [1.0, True, 0]),
}


class Subclass(np.ndarray):
    pass


def laid_out(array, layout):
    if layout == "transposed":
        return np.moveaxis(np.moveaxis(array, -2, 0).copy(), 0, -2)
    if layout == "every other row":
        return np.repeat(array, 2, -2)[..., ::2, :]
    if layout == "strided channels":
        return np.repeat(array, 2, -1)[..., ::2]
    if layout == "channels first":
        return array.swapaxes(-1, -2).copy().swapaxes(-1, -2)
    if layout == "reversed":
        return array[::-1]
    if layout == "broadcast":
        return np.broadcast_to(array[:1], array.shape)
    if layout == "swapped" and array.dtype.kind != "V":
        return array.astype(array.dtype.newbyteorder())
    if layout == "misaligned":
        moved = np.ndarray(array.shape, array.dtype, np.empty(array.nbytes + 1, "u1"), 1)
        moved[...] = array
        return moved
    return array.view(Subclass) if layout == "subclass" else array


class Arguments:
    """Makes the arguments of one case, with values of its own. A subclass can make them tensors."""

    def __init__(self, case, seed):
        self.case, self.rng, self.inputs = case, np.random.default_rng(seed), []
        self.samples, self.length, self.dim = case["samples"], case["length"], case["dim"]
        lead = [self.samples, *[case["heads"]] * bool(case["heads"])]
        lead.insert(int(case["axis"]) if case["axis"] in (0, 1) else len(lead), self.length)
        self.shape = *lead, self.dim
        FREQUENCIES[1] = float(self.rng.choice([0.5, 0.25]))

    def given(self, array, name):
        """Return what the call gets in place of an array, and note it as an input."""
        self.inputs.append(array)
        return array

    def floats(self, shape, dtype=None, layout=None):
        values = (9 * self.rng.standard_normal(shape)).astype(dtype or self.case["dtype"])
        return laid_out(values, layout or self.case["layout"])

    def numbers(self, shape):
        rng, kind = self.rng, self.case["values"]
        low, high = {"mid": (0, 3000), "far": (10**6, 10**9), "negative": (-9, 9)}.get(
            kind, (0, 17)
        )
        values = rng.integers(low, high, shape)
        if kind == "run" and shape:
            values = np.broadcast_to(rng.integers(9) + np.arange(shape[-1]), shape).copy()
        values = np.array(values + rng.random(shape) if kind == "real" else values)
        sign = rng.choice([-1, 1])
        odd = {"edge": 2**53, "past the edge": 2**53 + 1, "huge": 2**63 - 1}
        odd |= {"nan": np.nan, "infinite": np.inf}
        if kind in odd and values.size:
            values = values.astype(type(odd[kind]))
            values.flat[rng.integers(values.size)] = sign * odd[kind]
        return values

    def held(self, values, dtype, name):
        with np.errstate(all="ignore"):
            values, container = values.astype(dtype), self.case["container"]
        if container in ("list", "mixed list"):
            items = values.tolist()
            if container == "mixed list" and values.ndim == 1 and len(items) > 1:
                items[0] = 0.5 if isinstance(items[0], int) else 2**53 + 1
            return items
        if container == "strided" and values.ndim:
            values = np.repeat(values, 2, -1)[..., ::2]
        return self.given(values.view(Subclass) if container == "subclass" else values, name)

    def places(self, point=(), default=None):
        if (kind := self.case["places"] or default) is None:
            return None
        shape = {
            "S": (self.length,),
            "1S": (1, self.length),
            "BS": (self.samples, self.length),
            "by head": self.shape[:-1],
            "scalar": (),
            "too long": (self.length + 1,),
        }[kind]
        return self.held(self.numbers((*shape, *point)), self.case["number"], "places")

    def start(self):
        kind = self.case["start"]
        if kind in (0, None):
            return kind
        count = {"one": 1, "three": 3}.get(kind, self.samples)
        with np.errstate(all="ignore"):
            one = self.numbers(()).astype(np.int64)[()]
        if scalar := {"int": int, "numpy": np.int64, "float": float, "bool": bool}.get(kind):
            return scalar(one)
        return self.held(
            np.zeros(count) if kind == "zeros" else self.numbers((count,)), "i8", "start"
        )

    def mask(self):
        if (kind := self.case["mask"]) is None:
            return None
        shapes = {"S": (self.length,), "too long": (1, self.length + 1)}
        shape, choice = shapes.get(kind, (self.samples, self.length)), self.case["mask values"]
        allowed = {"pads": [0], "real": [1], "two": [0, 1, 2], "half": [1, 0.5], "nan": [1, np.nan]}
        values = self.rng.choice(allowed.get(choice, [0, 1]), shape)
        return self.held(values, "?" if kind in shapes else kind, "mask")

    def out_for(self, x):
        kind = self.case["out"]
        if kind in (None, "x"):
            return kind and x
        if kind == "overlapping":
            return x[::-1]
        shape = (*x.shape[:-1], x.shape[-1] + 1) if kind == "other shape" else x.shape
        dtype = np.dtype(np.float32 if x.dtype == np.float64 else np.float64)
        layout = {"strided": "every other row", "broadcast": "broadcast"}.get(kind, "plain")
        layout = layout if len(shape) > 1 else "plain"
        out = self.floats(shape, dtype if kind == "other dtype" else x.dtype, layout)
        return read_only(out) if kind == "read-only" else out

    def x_and_out(self):
        x = self.floats(self.shape)
        out = self.out_for(x)
        given = self.given(x, "x")
        return given, given if out is x else None if out is None else self.given(out, "out")

    def qk_and_out(self):
        """q and k are slices of one projection where they can be, so their memory interleaves."""
        kind, shape, out = self.case["k"], self.shape, self.case["out"]
        if kind == "fewer heads" and len(shape) == 4 and self.case["axis"] == -2:
            fused = self.floats((shape[0], shape[1] + 2, *shape[2:]))
            apart = -2 if out == "overlapping" and self.rng.integers(2) else 0
            q, k = fused[:, : shape[1]], fused[:, max(shape[1] + apart, 0) :][:, :1]
            out = "x" if out == "overlapping" else out
        else:
            other = {"longer": tuple(n + (n == self.length) for n in shape)}.get(kind, shape)
            other = (1, *shape[1:]) if kind == "one sample" else other
            q, k = self.floats(shape), self.floats(other, "f8" if kind == "other dtype" else None)
        pair = self.given(q, "x"), None if kind == "none" else self.given(k, "x")
        if out in (None, "x", "crossed", "list"):
            return *pair, {"x": pair, "crossed": pair[::-1], "list": list(pair)}.get(out)
        return *pair, tuple(self.given(self.out_for(x), "out") for x in (q, k))

    def weights(self, x):
        kind = self.case["weights"]
        if kind == "x":
            return x[(0,) * (x.ndim - 2)] if all(x.shape) else x
        dtype = kind if kind in ("f2", "f4", "f8", "i4") else None
        layout = kind if kind == "every other row" else "plain"
        weights = self.floats((3 if kind == "short" else 64, self.dim), dtype, layout)
        return self.given(weights[None] if kind == "batched" else weights, "weights")

    def rope(self):
        dim = max(self.dim - self.dim % 2, 4)
        return _ropes.setdefault((self.case["rope"], dim), ROPES[self.case["rope"]](dim))

    def placing(self, default=None):
        """Return the keywords that place the tokens of a Rope."""
        if not (points := self.case["points"]):
            return {"positions": self.places(default=default)}
        both = {"positions": self.places(default="S")} if points == "both" else {}
        return {"points": self.places((2,), "S"), **both}

    def bands(self):
        """Return the frequencies and the phases for points of two axes."""
        kind = self.case["bands"]
        shape = {"by axis": (2, 3), "none": (0,), "other axes": (3, 3), "scalar": ()}.get(
            kind, (3,)
        )
        frequencies = self.held(self.numbers(shape), "i8" if kind == "integers" else "f8", "bands")
        has_phases = kind in ("with phases", "by axis")
        return frequencies, self.held(self.numbers((3,)), "f4", "bands") if has_phases else None

    def new_result(self, shape):
        """Return the keywords `dtype` and `out` of a call that has no x."""
        dtype = self.case["result"]
        out = self.out_for(np.zeros(shape, dtype or "f4"))
        return {"dtype": dtype, "out": None if out is None else self.given(out, "out")}

    def some(self, *names):
        return {name: self.case[name] for name in names}


_ropes = {}  # a Rope that is new to the runner always goes through Python


def _add(a):
    x, out = a.x_and_out()
    placing = {"positions": a.places(), "start": a.start(), "mask": a.mask()}
    return sp.add(
        x, out=out, **placing, **a.some("axis", "x_scale", "threads"), **a.case["convention"]
    )


def _learned_add(a):
    x, out = a.x_and_out()
    placing = {"positions": a.places(), "start": a.start(), "mask": a.mask()}
    return sp.learned.add(x, a.weights(x), out=out, **placing, **a.some("axis", "x_scale"))


def _rotate(a):
    x, out = a.x_and_out()
    return a.rope()(
        x, start=a.start(), out=out, **a.placing(), **a.some("axis", "inverse", "threads")
    )


def _qk(a):
    q, k, out = a.qk_and_out()
    return a.rope().qk(q, k, start=a.start(), out=out, **a.placing(), **a.some("axis", "inverse"))


def _shift(a):
    x, out = a.x_and_out()
    return a.rope().shift(x, a.places(default="scalar"), out=out, **a.some("axis"))


def _table(a):
    keywords = a.new_result((a.length, a.dim)) | a.some("method", "threads") | a.case["convention"]
    return sp.table(a.length, a.dim, start=a.start(), **keywords)


def _encode(a):
    positions = a.places(default="scalar")
    keywords = a.new_result((*np.shape(positions), a.dim)) | a.case["convention"]
    return sp.encode(positions, a.dim, **keywords)


def _fourier(a):
    points, (frequencies, phases) = a.places((2,), "scalar"), a.bands()
    words = a.some("waves", "channels", "inputs")
    width = (12 if " " in words["waves"] else 6) + 2 * bool(words["inputs"])
    keywords = a.new_result((*np.shape(points)[:-1], width)) | a.some("threads")
    return sp.fourier(points, frequencies, phases=phases, **words, **keywords)


def _alibi(a):
    queries, keys = int(a.rng.integers(-1, 9)), int(a.rng.choice([7, 8, 70, 70_000]))
    keys = {None: None, "numpy": np.int64(keys), "float": float(keys)}.get(a.case["start"], keys)
    shape = a.length, max(queries, 0), max(queries, 0) if keys is None else int(keys)
    heads = min(a.length, 3) if shape[2] > 99 else a.length
    keywords = a.new_result((heads, *shape[1:])) | a.some("causal", "max_bias")
    return sp.alibi(heads, queries, keys, **keywords)


PLAIN_CALLS = {
    "add": _add,
    "learned.add": _learned_add,
    "rope": _rotate,
    "qk": _qk,
    "shift": _shift,
    "tables": lambda a: a.rope().tables(**a.placing("scalar"), dtype=a.case["result"]),
    "table": _table,
    "encode": _encode,
    "fourier": _fourier,
    "alibi": _alibi,
}


def contents(value):
    """Return all that a caller can see of an array. A NaN may have any sign and payload."""
    with np.errstate(all="ignore"):
        values = np.where(value != value, np.zeros((), value.dtype), value)
        return type(value), value.dtype, value.shape, values.tobytes(), (value != value).tobytes()


def outcome(call, arguments, contents=contents):
    """Return what a call gives or raises, and what it leaves in its inputs."""
    try:
        results = call(arguments)
    except (TypeError, ValueError) as error:
        found = type(error), str(error)
    else:
        found = [
            (contents(result), [result is given for given in arguments.inputs])
            for result in (results if isinstance(results, tuple) else [results])
        ]
    return found, [contents(given) for given in arguments.inputs]


def good_case(rng, choices, is_good):
    for _ in range(500):
        if is_good(case := {name: rng.choice(good) for name, (good, _) in choices.items()}):
            return case
    raise AssertionError("no good call was found")


class _Reading(dict):
    """A case that notes which of its choices a call reads."""

    def __init__(self, case):
        super().__init__(case)
        self.read = set()

    def __getitem__(self, name):
        self.read.add(name)
        return super().__getitem__(name)


def check_sequence(seed, make_outcome, choices=CHOICES, steps=60):
    """Compare a sequence with the same calls in Python alone, and return the runner's share."""
    rng = random.Random(seed)
    with fresh_dispatcher():
        first = good_case(rng, choices, lambda case: isinstance(make_outcome(case, 0)[0], list))
    make_outcome(reading := _Reading(first), 0)
    cases, names = [], sorted(reading.read)
    while len(cases) < steps:
        changed = rng.sample(names, rng.choice([1, 1, 2])) + ["values"] * (rng.random() < 0.3)
        case = first | {
            name: rng.choice([*choices[name][0], *choices[name][1]]) for name in changed
        }
        # The changed form runs first with good values, which may make it known too.
        usual = {name: first[name] for name in ("values", "mask values")}
        cases += [first, case | usual, case, case]

    expected = []
    for step, case in enumerate(cases):
        with fresh_dispatcher():
            expected.append(make_outcome(case, step))
    repeats = 0
    with fresh_dispatcher():
        for step, case in enumerate(cases):
            with counting_python() as in_python:
                found = make_outcome(case, step)
            is_same = found == expected[step]  # pytest would take minutes to explain a difference
            assert is_same, f"seed {seed}, step {step}: {case}: {str(expected[step][0])[:200]}"
            repeats += isinstance(found[0], list) and not in_python
    return repeats / len(cases)
