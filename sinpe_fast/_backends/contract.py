"""What every backend provides, and the constants that they all compute with.

A backend is a module of serial kernels over validated arrays. It has no defaults or
threads. Every array is aligned and in native byte order, with a contiguous last axis;
other axes may have any stride. The `out` of `direct`, `recurrence` and `harmonics` may
instead be column-major: its first axis is contiguous, and its columns any distance apart.
No array is empty. A kernel checks only its codes: an unknown element, layout or pairing
is a ValueError, raised before anything is written.
"""

from collections.abc import Container
from typing import Any, Final, NamedTuple, Protocol, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Consecutive integers, or a contiguous float64 vector.
Positions: TypeAlias = range | Array

# Element formats. The half types are computed in float32 and rounded once.
FLOAT64: Final = 0
FLOAT32: Final = 1
FLOAT16: Final = 2
BFLOAT16: Final = 3

# Where a row's sines and cosines go. A row of odd width lacks the last cosine.
INTERLEAVED: Final = 0
SIN_COS: Final = 1
COS_SIN: Final = 2
LAYOUTS: Final = INTERLEAVED, SIN_COS, COS_SIN
PAIRINGS: Final = INTERLEAVED, SIN_COS

# The rows of `waves`, a float64 array with one column per pair: the frequency in turns
# per position as a high and a low part, then the two entries of M_1.
HIGH: Final = 0
LOW: Final = 1
STEP_SIN: Final = 2
STEP_COS: Final = 3

#: If x's innermost run of rows has fewer values than this, the loop follows another axis.
SHORT_BLOCK: Final = 48
#: The entry of `rows` that marks a padding token.
PAD: Final = -1
#: A finite ALiBi bias stops here in float16.
LOWEST_HALF: Final = -65504.0

# Chebyshev fits on |x| <= pi/4 with z = x^2, lowest power first:
# sin x = x + x z SINE(z) within 1.4e-17, and cos x = 1 - z/2 + z^2 COSINE(z) within 1e-18.
SINE: Final = (
    -0.16666666666666666,
    0.008333333333330948,
    -0.00019841269836756774,
    2.7557316101617874e-06,
    -2.505113165023518e-08,
    1.5918115263265974e-10,
)
COSINE: Final = (
    0.041666666666666664,
    -0.0013888888888887398,
    2.480158729876456e-05,
    -2.7557317271145144e-07,
    2.087614614655861e-09,
    -1.1382623647474604e-11,
)
TWO_PI: Final = 6.283185307179586
#: Adding this rounds |x| < 2^51 to an integer, which lands in the sum's low bits.
ROUNDER: Final = 1.5 * 2.0**52
#: Dekker's constant, which splits a double into two halves of 26 bits.
SPLITTER: Final = 2.0**27 + 1
#: Smaller positions and frequencies count as zero, so that no product nears underflow,
#: where an FMA and Dekker's split would disagree.
VANISHING: Final = 2.0**-300

#: The recurrence restarts from a directly evaluated row at least this often.
RUN_ROWS: Final = 64
# DRIFT bounds |recurrence - direct|. As a 2-norm, a direct pair is off by at most 6e-16,
# and so is M_1. A step adds that and sqrt(5) 2^-53 of rounding, 8.5e-16 in all. So 63
# steps, the first row and the direct value itself come to 5.5e-14.
DRIFT: Final = 2.0**-44
# While a run's angles stay within A < 1/4, every error in a sine is in proportion to A and
# they sum to under 1.3e-13 A. The sine's margin is therefore DRIFT * min(1, SINE_SLOPE * T)
# with T = A in turns. Without this the small sines of slow pairs would be redone often.
SINE_SLOPE: Final = 4 * TWO_PI
# Rounding to float32 changes only where bit 28 of a double, or a higher one, changes. If
# x - margin and x + margin agree in those bits, x rounds as the direct value does.
GUARD_BIT: Final = 28

#: Rows up to this wide are computed in columns, if there are at least NARROW_ROWS of them.
NARROW_WIDTH: Final = 64
NARROW_ROWS: Final = 32
#: A table whose width is a multiple of this stays in rows, where the recurrence fills its vectors.
WHOLE_WIDTH: Final = 32
# In columns, this bound replaces DRIFT. A direct row is turned once by a direct M_j, and with the
# rounding and the direct value the errors sum to 2.1e-15, or to under 3e-15 A for a slow sine.
TURN_ERROR: Final = 2.0**-48

