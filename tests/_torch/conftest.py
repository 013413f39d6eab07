import pytest
import torch
import torch._lazy.ts_backend


@pytest.fixture(scope="session")
def lazy_device():
    torch._lazy.ts_backend.init()
    return torch.device("lazy")
