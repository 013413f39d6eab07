# The records that describe a kernel's work. The runner includes this file too, and calls a build's
# kernels through `Kernels`.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from sinpe_fast._backends import contract

cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    const fenv_t* FE_DFL_ENV
    int fegetenv(fenv_t*)
    int fesetenv(const fenv_t*)

cdef extern from "machine.h" nogil:
    bint has_default_floats "sinpe_has_default_floats"()

cdef int FLOAT64 = contract.FLOAT64
cdef int FLOAT32 = contract.FLOAT32
cdef int FLOAT16 = contract.FLOAT16
cdef int BFLOAT16 = contract.BFLOAT16
cdef int INTERLEAVED = contract.INTERLEAVED
cdef int SIN_COS = contract.SIN_COS
cdef int COS_SIN = contract.COS_SIN
cdef Py_ssize_t PAD = contract.PAD
cdef int RUN_ROWS = contract.RUN_ROWS

cdef enum:
    # Less work than this keeps the GIL: winning it back from another thread can take far longer.
    BRIEF_VALUES = 1 << 13

cdef enum Status:
    DONE
    NO_MEMORY
    NO_THREADS

cdef enum Formula:
    ADD
    ROTATE_NEIGHBOURS
    ROTATE_HALVES

cdef struct Operation:
    Formula formula
    double scale
    bint may_overlap  # its loops can write a row over itself
    bint is_nan_safe  # only a learned table can bring a NaN with a bit set in its low half

cdef struct Axis:
    Py_ssize_t length, index, out_step, x_step, rows_step

cdef struct Sweep:  # one pass that applies rows of a table to x
    Operation operation
    int element
    bint stream
    char* out
    char* x
    char* table
    char* rows
    bint has_half_table  # the table has the type of x; see `Kernels.adds_half_tables`
    Py_ssize_t width, channels  # of the table, and of x
    Py_ssize_t channel_step  # of x, in bytes; those of `out` are adjacent
    Py_ssize_t values
    Axis* axes  # those of x that are longer than 1, less its channels
    int count
    # The kernel sets the rest.
    Py_ssize_t item_bytes, row_bytes
    bint in_registers  # rows of a half type need no staging
    bint is_staged
    bint looks_ahead  # a transposed x is prefetched
    Py_ssize_t height  # the rows of a block
    char* scratch  # room for two blocks of the working type, if rows are staged
    char* gathered  # room for a block of x, if its channels are not adjacent

cdef struct Encoding:  # the rows that `direct`, `recurrence`, `at_points` or `harmonics` fills
    char* out
    Py_ssize_t rows, row_bytes, column_bytes, item_bytes, width
    bint is_column_major
    int element
    bint stream
    double* positions  # NULL when they count up from `start`
    long long start
    # The kernel sets the rest.
    Py_ssize_t sin_at  # the channel of the first sine
    Py_ssize_t gap  # channels from a sine to its cosine, or 0 when they are interleaved
    double shortcut_reach  # below this size a position may take a guarded shortcut
    double* high
    double* low
    double* step_sin
    double* step_cos

cdef struct Frequencies:  # the array that contract.py calls `waves`
    double* values
    Py_ssize_t pairs

cdef struct FourierLayout:
    Py_ssize_t axis_step, band_step, sine_at, cosine_at, inputs_at
    int quarters

cdef struct Fourier:  # a call of the `fourier` kernel
    Encoding rows  # only the fields that describe `out` are set
    char* points
    bint has_single_points  # they are float32, and otherwise float64
    double* frequencies
    double* phases
    Py_ssize_t axes, bands
    FourierLayout layout

cdef struct Alibi:  # a contiguous bias of shape (heads, queries, keys)
    char* out
    int element
    double* slopes
    Py_ssize_t heads, queries, keys
    bint causal

ctypedef void (*LoopBody)(int64_t, int64_t, void*) noexcept nogil
# Its arguments are the first index, the end, the grain, the body, and the body's last argument.
ctypedef int32_t (*ParallelFor)(int64_t, int64_t, int64_t, LoopBody, void*) noexcept nogil

cdef struct Team:  # threads that the caller lends; a team of one needs no loop
    ParallelFor loop
    int threads

cdef struct Kernels:
    Status (*sweep)(Sweep* sweeps, int count, Team team) noexcept nogil
    Status (*encode)(Encoding*, Frequencies, int layout, Py_ssize_t longest_run) noexcept nogil
    void (*at_points)(Encoding*, Frequencies, Py_ssize_t* axes, Py_ssize_t count) noexcept nogil
    Status (*fourier)(Fourier*, Team team) noexcept nogil
    Status (*alibi)(Alibi*, Team team) noexcept nogil
    void (*load_half)(float* out, void* x, Py_ssize_t n, int element) noexcept nogil
    void (*store_half)(void* out, float* x, Py_ssize_t n, int element, bint safe) noexcept nogil
    # Whether a sweep can add a half table, if its width is a multiple of 16 and `out` is not x.
    bint adds_half_tables

cdef const char* KERNELS_CAPSULE = "sinpe_fast.kernels"


cdef inline bint is_half(int element) noexcept nogil:
    return element != FLOAT64 and element != FLOAT32


cdef inline int size_of_element(int element) noexcept nogil:
    return 2 if is_half(element) else 8 if element == FLOAT64 else 4


cdef int bytes_of(int element) except -1:
    """Return an element's size. Kernels call this first, so no later code checks the element."""
    if element != FLOAT64 and element != FLOAT32 and element != FLOAT16 and element != BFLOAT16:
        raise ValueError(f"unknown element {element}; use one of those in contract.py")
    return size_of_element(element)


cdef inline char* cache_aligned(char* memory) noexcept nogil:
    """Skip up to 63 bytes, to the start of a cache line."""
    return <char*>((<uintptr_t>memory + 63) & ~<uintptr_t>63)


cdef inline Operation adding(double scale) noexcept:
    return Operation(ADD, scale, may_overlap=True, is_nan_safe=False)


cdef Operation rotating(int pairing) except *:
    if pairing == INTERLEAVED:
        return Operation(ROTATE_NEIGHBOURS, 1.0, may_overlap=False, is_nan_safe=True)
    if pairing == SIN_COS:
        return Operation(ROTATE_HALVES, 1.0, may_overlap=False, is_nan_safe=True)
    raise ValueError(f"unknown pairing {pairing}; use INTERLEAVED or SIN_COS")


cdef FourierLayout read_layout(record) except *:
    axis_step, band_step, sine_at, cosine_at, inputs_at, quarters = record
    return FourierLayout(axis_step, band_step, sine_at, cosine_at, inputs_at, quarters)


cdef Team read_team(record) except *:
    if record is None:
        return Team(NULL, 1)
    return Team(<ParallelFor><uintptr_t>record.loop, record.threads)


cdef inline void add_axis(
    Sweep* sweep, Py_ssize_t length, Py_ssize_t out_step, Py_ssize_t x_step, Py_ssize_t rows_step
) noexcept nogil:
    """Add the next axis of x, from the slowest to the fastest, to a sweep."""
    if length > 1:
        sweep.values *= length
        sweep.axes[sweep.count] = Axis(length, 0, out_step, x_step, rows_step)
        sweep.count += 1


cdef inline int check_status(Status status) except -1:
    if status == NO_MEMORY:
        raise MemoryError
    if status == NO_THREADS:
        raise RuntimeError("torch's threads could not run; set SINPE_NUM_THREADS=1")
    return 0
