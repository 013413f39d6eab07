# One record for an array, a tensor or a number.

from cpython.long cimport PyLong_AsLongLongAndOverflow

cdef enum:
    # Python takes a call with more.
    MOST_AXES = 16
    MOST_ITEMS = 4096  # in each level of a sequence

cdef enum Number:  # the types whose values the runner can read
    UNREADABLE
    BYTE  # also a boolean
    INT32
    INT64
    HALF
    BRAIN_HALF
    SINGLE
    DOUBLE

cdef enum Holder:
    ABSENT  # the argument is None
    PYTHON_NUMBER
    NUMPY_NUMBER
    SEQUENCE  # a list, a tuple or a range, which is viewed through a copy
    ARRAY
    TENSOR
    PARAMETER

cdef struct View:
    Holder holder
    int dtype  # tells apart the dtypes of one kind of holder
    Number number
    int ndim, item_bytes
    bint needs_gradient
    char* data
    int64_t scalar  # where `data` points if the holder is a number
    Py_ssize_t shape[MOST_AXES]
    Py_ssize_t steps[MOST_AXES]  # in bytes, and 0 along an axis of length 1

cdef struct Span:
    char* first
    char* end

cdef extern from "half.h" nogil:
    float sinpe_from_float16(uint16_t)
    float sinpe_float(uint32_t)

cdef extern from "numpy/arrayobject.h":
    void PyArray_ScalarAsCtype(object, void*)

cdef object numpy = __import__("numpy")
cdef object ARRAY_TYPE = numpy.ndarray, DTYPE_TYPE = numpy.dtype
cdef object NUMPY_INT32 = numpy.int32, NUMPY_INT64 = numpy.int64
cdef object NUMPY_SINGLE = numpy.float32, NUMPY_DOUBLE = numpy.float64


cdef inline bint is_tensor(View* view) noexcept nogil:
    return view.holder == TENSOR or view.holder == PARAMETER


cdef inline bint is_integer(Number number) noexcept nogil:
    return number == BYTE or number == INT32 or number == INT64


cdef Number number_of(char kind, int item_bytes) noexcept:
    """`kind` is as in `numpy.dtype.kind`."""
    if kind == b"i":
        return INT64 if item_bytes == 8 else INT32 if item_bytes == 4 else UNREADABLE
    if kind == b"f":
        if item_bytes == 2:
            return HALF
        return DOUBLE if item_bytes == 8 else SINGLE if item_bytes == 4 else UNREADABLE
    return BYTE if kind in b"bu" and item_bytes == 1 else UNREADABLE


cdef bint view_array(View* view, cnp.ndarray array) noexcept:
    """Return whether the array has values that are aligned and in this machine's byte order."""
    cdef int a, ndim = cnp.PyArray_NDIM(array)
    if ndim > MOST_AXES or not cnp.PyArray_ISBEHAVED_RO(array):
        return False
    view.holder, view.dtype, view.ndim = ARRAY, cnp.PyArray_TYPE(array), ndim
    view.item_bytes, view.data = cnp.PyArray_ITEMSIZE(array), cnp.PyArray_BYTES(array)
    # Another library's float of two bytes may also call its kind "f".
    is_own = view.dtype <= cnp.NPY_FLOAT16
    view.number = number_of(array.descr.kind, view.item_bytes) if is_own else UNREADABLE
    for a in range(ndim):
        view.shape[a] = cnp.PyArray_DIM(array, a)
        view.steps[a] = cnp.PyArray_STRIDE(array, a) if view.shape[a] > 1 else 0
        if not view.shape[a]:
            return False
    return True


cdef bint view_number(View* view, value) except -1:
    cdef int overflow = 0
    cdef double real
    kind = type(value)
    view.holder, view.ndim, view.data = PYTHON_NUMBER, 0, <char*>&view.scalar
    if kind is int:
        view.number, view.scalar = INT64, PyLong_AsLongLongAndOverflow(value, &overflow)
    elif kind is float:
        view.number, real = DOUBLE, value
        memcpy(view.data, &real, 8)
    elif kind is NUMPY_INT64 or kind is NUMPY_INT32:
        view.holder, view.number = NUMPY_NUMBER, INT64 if kind is NUMPY_INT64 else INT32
    elif kind is NUMPY_DOUBLE or kind is NUMPY_SINGLE:
        view.holder, view.number = NUMPY_NUMBER, DOUBLE if kind is NUMPY_DOUBLE else SINGLE
    else:
        return False
    if view.holder == NUMPY_NUMBER:
        PyArray_ScalarAsCtype(value, view.data)
    view.dtype = view.number
    view.item_bytes = 8 if view.number == INT64 or view.number == DOUBLE else 4
    return not overflow


