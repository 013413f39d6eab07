"""The backend and the thread limit of a call. Neither changes a result."""

import os
from typing import Any, NamedTuple

from .._backends import registry
from .._interop import tensors
from . import checks

BACKEND_CHOICES = ("auto", *registry.NAMES)


class Execution(NamedTuple):
    """Stored pickles name this class and hold its fields; see `_compat`."""

    backend: str
    threads: int | None  # None leaves the limit to the environment
    on_tensors: bool = False  # then torch's own limit counts too
    in_module: bool = False  # the call comes from sinpe_fast.torch, so it may use torch's threads

    @staticmethod
    def parse(backend: Any, threads: Any, in_module: bool = False) -> "Execution":
        if backend is None:  # the dispatcher checks this one, since not every call needs it
            backend = os.environ.get("SINPE_BACKEND") or "auto"
        else:
            checks.choice("backend", backend, BACKEND_CHOICES)
        if threads is not None:
            threads = checks.size("threads", threads, least=1)
        return Execution(backend, threads, in_module, in_module)

    def on(self, *values: object) -> "Execution":
        """Return the execution of a call with these inputs and outputs."""
        if self.on_tensors:
            return self
        for value in values:
            if tensors.is_tensor(value):
                return Execution(self.backend, self.threads, True, self.in_module)
        return self
