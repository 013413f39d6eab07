import re

import pytest
import torch
import torch._lazy.ts_backend


@pytest.fixture(scope="session")
def lazy_device():
    torch._lazy.ts_backend.init()
    return torch.device("lazy")


def pytest_runtest_setup(item):
    if not hasattr(torch.jit, "trace") and re.search(r"jit\b|trace|script", item.name):
        pytest.skip("this torch has no TorchScript")
