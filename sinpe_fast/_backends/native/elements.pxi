# The element formats. Kernels read and write float64 and float32 as they are. A half type is
# loaded into float32, and stored from it, by the functions here.

cdef extern from "half.h" nogil:
    void store_float16 "sinpe_store_float16"(uint16_t*, float*, Py_ssize_t)
    void store_bfloat16 "sinpe_store_bfloat16"(uint16_t*, float*, Py_ssize_t, bint)
    void load_float16 "sinpe_load_float16"(float*, uint16_t*, Py_ssize_t)
    void load_bfloat16 "sinpe_load_bfloat16"(float*, uint16_t*, Py_ssize_t)


cdef inline void store_half(
    void* out, float* x, Py_ssize_t n, int element, bint safe
) noexcept nogil:
    if element == FLOAT16:
        store_float16(<uint16_t*>out, x, n)
    elif element == BFLOAT16:
        store_bfloat16(<uint16_t*>out, x, n, safe)


cdef inline void load_half(float* out, void* x, Py_ssize_t n, int element) noexcept nogil:
    if element == FLOAT16:
        load_float16(out, <uint16_t*>x, n)
    elif element == BFLOAT16:
        load_bfloat16(out, <uint16_t*>x, n)


# The next two convert rows that are `step` bytes apart. Adjacent rows take a single pass.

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


# Rows may be computed a channel at a time. Each channel goes from `column_for` to `store_column`,
# and then all go to `transpose_columns`. Just one of the three puts the values in place.

cdef inline float* column_for(
    Encoding* encoding, char* out, Py_ssize_t channel, float* scratch, Py_ssize_t n
) noexcept nogil:
    """Return where to compute n float32 values of a channel, or of the spare one past the width."""
    if not encoding.is_column_major or encoding.element != FLOAT32 or channel == encoding.width:
        return scratch
    out += channel * encoding.column_bytes
    if not encoding.stream:
        return <float*>out
    if <uintptr_t>out & 63:  # its last line is not whole, so it goes through the cache
        prefetch(out + 4 * n, 1)
    return scratch


cdef inline void store_column(
    Encoding* encoding, char* out, Py_ssize_t channel, float* singles, double* wide, Py_ssize_t n
) noexcept nogil:
    """Take a channel's values from `wide` for float64, and otherwise from `singles`."""
    cdef Py_ssize_t j, step = encoding.row_bytes
    out += channel * encoding.column_bytes
    if not encoding.is_column_major:
        if encoding.element == FLOAT64:
            for j in range(n):
                (<double*>(out + j * step))[0] = wide[j]
    elif encoding.element == FLOAT64:
        memcpy(out, wide, 8 * n)
    elif is_half(encoding.element):
        store_half(out, singles, n, encoding.element, True)
    elif encoding.stream:
        stream_bytes(out, <char*>singles, 4 * n)


cdef inline void transpose_columns(
    Encoding* encoding, char* out, float* columns, Py_ssize_t height, float* staged,
    Py_ssize_t rows, Py_ssize_t n,
) noexcept nogil:
    """Write rows from n columns that are `height` values apart."""
    if encoding.is_column_major:
        return
    if encoding.element == FLOAT32:
        transpose(out, encoding.row_bytes, columns, height, rows, n)
    elif is_half(encoding.element):
        transpose(<char*>staged, 4 * n, columns, height, rows, n)
        store_half_rows(out, encoding.row_bytes, staged, rows, n, encoding.element, True)


cdef inline void store_one(char* out, double value, int element) noexcept nogil:
    cdef float single = <float>value
    if element == FLOAT64:
        (<double*>out)[0] = value
    elif element == FLOAT32:
        (<float*>out)[0] = single
    else:
        store_half(out, &single, 1, element, True)
