# Declarations that all kernels share.

from libc.math cimport NAN, fabs, floor, fma

from numpy import ndarray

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
    ctypedef int64_t* integers "int64_t* __restrict"
    # Cython's `inline` is only a hint. This return type forces a void function to be inlined.
    ctypedef void inlined "SINPE_ALWAYS_INLINE void"
    # This one keeps a function out of its caller, whose many values would crowd its registers.
    ctypedef void apart "SINPE_NEVER_INLINE void"

    const bint HAS_FMA "SINPE_HAS_FMA"
    void prefetch_ahead "sinpe_prefetch_ahead"(char*, Py_ssize_t)
    void prefetch "sinpe_prefetch"(char*, Py_ssize_t)
    void stream_bytes "sinpe_stream"(char*, char*, Py_ssize_t)
    void end_streaming "sinpe_end_streaming"()
    void transpose "sinpe_transpose"(char*, Py_ssize_t, float*, Py_ssize_t, Py_ssize_t, Py_ssize_t)
    uint64_t bits_of "sinpe_bits"(double)
    double double_of "sinpe_double"(uint64_t)
    uint32_t bits_of_float "sinpe_float_bits"(float)
    float float_of "sinpe_float"(uint32_t)
    double as_double "sinpe_as_double"(int64_t)

ctypedef fused reals:
    floats
    doubles

cdef object ARRAY_TYPE = ndarray


cdef inline PyArrayObject* fields(array) except NULL:
    if type(array) is not ARRAY_TYPE:
        raise TypeError(f"the kernels take plain NumPy arrays, got {type(array)}")
    return <PyArrayObject*>array


cdef inline void copy_bytes(char* out, char* x, Py_ssize_t size) noexcept nogil:
    """Copy in whole vectors, which on rows this short is quicker than a call of memcpy."""
    cdef Py_ssize_t k = 64 - (<uintptr_t>out & 63)
    if size < 64:
        memcpy(out, x, size)
        return
    memcpy(out, x, 64)
    while k < size - 64:
        memcpy(out + k, x + k, 64)
        k += 64
    memcpy(out + size - 64, x + size - 64, 64)
