"""Make a function public: its mode, its name in pickles, and the keywords that help() shows."""

import inspect
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from .._interop.float_mode import in_standard_mode

Documented = TypeVar("Documented", bound=Callable[..., Any])

#: What each keyword that several calls take means. A call's own docstring overrides it.
MEANINGS = {
    "positions": "(S,), (1, S), (B, S), or 3 or more axes that broadcast; else count from `start`.",
    "points": "For a Rope with axes: shaped as `positions`, plus a last axis of coordinates.",
    "start": "The first position: an integer, or one for each sample.",
    "axis": "The sequence axis (S) of x. The batch (B) is the first other one; channels are last.",
    "mask": "(S,), (1, S) or (B, S): 1 for a real token, 0 for a pad, which is not counted.",
    "x_scale": "Multiplies x first; often the square root of the width.",
    "inverse": "Undo the call: turn back, and divide by the gain.",
    "dim": "The width of an encoding.",
    "method": '"direct" or "recurrence". They differ only in float64, where "auto" is direct.',
    "order": "The axis that each block of channels encodes; by default, the axes in order.",
    "widths": "The width of each block. By default they are equal and even, and cut to `dim`.",
    "max_bias": "The least slope is 2^-max_bias.",
    "periods": 'One, or a list: numbers for numbers; for times, durations or "minute", "hour",\n'
    '    "day", "week", "month", "quarter" and "year", which follow the local wall clock.',
    "harmonics": "How many multiples of each period's frequency: a count, or one for each period.",
    "origin": "Where the phase is zero: 0, or 1970-01-01, by default. Named periods ignore it.",
    "missing": 'For NaN, NaT, None and nulls: "raise", or fill the features with "nan" or "zero".',
    "out": "An array of the result's shape and dtype to fill and return.",
    "dtype": "float32 (the default), float64, float16 or bfloat16.",
    "preset": 'A model\'s convention by name, such as "whisper". Other keywords override it.',
    "base": "Frequency k is base^(-k / (width/2 - freq_shift)); 10000 by default.",
    "layout": 'Where sines and cosines go: "interleaved" (the default), "sin_cos" or "cos_sin".',
    "freq_shift": "0 by default; 1 makes the last frequency exactly 1 / base.",
    "odd": 'For an odd width: "natural" (the default), "round_up", or "zero" for a zero column.',
    "scale": "Multiplies the angle; 1 by default.",
    "frequencies": "Radians per position, one per pair, in place of `base` and `freq_shift`.",
    "backend": '"auto", "cython", "numba" or "numpy"; SINPE_BACKEND sets the default.',
    "threads": "The most threads to use; SINPE_NUM_THREADS sets the default.",
}


def documented(target: Documented) -> Documented:
    """Spell out `**options` in the signature, and add the shared meanings to the docstring."""
    function: Any = vars(target)["__init__"] if isinstance(target, type) else target
    signature = inspect.signature(function)
    parameters = dict(signature.parameters)
    if options := parameters.pop("options", None):
        (keywords,) = typing.get_args(options.annotation)
        for name, kind in keywords.__annotations__.items():
            parameters[name] = inspect.Parameter(
                name, options.KEYWORD_ONLY, default=None, annotation=kind
            )
        function.__signature__ = signature.replace(parameters=list(parameters.values()))
    text, mark, examples = inspect.cleandoc(target.__doc__ or "").partition("\n\nExamples\n")
    own = ", ".join(line for line in text.splitlines() if line.replace(", ", "").isidentifier())
    shared = [name for name in parameters if name in MEANINGS and name not in own.split(", ")]
    entries = "".join(f"\n{name}\n    {MEANINGS[name]}" for name in shared)
    if entries and "\nParameters\n" not in text:
        entries = f"\n\nParameters\n----------{entries}"
    text, attributes_mark, attributes = text.partition("\n\nAttributes\n")
    target.__doc__ = text + entries + attributes_mark + attributes + mark + examples
    return target


def public(function: Documented) -> Documented:
    call = documented(in_standard_mode(function))
    call.__module__ = call.__module__.partition("._")[0]  # pickles must outlive a file's move
    return call
