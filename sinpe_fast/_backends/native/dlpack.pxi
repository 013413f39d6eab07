# Read tensors by DLPack.

from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid

cdef extern from "Python.h" nogil:
    void PyErr_Clear()

# These numbers and structures are fixed for all of DLPack's major version 1.
cdef enum:
    DL_VERSION = 1
    DL_CPU = 1
    DL_INT = 0

cdef struct Tensor:
    char* data
    int32_t device_type, device_id, ndim
    uint8_t code, bits
    uint16_t lanes
    int64_t* shape
    int64_t* steps
    uint64_t byte_offset

cdef struct ExchangeTable:
    uint32_t major, minor
    void* older
    void* allocate
    void* read_owned
    void* adopt
    int (*read)(PyObject*, Tensor*) noexcept

cdef enum:
    MOST_TENSOR_AXES = 32  # the limit of NumPy 1
    MOST_TENSORS = 2  # in one description

cdef struct Description:
    # For each tensor: its dtype, its number of axes, its shape, and its strides in bytes.
    int64_t words[MOST_TENSORS * (2 + 2 * MOST_TENSOR_AXES)]
    int length
    char* data[MOST_TENSORS]
    int64_t span[MOST_TENSORS]  # in bytes


cdef checked_storage(tensor, int64_t span, int size):
    """Return the storage, or None if it is too short or the view is negated. DLPack hides both."""
    storage = tensor.untyped_storage()
    fits = <int64_t>tensor.storage_offset() * size + span <= <int64_t>storage.nbytes()
    return storage if fits and not tensor.is_neg() else None


cdef class Exchange:
    """Reads tensors. A method returns None for a tensor that it cannot read."""

    cdef ExchangeTable* functions  # NULL if torch has none that we know, as in 2.9
    cdef object tensor_type, to_capsule

    def __cinit__(self, torch):
        self.tensor_type, self.to_capsule = torch.Tensor, torch.utils.dlpack.to_dlpack
        capsule = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        if PyCapsule_IsValid(capsule, "dlpack_exchange_api"):
            self.functions = <ExchangeTable*>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
            if self.functions.major != DL_VERSION or self.functions.read == NULL:
                self.functions = NULL

    cdef int append(self, Description* described, int index, tensor) except -1:
        """Describe one more tensor, if it is a plain one with aligned values on the CPU."""
        cdef Tensor found
        if type(tensor) is not self.tensor_type:
            return False
        if self.functions == NULL:
            try:
                capsule = self.to_capsule(tensor)
            except Exception:
                return False
            found = (<Tensor*>PyCapsule_GetPointer(capsule, "dltensor"))[0]
        elif self.functions.read(<PyObject*>tensor, &found):
            PyErr_Clear()
            return False
        cdef int a, ndim = found.ndim, size = found.bits // 8
        cdef char* data = found.data + found.byte_offset
        if (
            found.device_type != DL_CPU or found.data == NULL or found.lanes != 1 or not size
            or <uintptr_t>data % size or ndim > MOST_TENSOR_AXES or (ndim and found.steps == NULL)
        ):
            return False
        cdef int64_t* words = described.words + described.length
        cdef int64_t span = size
        words[0], words[1] = found.code << 8 | found.bits, ndim
        for a in range(ndim):
            if found.shape[a] == 0:
                return False
            words[2 + a] = found.shape[a]
            # An axis of length 1 may have any stride, so it is given a fixed one.
            words[2 + ndim + a] = found.steps[a] * size if found.shape[a] > 1 else size
            span += (found.shape[a] - 1) * words[2 + ndim + a]
        described.data[index], described.span[index] = data, span
        described.length += 2 + 2 * ndim
        return True

    cdef int fill(self, Description* described, tuple tensors) except -1:
        cdef int i
        described.length = 0
        for i in range(len(tensors)):
            if i == MOST_TENSORS or not self.append(described, i, tensors[i]):
                return False
        return True

    def are_plain(self, tuple values not None, /):
        """Return whether every tensor among the values is one that a sweep can read."""
        cdef Description described
        for value in values:
            if PyObject_TypeCheck(value, <PyTypeObject*>self.tensor_type):
                if not self.fill(&described, (value,)):
                    return False
                if checked_storage(value, described.span[0], value.itemsize) is None:
                    return False
        return True

    def describe(self, tuple tensors not None, /):
        """Return bytes that stand for the dtypes, shapes and strides of one or two tensors."""
        cdef Description described
        if not self.fill(&described, tensors):
            return None
        return (<char*>described.words)[:described.length * sizeof(int64_t)]

    def first_of_run(self, ids, int64_t samples, int64_t length, /):
        """Return the first of `length` integers that count up by one, alike in every sample.

        The tensor has that one axis, or one of 1 or `samples` before it.
        """
        cdef Description described
        described.length = 0
        if not self.append(&described, 0, ids) or described.words[0] != DL_INT << 8 | 64:
            return None
        cdef int ndim = described.words[1]
        cdef int64_t* shape = described.words + 2
        if not 1 <= ndim <= 2 or shape[ndim - 1] != length:
            return None
        cdef int64_t i, j, rows = shape[0] if ndim == 2 else 1, step = shape[2 * ndim - 1]
        if (rows != 1 and rows != samples) or checked_storage(ids, described.span[0], 8) is None:
            return None
        cdef uint64_t first = (<uint64_t*>described.data[0])[0], differs = 0
        cdef char* row
        for i in range(rows):
            row = described.data[0] + i * shape[ndim]
            for j in range(length):
                differs |= (<uint64_t*>(row + j * step))[0] ^ (first + j)
            if differs:
                return None
        return <int64_t>first
