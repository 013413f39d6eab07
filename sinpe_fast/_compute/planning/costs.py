"""What each kernel costs on each backend: the dispatcher's built-in figures."""

from typing import NamedTuple, TypeAlias

METHODS = ("direct", "recurrence")
KERNELS = (*METHODS, "add", "rotate")


class Cost(NamedTuple):
    call_us: float
    value_ns: float
    #: The fewest values that repay a thread; 0 if threads never pay.
    thread_values: int


#: By backend, then by kernel.
Costs: TypeAlias = dict[str, dict[str, Cost]]

#: Numba's import and one compile. A cached compile is quicker, but cannot be counted on.
NUMBA_START_US = 5e6

#: Rounded from benchmarks/ and `sinpe-fast tune`, on two cores with AVX-512.
BUILT_IN: Costs = {
    "cython": {
        "direct": Cost(1.0, 0.45, 1 << 17),
        "recurrence": Cost(1.0, 0.15, 1 << 19),
        "add": Cost(1.0, 0.15, 1 << 19),
        "rotate": Cost(1.0, 0.15, 1 << 19),
    },
    "numba": {
        "direct": Cost(4.0, 0.8, 1 << 17),
        "recurrence": Cost(4.0, 0.17, 1 << 19),
        "add": Cost(6.0, 0.2, 1 << 19),
        "rotate": Cost(6.0, 0.2, 1 << 19),
    },
    # NumPy's steps are so short that threads would spend their time passing the GIL.
    "numpy": {
        "direct": Cost(50.0, 8.5, 0),
        "recurrence": Cost(700.0, 3.0, 0),
        "add": Cost(10.0, 0.4, 0),
        "rotate": Cost(15.0, 1.1, 0),
    },
}


def always_threaded() -> Costs:
    """Return costs under which any job takes all the threads allowed, to measure them."""
    return {
        backend: {kernel: cost._replace(thread_values=1) for kernel, cost in kernels.items()}
        for backend, kernels in BUILT_IN.items()
    }
