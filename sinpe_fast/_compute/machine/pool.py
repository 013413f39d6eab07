"""The one thread pool. It starts lazily, the caller works too, and a forked child drops it.

OpenMP kills forked workers, and concurrent.futures can neither be dropped in a child nor
let a caller finish without waiting for a helper that never started.
"""

import functools
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from ..._interop.float_mode import in_standard_mode
from . import cores

Piece = TypeVar("Piece")


class _Batch(Generic[Piece]):
    """Pieces in one lane per thread, so that each thread faults in pages of its own."""

    def __init__(
        self, task: Callable[[Piece], None], pieces: Sequence[Piece], threads: int
    ) -> None:
        self.task: Callable[[Piece], None] | None = task
        edges = [len(pieces) * lane // threads for lane in range(threads + 1)]
        self.lanes = [deque(pieces[edges[lane] : edges[lane + 1]]) for lane in range(threads)]
        # A helper holds its lane's lock while it works; one that starts late finds no task.
        self.busy = [threading.Lock() for _ in range(threads)]
        self.error: BaseException | None = None

    def drain(self, lane: int) -> None:
        """Work through a lane from the front, then through the others from the back."""
        others = self.lanes[lane + 1 :] + self.lanes[:lane]
        for take in (self.lanes[lane].popleft, *(other.pop for other in others)):
            while (task := self.task) is not None:
                try:
                    piece = take()
                except IndexError:
                    break
                task(piece)

    def help(self, lane: int) -> None:
        with self.busy[lane]:
            try:
                self.drain(lane)
            except BaseException as error:
                self.error, self.task = error, None

    def stop(self) -> None:
        """Stop the helpers, and wait for them. It is safe to interrupt this and call it again."""
        self.task = None  # a helper's call that is still queued then holds no arrays
        for lock in self.busy:
            with lock:
                pass


class _Pool:
    def __init__(self) -> None:
        self.calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.growing = threading.Lock()
        self.size = 0

    @in_standard_mode  # a thread inherits the mode of the one that starts it
    def serve(self) -> None:
        cores.unpin_this_thread()
        while True:
            self.calls.get()()

    def grow(self, size: int) -> int:
        """Start helpers up to `size`, and return how many of them there are."""
        with self.growing:
            while self.size < size:
                try:
                    threading.Thread(target=self.serve, name="sinpe_fast", daemon=True).start()
                except RuntimeError:  # out of threads, or the interpreter is exiting
                    break
                self.size += 1
            return min(size, self.size)


_pool = _Pool()


def _drop_pool() -> None:
    global _pool
    _pool = _Pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_pool)


def run(task: Callable[[Piece], None], pieces: Sequence[Piece], threads: int) -> None:
    """Call `task` on every piece. No thread is still at work when this returns or raises."""
    threads = min(threads, len(pieces))
    if threads <= 1:
        for piece in pieces:
            task(piece)
        return
    pool = _pool
    batch = _Batch(task, pieces, 1 + pool.grow(threads - 1))
    try:
        for lane in range(1, len(batch.lanes)):
            pool.calls.put(functools.partial(batch.help, lane))
        batch.drain(0)
    finally:
        while True:
            try:
                batch.stop()
                break
            except BaseException as interrupt:  # Ctrl-C must wait until no thread is writing
                batch.error = interrupt
    if batch.error is not None:
        raise batch.error
