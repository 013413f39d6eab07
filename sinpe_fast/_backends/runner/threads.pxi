# Python decides how many threads a large call gets. Its answer holds until something that it looked
# at changes, and then Python plans the call again.

cdef extern from "system.h":
    long sinpe_process()
    int sinpe_own_cpus()

cdef object find, held_threads, note_borrowing  # the fields of the `Host`


def use_host(record):
    global find, held_threads, note_borrowing
    if find is None:
        held_threads, note_borrowing, find = record.held_threads, record.note_borrowing, record.find


cdef bytes surroundings():
    """Return bytes that stand for all that `threads.limit` and `team.borrow` look at."""
    cdef Key key
    key.size = 0
    append_word(&key, sinpe_process())
    append_word(&key, sinpe_own_cpus())
    append_word(&key, held_threads() or 0)
    append_word(&key, 0 if torch is None else torch.get_num_threads())
    append_variable(&key, "SINPE_NUM_THREADS")
    append_variable(&key, "OMP_NUM_THREADS")
    return PyBytes_FromStringAndSize(key.data, key.size) if key.size <= KEY_BYTES else None