cdef object kind_of_items(sequence, int depth):
    """Return int, float or bool if all that a sequence holds, at any depth, is of that type."""
    kind = type(sequence)
    if kind is range:
        return None if sequence[MOST_ITEMS:] else int
    if not depth or (kind is not list and kind is not tuple) or len(sequence) > MOST_ITEMS:
        return kind if kind is int or kind is float or kind is bool else None
    found = None
    for item in sequence:
        own = kind_of_items(item, depth - 1)
        if own is None or (found is not None and own is not found):
            return None
        found = own
    return found


cdef object view_sequence(View* view, sequence):
    """View a copy of a sequence of plain numbers, and return that copy; or return None."""
    kind = kind_of_items(sequence, 3)
    if kind is None:
        return None
    try:
        array = numpy.array(sequence, NUMPY_INT64 if kind is int else kind)
    except (ValueError, OverflowError, MemoryError):
        return None
    if not view_array(view, array):
        return None
    view.holder = SEQUENCE
    return array


cdef inline Py_ssize_t size_of(View* view) noexcept nogil:
    """Return the number of values. A broadcast view may claim more than an integer holds."""
    cdef double size = 1
    cdef int a
    for a in range(view.ndim):
        size *= view.shape[a]
    return <Py_ssize_t>min(size, 1e9)


cdef inline bint has_dense_rows(View* view) noexcept nogil:
    cdef int last = view.ndim - 1
    return last >= 0 and (view.shape[last] == 1 or view.steps[last] == view.item_bytes)


cdef bint is_contiguous(View* view) noexcept nogil:
    cdef Py_ssize_t step = view.item_bytes
    cdef int a
    for a in range(view.ndim - 1, -1, -1):
        if view.shape[a] > 1 and view.steps[a] != step:
            return False
        step *= view.shape[a]
    return True


cdef Span span_of(View* view) noexcept nogil:
    cdef Span span = Span(view.data, view.data + view.item_bytes)
    cdef int a
    for a in range(view.ndim):
        if view.steps[a] < 0:
            span.first += (view.shape[a] - 1) * view.steps[a]
        else:
            span.end += (view.shape[a] - 1) * view.steps[a]
    return span


cdef bint may_overlap(View* one, View* other) noexcept nogil:
    cdef Span mine = span_of(one), its = span_of(other)
    return mine.first < its.end and its.first < mine.end


cdef bint is_same(View* one, View* other) noexcept nogil:
    """Return whether two views of one shape are the same, element for element."""
    cdef int a
    for a in range(one.ndim):
        if one.steps[a] != other.steps[a]:
            return False
    return one.data == other.data


# Reading values. Each becomes a double, and an integer that would round becomes infinite, so that
# it fails every test of its range.

cdef int64_t EXACT = <int64_t>1 << 53


cdef void read_line(
    double* out, char* data, Number number, Py_ssize_t length, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int64_t whole
    if number == INT64:
        for i in range(length):
            whole = (<int64_t*>(data + i * step))[0]
            out[i] = <double>whole if -EXACT <= whole <= EXACT else INFINITY
    elif number == INT32:
        for i in range(length):
            out[i] = (<int32_t*>(data + i * step))[0]
    elif number == BYTE:
        for i in range(length):
            out[i] = (<uint8_t*>(data + i * step))[0]
    elif number == HALF:
        for i in range(length):
            out[i] = sinpe_from_float16((<uint16_t*>(data + i * step))[0])
    elif number == BRAIN_HALF:
        for i in range(length):
            out[i] = sinpe_float(<uint32_t>(<uint16_t*>(data + i * step))[0] << 16)
    elif number == SINGLE:
        for i in range(length):
            out[i] = (<float*>(data + i * step))[0]
    else:
        for i in range(length):
            out[i] = (<double*>(data + i * step))[0]


cdef double* read_block(
    double* out, char* data, Number number, int ndim, Py_ssize_t* shape, Py_ssize_t* steps
) noexcept nogil:
    cdef Py_ssize_t i
    if ndim == 1:
        read_line(out, data, number, shape[0], steps[0])
        return out + shape[0]
    for i in range(shape[0]):
        out = read_block(out, data + i * steps[0], number, ndim - 1, shape + 1, steps + 1)
    return out


cdef bint read_values(double* out, View* view, int ndim, Py_ssize_t* shape) noexcept nogil:
    """Copy a view's values, broadcast to a shape of at least one axis, if that can be done."""
    cdef Py_ssize_t steps[MOST_AXES]
    cdef int a, own
    for a in range(min(0, ndim - view.ndim), ndim):
        own = a + view.ndim - ndim
        if own >= 0 and view.shape[own] != 1 and (a < 0 or view.shape[own] != shape[a]):
            return False
        if a >= 0:
            steps[a] = view.steps[own] if own >= 0 else 0
    if view.number == UNREADABLE:
        return False
    read_block(out, view.data, view.number, ndim, shape, steps)
    return True


cdef inline double read_one(View* view) noexcept nogil:
    """Return a view's only value, or infinity if it has several or cannot be read."""
    cdef double value = INFINITY
    if view.number != UNREADABLE and size_of(view) == 1:
        read_line(&value, view.data, view.number, 1, 0)
    return value
