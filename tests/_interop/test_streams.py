"""No test has a GPU, so a stand-in for torch says what would be asked of it."""

import gc
import sys
import weakref
from types import SimpleNamespace

import pytest

from sinpe_fast._interop import streams


class OnGpu:
    is_cuda, device = True, "cuda:1"

    def __init__(self):
        self.streams = []
        self.record_stream = self.streams.append


@pytest.mark.parametrize("is_capturing", [False, True])
def test_a_tensor_outlives_the_work_that_reads_it(is_capturing, monkeypatch):
    cuda = SimpleNamespace(
        is_current_stream_capturing=lambda: is_capturing, current_stream="a stream of {}".format
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(streams, "_captured", {})
    streams.note_use(tensor := OnGpu())
    assert tensor.streams == ([] if is_capturing else ["a stream of cuda:1"])
    reference = weakref.ref(tensor)
    del tensor
    gc.collect()
    assert (reference() is not None) == is_capturing
