# Declarations that all kernels share.

from libc.stdint cimport uint16_t, uint64_t, uintptr_t

from numpy import ndarray

from sinpe_fast._backends import contract

# These read an array's own fields. The buffer protocol costs a one-token call a fifth of its time.
cdef extern from "numpy/ndarraytypes.h" nogil:
    ctypedef struct PyArrayObject
    char* PyArray_BYTES(PyArrayObject*)
    int PyArray_NDIM(PyArrayObject*)
    Py_ssize_t PyArray_DIM(PyArrayObject*, int)
    Py_ssize_t PyArray_STRIDE(PyArrayObject*, int)

cdef extern from "machine.h" nogil:
    # Cython has no `restrict`; these names carry it into the C.
    ctypedef float* floats "float* __restrict"
    ctypedef double* doubles "double* __restrict"
    ctypedef uint64_t* words "uint64_t* __restrict"
    # Its `inline` is only a hint; as a return type, this one insists.
    ctypedef void inlined "SINPE_ALWAYS_INLINE void"

    const bint HAS_FMA "SINPE_HAS_FMA"
    void prefetch_ahead "sinpe_prefetch_ahead"(char*, Py_ssize_t)
    void prefetch "sinpe_prefetch"(char*, Py_ssize_t)
    void stream_bytes "sinpe_stream"(char*, char*, Py_ssize_t)
    void end_streaming "sinpe_end_streaming"()
    uint64_t bits_of "sinpe_bits"(double)
    double double_of "sinpe_double"(uint64_t)

cdef extern from "half.h" nogil:
    void store_float16 "sinpe_store_float16"(uint16_t*, float*, Py_ssize_t)
    void store_bfloat16 "sinpe_store_bfloat16"(uint16_t*, float*, Py_ssize_t, bint)
    bint can_rotate_bfloat16 "sinpe_can_rotate_bfloat16"(Py_ssize_t)
    void rotate_bfloat16 "sinpe_rotate_bfloat16"(uint16_t*, uint16_t*, float*, Py_ssize_t)
    void load_float16 "sinpe_load_float16"(float*, uint16_t*, Py_ssize_t)
    void load_bfloat16 "sinpe_load_bfloat16"(float*, uint16_t*, Py_ssize_t)

ctypedef fused reals:
    floats
    doubles

cdef struct Job:  # of `direct` or `recurrence`
    char* out
    Py_ssize_t rows, row_bytes, item_bytes, width
    Py_ssize_t sin_at  # the channel of the first sine
    Py_ssize_t gap  # channels from a sine to its cosine, or 0 when they are interleaved
    int element
    bint stream
    double* positions  # NULL when they count up from `start`
    long long start
    double shortcut_reach  # below this size a position may take a guarded shortcut
    double* high
    double* low
    double* step_sin
    double* step_cos

cdef enum:
    # Less work than this keeps the GIL: winning it back from another thread can take far longer.
    BRIEF_VALUES = 1 << 13

cdef object ARRAY_TYPE = ndarray
cdef int FLOAT64 = contract.FLOAT64
cdef int FLOAT32 = contract.FLOAT32
cdef int FLOAT16 = contract.FLOAT16
cdef int BFLOAT16 = contract.BFLOAT16
cdef int INTERLEAVED = contract.INTERLEAVED
cdef int SIN_COS = contract.SIN_COS


cdef inline bint is_half(int element) noexcept nogil:
    return element != FLOAT64 and element != FLOAT32


cdef inline Py_ssize_t item_bytes(int element) noexcept nogil:
    return 8 if element == FLOAT64 else 4 if element == FLOAT32 else 2


cdef inline void store_half(
    void* out, float* x, Py_ssize_t n, int element, bint safe
) noexcept nogil:
    if element == FLOAT16:
        store_float16(<uint16_t*>out, x, n)
    else:
        store_bfloat16(<uint16_t*>out, x, n, safe)


cdef inline void load_half(float* out, void* x, Py_ssize_t n, int element) noexcept nogil:
    if element == FLOAT16:
        load_float16(out, <uint16_t*>x, n)
    else:
        load_bfloat16(out, <uint16_t*>x, n)


# The next two convert rows that are `step` bytes apart; in one sweep, if no gap lies between.

cdef inline void store_half_rows(
    char* out, Py_ssize_t step, float* x, Py_ssize_t rows, Py_ssize_t n, int element, bint safe
) noexcept nogil:
    cdef Py_ssize_t i
    if step == 2 * n:
        rows, n = 1, rows * n
    for i in range(rows):
        store_half(out + i * step, x + i * n, n, element, safe)


cdef inline void load_half_rows(
    float* out, char* x, Py_ssize_t step, Py_ssize_t rows, Py_ssize_t n, int element
) noexcept nogil:
    cdef Py_ssize_t i
    if step == 2 * n:
        rows, n = 1, rows * n
    for i in range(rows):
        load_half(out + i * n, x + i * step, n, element)


cdef inline char* cache_aligned(char* memory) noexcept nogil:
    """Skip up to 63 bytes, to the start of a cache line."""
    return <char*>((<uintptr_t>memory + 63) & ~<uintptr_t>63)


cdef inline PyArrayObject* fields(array) except NULL:
    if type(array) is not ARRAY_TYPE:
        raise TypeError(f"the kernels take plain NumPy arrays, got {type(array)}")
    return <PyArrayObject*>array
