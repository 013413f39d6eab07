# Read tensors by DLPack, and ask torch whether anything is watching.

cdef extern from "Python.h" nogil:
    void PyErr_Clear()

# These numbers and structures are fixed for all of DLPack's major version 1.
cdef enum:
    DL_VERSION = 1
    DL_CPU = 1
    DL_INT = 0
    DL_UINT = 1
    DL_FLOAT = 2
    DL_BFLOAT = 4
    DL_BOOL = 6

cdef struct Tensor:
    char* data
    int32_t device_type, device_id, ndim
    uint8_t code, bits
    uint16_t lanes
    int64_t* shape
    int64_t* steps
    uint64_t byte_offset

cdef struct Exchange:
    uint32_t major, minor
    void* older
    void* allocate
    void* read_owned
    void* adopt
    int (*read)(PyObject*, Tensor*) noexcept


cdef class Torch:
    """A `TorchInterface`, with its fields where C finds them at once."""

    cdef object tensor_type, parameter_type, forward_ad, is_grad_enabled, get_num_threads
    cdef object increment_version, empty, to_dlpack
    cdef tuple setting_types, observers
    cdef Exchange* exchange  # NULL if torch has none that we know

    def __cinit__(self, record):
        self.tensor_type, self.parameter_type = record.tensor_type, record.parameter_type
        self.setting_types, self.observers = record.setting_types, record.observers
        self.forward_ad, self.is_grad_enabled = record.forward_ad, record.is_grad_enabled
        self.get_num_threads, self.empty = record.get_num_threads, record.empty
        self.increment_version, self.to_dlpack = record.increment_version, record.to_dlpack
        if PyCapsule_IsValid(record.exchange, "dlpack_exchange_api"):
            self.exchange = <Exchange*>PyCapsule_GetPointer(record.exchange, "dlpack_exchange_api")
            if self.exchange.major != DL_VERSION or self.exchange.read == NULL:
                self.exchange = NULL

    cdef bint is_observed(self) except -1:
        for observer in self.observers:
            if observer():
                return True
        return getattr(self.forward_ad, "_current_level", 0) >= 0

    cdef bint describe(self, View* view, tensor) except -1:
        """Fill a view, and return whether the tensor has aligned values on the CPU."""
        cdef Tensor found
        if self.exchange == NULL:
            try:
                capsule = self.to_dlpack(tensor)
            except Exception:
                return False
            found = (<Tensor*>PyCapsule_GetPointer(capsule, "dltensor"))[0]
        elif self.exchange.read(<PyObject*>tensor, &found):
            PyErr_Clear()
            return False
        cdef int a, size = found.bits // 8
        view.data = found.data + found.byte_offset
        if (
            found.device_type != DL_CPU or found.data == NULL or found.lanes != 1 or not size
            or <uintptr_t>view.data % size or found.ndim > MOST_AXES
            or (found.ndim and found.steps == NULL)
        ):
            return False
        view.holder = TENSOR if type(tensor) is self.tensor_type else PARAMETER
        view.dtype, view.ndim, view.item_bytes = found.code << 8 | found.bits, found.ndim, size
        view.number = number_of(kind_of(found.code), size)
        if found.code == DL_BFLOAT:
            view.number = BRAIN_HALF
        for a in range(found.ndim):
            view.shape[a] = found.shape[a]
            view.steps[a] = found.steps[a] * size if found.shape[a] > 1 else 0
            if not view.shape[a]:
                return False
        return True

    cdef object view(self, View* view, tensor):
        """Fill a view, and return the storage behind it; None if it is more than its memory."""
        if not (tensor.is_cpu and self.describe(view, tensor)):
            return None
        # DLPack hides a negated view, and a storage that has been cut short.
        storage = tensor.untyped_storage()
        cdef int64_t offset = tensor.storage_offset(), nbytes = storage.nbytes()
        if offset * view.item_bytes + (span_of(view).end - view.data) > nbytes or tensor.is_neg():
            return None
        view.needs_gradient = tensor.requires_grad and self.is_grad_enabled()
        return storage


cdef inline char kind_of(int code) noexcept:
    if code == DL_INT:
        return b"i"
    if code == DL_FLOAT:
        return b"f"
    return b"u" if code == DL_UINT or code == DL_BOOL else b"V"


cdef Torch torch = None  # until a call has been made beside it


def use_torch(record):
    global torch
    if torch is None:
        torch = Torch(record)


def has_torch():
    return torch is not None
