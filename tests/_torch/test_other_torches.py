"""The plain calls beside a torch that is old, or whose private names have moved."""

import pytest
import torch

import sinpe_fast as sp
from sinpe_fast._interop import torch_internals
from support import assert_same_bits, run_python


@pytest.mark.parametrize(
    "name",
    [
        "torch.compiler.is_dynamo_compiling",
        "torch._C._dynamo",
        "torch._C._len_torch_dispatch_stack",
        "torch._C._is_torch_function_mode_enabled",
        "torch._C._are_functorch_transforms_active",
    ],
)
def test_the_plain_calls_need_no_private_name(name, monkeypatch):
    x = torch.randn(3, 4, requires_grad=True)
    torch.optim.SGD([x], 0.1)  # this imports Dynamo
    expected = sp.add(x.detach().numpy())
    torch_internals._callback_getter.cache_clear()
    monkeypatch.delattr(name)
    assert_same_bits(sp.add(x.detach().numpy()), expected)
    assert_same_bits(sp.add(x.detach()).numpy(), expected)
    with pytest.raises(ValueError, match="requires gradients"):
        sp.add(x)


def test_the_modules_name_the_version_that_they_need():
    with pytest.raises(AssertionError, match="ImportError: .*torch 2.9.0 or later .* not 2.1.2"):
        run_python("import torch; torch.__version__ = '2.1.2'; import sinpe_fast.torch")