# The shortcut for positions in no run needs an FMA. These are Chebyshev fits in quarter turns r,
# for |r| <= 0.5001 with z = r^2, lowest power first: the sine is r QUICK_SINE(z) within 2^-47.5
# of itself, and the cosine is QUICK_COSINE(z) within 2^-43.5.
QUICK_SINE: Final = (
    1.57079632679489,
    -0.6459640975043052,
    0.07969262615560158,
    -0.004681752589609673,
    0.00016042925554107289,
    -3.556369369671492e-06,
)
QUICK_COSINE: Final = (
    0.9999999999999443,
    -1.2337005501201272,
    0.2536695071525107,
    -0.020863467986971574,
    0.0009191616584317033,
    -2.4850823803776478e-05,
)
# Its margins cover the fits and the roundings of both methods. Within MOST_TURNS, both reduce
# the angle to within 2^-73, besides an error in proportion to the rest.
SINE_SHARE: Final = 2.0**-45
SINE_FLOOR: Final = 2.0**-70
COSINE_MARGIN: Final = 2.0**-43
MOST_TURNS: Final = 2.0**28
# For Fourier features the floor is instead these shares of the angle and of its phase, in quarter
# turns. So sin(0) and sin(k pi), which fill a regular grid, pass the guard. Each term of the angle
# must be zero or lie between these two sizes.
ANGLE_SHARE: Final = 2.0**-100
PHASE_SHARE: Final = 2.0**-50
QUICK_ANGLES: Final = 2.0**-100, 2.0**38
# Where no cosine is wanted, one longer fit serves |r| <= 1.0001, within 2^-43.5 of itself.
LONE_SINE: Final = (
    1.5707963267948175,
    -0.6459640974984856,
    0.07969262612196241,
    -0.0046817533895310275,
    0.00016043905082336693,
    -3.5957045577919835e-06,
    5.46250481881069e-08,
)
LONE_SINE_SHARE: Final = 2.0**-43

#: The turns in a radian, as a high and a low part.
RADIAN: Final = 0.15915494309189535, -9.839338337591243e-18
#: In Fourier features an angle of this size, or either of its two terms, gives NaN.
MOST_ANGLE: Final = 2.0**53
#: The bits of a double's exponent, and the least power of two that they can hold.
EXPONENT_BITS: Final = 0x7FF << 52
LEAST_UNIT: Final = 2.0**-1022
#: In a `FourierLayout`, this marks a part that the row does not have.
NOWHERE: Final = -1

#: A phase has two digits of this many bits; phases.py explains them.
DIGIT_BITS: Final = 48
#: A period is shorter than this many ticks, so that twice a remainder fits 63 bits.
MOST_TICKS: Final = 1 << 62
#: A quotient of integers up to this size is off by under 1/2 after four roundings to doubles.
MOST_GUESS: Final = 2.0**49
#: A real period lies between these, where no product overflows or underflows.
REAL_LENGTHS: Final = 2.0**-200, 2.0**200
#: A real value lies within this many periods of zero, so that ROUNDER can round their count.
MOST_PERIODS: Final = 2.0**50
#: The bits of each field in a day's rule for a time zone; _columns/clocks.py explains them.
RULE_BITS: Final = 18


class Adding(Protocol):
    """The operation that `add` takes."""

    kernel: str  # "add"
    scale: float


class Rotating(Protocol):
    """The operation that `rotate` takes."""

    kernel: str  # "rotate"
    pairing: int


class FourierLayout(NamedTuple):
    """The channels of a row of Fourier features. The sines and cosines leave no gap among them.

    A sine is at `sine_at + axis * axis_step + band * band_step`, and its cosine likewise.
    """

    axis_step: int
    band_step: int
    sine_at: int
    cosine_at: int  # or NOWHERE
    inputs_at: int  # the first of the point's own coordinates, or NOWHERE
    quarters: int  # 0 to 3 quarter turns, added to each angle; 1 gives each wave's derivative


class Team(NamedTuple):
    """Threads that torch lends."""

    loop: int  # the address of its parallel loop
    threads: int


