"""What the runner needs in order to repeat a call. None of it depends on the call's values."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from ..contract import Array, FourierLayout, Team


class Result(NamedTuple):
    """One result. Unless the call has an `out`, the runner allocates it."""

    shape: tuple[int, ...]
    element: int
    dtype: Any  # NumPy's for an array, and torch's for a tensor


class Grid(NamedTuple):
    """The tokens that have a place of their own. Positions and masks broadcast to its shape.

    If a call has no positions, the shape is (samples, length), and each sample counts from `start`.
    """

    shape: tuple[int, ...]
    coordinates: int = 0  # of a point; points have them on one more axis


class Threads(NamedTuple):
    """How a large call runs. It holds until one of the things that limit threads changes."""

    team: Team | None  # None for the calling thread alone
    needs_python: bool = False  # the runner declines, as when the call should use our own pool


class Source(NamedTuple):
    """Where the rows come from. If neither field is set, they are the call's `weights`."""

    table: Any = None  # a `SinusoidTable`
    rotation: Hashable = None  # the key of a `Rotate` in the call's `rope`, whose table it is


class Keeping(NamedTuple):
    """How to find a table's kept rows. _compute/running/kept.py explains the rule."""

    kind: str  # with the table's identity, the key of its `Kept` in the cache
    most_rows: int
    call_values: int


class SweepRepeat(NamedTuple):
    """A call on x, or on q and k."""

    kernels: object  # a build's `for_runner`
    results: tuple[Result, ...]
    grid: Grid
    source: Source
    pairing: int | None  # of a rotation, or None for an addition
    width: int  # of the table
    orders: tuple[tuple[int, ...], ...]  # for each x, its axes but the last, as they are swept
    grid_steps: tuple[int, ...]  # for each of those axes, the step through the grid's tokens
    most_rows: int  # that the runner may compute or convert
    keeping: Keeping
    weights_element: int | None
    threads: Threads | None  # None if the call is too small for a second thread


class FillRepeat(NamedTuple):
    """A call that returns each token's row. With two results, each gets half of every row."""

    kernels: object
    results: tuple[Result, ...]
    grid: Grid
    source: Source
    by_recurrence: bool


class FourierRepeat(NamedTuple):
    """Fourier features, for any values of the points, the frequencies and the phases."""

    kernels: object
    result: Result
    axes: int
    bands: int
    layout: FourierLayout
    most_copied: int  # coordinates, if the kernel cannot read them where they are
    threads: Threads | None


class AlibiRepeat(NamedTuple):
    """A bias for any numbers of queries and keys, which in decoding differ at every step."""

    kernels: object
    result: Result  # its shape is not used
    slopes: Array
    causal: bool
    most_values: int
    thread_values: int  # the fewest that are worth another thread
    threads: Threads


Repeat: TypeAlias = SweepRepeat | FillRepeat | FourierRepeat | AlibiRepeat


class TorchInterface(NamedTuple):
    """The parts of torch that the runner uses."""

    tensor_type: type
    parameter_type: type
    setting_types: tuple[type, ...]  # immutable, so that their instances can be part of a key
    #: Each returns whether some tracer, mode or transform is at work.
    observers: tuple[Callable[[], object], ...]
    forward_ad: object  # the module, whose `_current_level` tells if a tensor may carry a tangent
    is_grad_enabled: Callable[[], bool]
    get_num_threads: Callable[[], int]
    increment_version: Callable[[Any], object]
    #: Takes a shape, strides and a dtype, and returns a new tensor on the CPU.
    empty: Callable[[tuple[int, ...], tuple[int, ...], Any], object]
    exchange: object  # the capsule of DLPack's C interface, or None before torch 2.10
    to_dlpack: Callable[[Any], object]


class Host(NamedTuple):
    """The parts of this package that the runner uses."""

    find: Callable[[Hashable], Any]  # looks a key up in the cache
    held_threads: Callable[[], int | None]  # threadpoolctl's limit
    note_borrowing: Callable[[], None]  # called before each use of torch's threads
