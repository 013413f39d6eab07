# A call's temporary memory. A short call finds all of it on the stack.

cdef enum:
    STACK_BYTES = 8192
    MOST_BLOCKS = 8

cdef struct Scratch:
    Py_ssize_t used
    int blocks
    void* block[MOST_BLOCKS]
    char stack[STACK_BYTES + 64]


cdef void* take(Scratch* scratch, Py_ssize_t nbytes) noexcept nogil:
    """Return memory that starts on a cache line, or NULL if there is none."""
    cdef char* memory
    nbytes += -nbytes & 63
    if scratch.used + nbytes <= STACK_BYTES:
        scratch.used += nbytes
        return cache_aligned(scratch.stack) + scratch.used - nbytes
    memory = <char*>malloc(nbytes + 63) if scratch.blocks < MOST_BLOCKS else NULL
    if memory == NULL:
        return NULL
    scratch.block[scratch.blocks] = memory
    scratch.blocks += 1
    return cache_aligned(memory)


cdef inline void release(Scratch* scratch) noexcept nogil:
    cdef int i
    for i in range(scratch.blocks):
        free(scratch.block[i])
