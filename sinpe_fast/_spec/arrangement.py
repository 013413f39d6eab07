"""The order of the channels of Fourier features, and the shapes of their arguments."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from .._backends.contract import NOWHERE, FourierLayout
from .._inputs import checks

Waves: TypeAlias = Literal["sin cos", "cos sin", "sin", "cos"]
Inputs: TypeAlias = Literal["first", "last"]
Shape: TypeAlias = tuple[int, ...]

_WAVES, _INPUTS = get_args(Waves), get_args(Inputs)


@dataclass(frozen=True)  # torch 2.9 cannot compile the properties of a named tuple
class Arrangement:
    """The checked keywords of `fourier`, for points of so many axes and so many bands."""

    waves: tuple[str, ...]
    order: tuple[str, ...]  # "band", "wave" and "axis", from the slowest to the fastest
    inputs: str | None
    axes: int
    bands: int

    @property
    def sizes(self) -> Shape:
        """The waves' channels as three axes, in their order."""
        sizes = {"band": self.bands, "wave": len(self.waves), "axis": self.axes}
        return tuple([sizes[word] for word in self.order])

    @property
    def wave_channels(self) -> slice:
        first = self.axes if self.inputs == "first" else 0
        return slice(first, first + self.axes * self.bands * len(self.waves))

    @property
    def input_channels(self) -> slice:
        first = 0 if self.inputs == "first" else self.wave_channels.stop
        return slice(first, first + (self.axes if self.inputs else 0))

    @property
    def width(self) -> int:
        return self.axes * (self.bands * len(self.waves) + (1 if self.inputs else 0))

    def layout(self, quarters: int = 0) -> FourierLayout:
        """Return the kernels' form of this, with each angle advanced by so many quarter turns."""
        _, middle, fastest = self.sizes
        steps = dict(zip(self.order, (middle * fastest, fastest, 1), strict=True))
        at = {
            wave: self.wave_channels.start + i * steps["wave"] for i, wave in enumerate(self.waves)
        }
        if self.waves == ("cos",):  # a lone cosine is the sine, a quarter turn on
            at, quarters = {"sin": at["cos"]}, quarters + 1
        inputs_at = self.input_channels.start if self.inputs else NOWHERE
        return FourierLayout(
            steps["axis"], steps["band"], at["sin"], at.get("cos", NOWHERE), inputs_at, quarters % 4
        )


def _words(value: Any) -> tuple[str, ...]:
    return tuple(value.split()) if isinstance(value, str) else ()


def _check_bands(name: str, shape: Shape, axes: int, bands: int | None = None) -> int:
    if len(shape) in (1, 2) and shape[:-1] in ((), (axes,)) and bands in (None, shape[-1]):
        return shape[-1]
    count = "bands" if bands is None else bands
    hint = f"; for one band, pass [{name}]" if not shape and bands in (None, 1) else ""
    if len(shape) == 2 and shape[1] == axes == 1:
        hint = f"; if it is the weight of a linear layer on one axis, pass {name}.T"
    raise ValueError(
        f"{name} has shape {shape}, but points of {axes} axes need ({count},), or "
        f"({axes}, {count}) to give each axis its own{hint}"
    )


def arrange(words: tuple[Any, Any, Any], points: Any, frequencies: Any, phases: Any) -> Arrangement:
    """Check `waves`, `channels` and `inputs`, and the shapes of three arrays of any library."""
    (waves, channels, inputs), order = words, _words(words[1])
    if " ".join(_words(waves)) not in _WAVES:
        checks.choice("waves", waves, _WAVES)
    if sorted(order) != ["axis", "band", "wave"]:
        raise ValueError(
            f"channels is {checks.brief(channels)}; it must be one string with each of the words "
            "band, wave and axis once, from the slowest to the fastest, such as 'band wave axis'"
        )
    if inputs is not None:
        checks.choice("inputs", inputs, _INPUTS)
    if not points.ndim or not points.shape[-1]:
        raise ValueError(
            f"points has shape {tuple(points.shape)}, but needs (..., axes), with the coordinates "
            "last; for values on one axis, such as times, pass points[..., None]"
        )
    axes = checks.width("the number of axes in points", int(points.shape[-1]), 1, checks.MOST_AXES)
    bands = _check_bands("frequencies", tuple([int(n) for n in frequencies.shape]), axes)
    if phases is not None:
        _check_bands("phases", tuple([int(n) for n in phases.shape]), axes, bands)
    found = Arrangement(_words(waves), order, inputs, axes, bands)
    checks.width("the number of channels", found.width)
    return found
