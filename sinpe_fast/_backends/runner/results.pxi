# Have NumPy or torch allocate a result, or take the caller's `out`.

from cpython.ref cimport Py_INCREF


cdef extern from "numpy/arrayobject.h":
    object PyArray_Empty(int ndim, cnp.npy_intp* shape, cnp.dtype stolen, int is_fortran)


cdef class Result:
    cdef int ndim, element, item_bytes
    cdef Py_ssize_t shape[MOST_AXES]
    cdef object dtype
    cdef tuple lengths, strides  # for torch; None for an array

    def __cinit__(self, tuple shape not None, int element, dtype):
        cdef Py_ssize_t step = 1
        cdef int a
        if len(shape) > MOST_AXES:
            raise ValueError(f"a result has the shape {shape}, but the runner makes no such array")
        self.ndim, self.dtype = len(shape), dtype
        self.element, self.item_bytes = element, bytes_of(element)
        strides = [0] * self.ndim
        for a in range(self.ndim - 1, -1, -1):
            self.shape[a], strides[a] = shape[a], step
            step *= self.shape[a]
        if not isinstance(dtype, DTYPE_TYPE):
            self.lengths, self.strides = shape, tuple(strides)

    cdef bint fits(self, View* view) noexcept:
        """Return whether a view has this shape and this size of element.

        The key promises that, unless another thread changed an array while Python planned for it.
        """
        cdef int a
        if view.holder < ARRAY or view.ndim != self.ndim or view.item_bytes != self.item_bytes:
            return False
        for a in range(self.ndim):
            if view.shape[a] != self.shape[a]:
                return False
        return True

    cdef object allocate(self, View* view):
        """Return a new result and fill its view, or return None so that Python can say why not."""
        try:
            if self.lengths is None:
                Py_INCREF(self.dtype)
                made = PyArray_Empty(self.ndim, <cnp.npy_intp*>self.shape, self.dtype, False)
                return made if view_array(view, made) and self.fits(view) else None
            made = torch.empty(self.lengths, self.strides, self.dtype)
            return made if torch.describe(view, made) and self.fits(view) else None
        except (MemoryError, RuntimeError):  # torch raises the second
            return None


cdef object take_result(Result result, Call* call, int index):
    """Return the array to fill, whose view is then among the call's outs; or None."""
    cdef View* view = &call.views[<int>OUT + index]
    if call.out == NULL:
        return result.allocate(view)
    if not (result.fits(view) and has_dense_rows(view)):
        return None
    out = <object>call.out
    return (<tuple>out)[index] if type(out) is tuple else out


cdef int mark_written(Call* call, int index, result) except -1:
    """Let autograd notice that the caller's tensor was overwritten."""
    if call.out != NULL and is_tensor(&call.views[<int>OUT + index]):
        torch.increment_version(result)
    return 0