class Backend(Protocol):
    """The kernels of one backend. `element` is the format of `out`, and of `x`.

    In Cython, `direct`, `recurrence`, `harmonics`, `add` and `rotate` take one more argument,
    `stream`. If true, `out` is part of a result too large for the cache, and the kernel may write
    past it. After that, `add` and `rotate` take a `Team` to share the work with. Their `x` may also
    have any stride on its last axis. `fourier` takes a `Team` as its one more argument.
    """

    def direct(
        self, out: Array, positions: Positions, waves: Array, layout: int, element: int, /
    ) -> None:
        """Fill `out`, of shape (positions, width), by the evaluation that defines each value."""

    def recurrence(
        self, out: Array, positions: Positions, waves: Array, layout: int, element: int, /
    ) -> None:
        """Do as `direct`, but step through each run of consecutive integers by M_1.

        Below float64 the bits are those of `direct`. A run also restarts at position 0,
        which keeps its zeros exact in float64. Any row may take another guarded shortcut.
        A narrow or column-major float64 `out` may get direct values.
        """

    def at_points(
        self, out: Array, points: Array, waves: Array, axes: Array, element: int, /
    ) -> None:
        """Do as `direct` in the COS_SIN layout, with pair k of row i at `points[i, axes[k]]`.

        All are contiguous. `out` is float32 or float64, `points` float64 and `axes` intp.
        """

    def fourier(
        self, out: Array, points: Array, bands: Array, layout: FourierLayout, element: int, /
    ) -> None:
        """Fill each row with the waves of `point[axis] * frequency + phase`.

        `points` is (rows, axes), in float32 or float64. `bands` is (2, axes, bands) in float64, and
        holds the frequencies and then the phases, in radians. Both are contiguous, and may hold any
        value. Every NaN that is written has the bits of C's NAN.
        """

    def phases_of_ticks(self, out: Array, ticks: Array, length: int, edges: Array, /) -> None:
        """Write the two digits of each phase into the two rows of `out`; all are contiguous int64.

        If `edges` is not empty, `length` is a day. Periods then run from each edge to the next,
        in days, and the last edge is the era after which they repeat. An era is under 2^24 days,
        and each edge is within a quarter of a period of where even spacing would put it.
        """

    def phases_of_reals(self, out: Array, values: Array, length: float, /) -> None:
        """Do as `phases_of_ticks` for float64 values. The digits may have either sign."""

    def harmonics(self, out: Array, digits: Array, counts: Array, element: int, /) -> None:
        """Fill each row with a sine and a cosine for harmonics 1 to `counts[p]` of each period p.

        `digits` has shape (periods, 2, rows). It and `counts` are contiguous int64.
        """

    def add(
        self, out: Array, x: Array, table: Array, rows: Array, operation: Adding, element: int, /
    ) -> None:
        """Set `out[i] = x[i] * scale + table[rows[i]]`, unfused; a PAD row adds nothing.

        `i` runs over all axes of `x` but the last, and `rows` (intp) has those axes, each
        in full or with length 1. `table` is contiguous and in the working type. `out`
        either is `x` or shares no memory with any input.
        """

    def rotate(
        self, out: Array, x: Array, table: Array, rows: Array, operation: Rotating, element: int, /
    ) -> None:
        """Turn each pair (u, v) of `x[i]` into (u cos - v sin, u sin + v cos), unfused.

        The arrays are as in `add`, without pads. `table` is in the COS_SIN layout, and
        channels past its width are copied. Pairs are neighbours if `pairing` is
        INTERLEAVED, and half the table's width apart if it is SIN_COS.
        """


def check_code(name: str, code: int, known: Container[int]) -> None:
    if code not in known:
        raise ValueError(f"unknown {name} {code!r}; use one of those in contract.py")


def channel_slices(width: int, layout: int) -> tuple[slice, slice]:
    """Return the channels of a row's sines, and those of its cosines, for one of LAYOUTS."""
    if layout == INTERLEAVED:
        return slice(0, width, 2), slice(1, width, 2)
    if layout == SIN_COS:
        return slice(0, (width + 1) // 2, 1), slice((width + 1) // 2, width, 1)
    return slice(width // 2, width, 1), slice(0, width // 2, 1)
