"""The names that exist only because a release stored them. tests/stored holds an example of each.

Lazy Polars frames of format 3 also name three private records where they live today, and hold their
fields by place: `Execution` in `_inputs.execution`, `Element` in `_inputs.dtypes`, and `Request` in
`_frames.core`. A new field must come last and have a default. To move or rename one of them, list
its present name in `_FORMER_NAMES`.
"""

import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ._interop.imports import after_import
from ._interop.torch_internals import UNDER_VMAP
from ._spec.rope_settings import RopeSettings
from .plan import Plan
from .rope import Rope

#: For each public module, the private functions that pickles look for in it, and their homes.
#: New pickles use these names too, so a home can move.
_LENT_NAMES = {
    "sinpe_fast": {
        "_check_block": "_compute.running.lazy:_check_block",
        "_run_block": "_compute.running.lazy:_run_block",
        "_of_chunk": "_features.periodic:_of_chunk",
        "_call_by_name": "_compute.running.lazy:_call_by_name",
    },
    "sinpe_fast.frames": {
        "_on_batch": "_frames.steps:on_batch",
        "_on_column": "_frames.steps:on_column",
    },
    "sinpe_fast.torch": {
        "_patched_module": "_torch.patch.subclasses:new_patched",
        "_patched_ropes": "_torch.patch.stand_ins:new_ropes",
    },
}

#: Names that only older pickles and programs use, and what serves for each today.
_FORMER_NAMES = {
    __name__: {
        "check_mask": "_inputs.placement:check_mask_block",
        "positions_from_lengths": "_encodings.numbering:positions_from_lengths",
        "positions_from_mask": "_encodings.numbering:positions_from_mask",
    },
    "sinpe_fast._frames.polars": {"_struct": "_frames.polars_columns:as_one_column"},
    "sinpe_fast.learned": {"_add_to_block": "learned:add"},
    "sinpe_fast.torch._patch": {"Patch": "torch:Patch"},
}

#: The private modules of format 1, by the module that now has what pickles look for in them.
_FORMER_MODULES = {
    "sinpe_fast": ("_add", "_alibi", "_dask", "_dispatch", "_grid", "_rope", "_save", "_sinusoid"),
    __name__: ("_rope_config", "_tokens"),
}


def _find(home: str) -> Any:
    return pkgutil.resolve_name(f"sinpe_fast.{home}")


def keep_names(*modules: str) -> None:
    """Give modules the names that pickles look for in them, and make any that is gone."""
    for module in modules:
        scope = vars(sys.modules.setdefault(module, ModuleType(module)))
        for name, home in _LENT_NAMES.get(module, {}).items():
            scope[name] = found = _find(home)
            found.__module__, found.__qualname__ = module, name
        for name, home in _FORMER_NAMES.get(module, {}).items():
            scope[name] = _find(home)


# dill and cloudpickle stored the code of `Rope.from_config` and `Rope.axial`, which calls these.


def read(config: Any, length: Any, pairing: Any, layer_type: Any) -> dict[str, RopeSettings]:
    rope = Rope.from_config(config, length=length, pairing=pairing, layer_type=layer_type)
    return {"settings": rope._settings}


def _set_up(rope: Rope, settings: RopeSettings, frequencies: None = None) -> None:
    rope._adopt(settings)


def _read_config(rope: Rope, *arguments: Any) -> None:
    rope._adopt(read(*arguments)["settings"])


def _set_up_axial(rope: Rope, widths: Any, base: Any, pairing: Any, head_dim: Any) -> None:
    rope._adopt(Rope.axial(widths, base=base, pairing=pairing, head_dim=head_dim)._settings)


def _allow_former_names(serialization: ModuleType) -> None:
    """`torch.load` knows an allowed class by its present module, which was once `sinpe_fast`.

    Loading either class runs nothing but the checks of its settings.
    """
    if hasattr(serialization, "get_unsafe_globals_in_checkpoint"):  # as old as naming a class
        serialization.add_safe_globals([(Rope, "sinpe_fast.Rope"), (Plan, "sinpe_fast.Plan")])


def keep_rotate(library: Any, turn: Callable[..., object]) -> None:
    """Define the operator that programs of format 1 name. It is `turn` by positions."""
    library.define(
        "rotate(Tensor x, str spec, Tensor? positions, Tensor? starts, SymInt start, SymInt axis, "
        "bool backward, bool divide) -> Tensor"
    )
    for key in ("CompositeImplicitAutograd", UNDER_VMAP):
        library.impl("rotate", lambda x, spec, *rest: turn(x, spec, "positions", *rest), key)


def install() -> None:
    keep_names("sinpe_fast", "sinpe_fast.learned", __name__)
    for module, names in _FORMER_MODULES.items():
        sys.modules.update({f"sinpe_fast.{name}": sys.modules[module] for name in names})
    methods: list[Callable[..., None]] = [_set_up, _read_config, _set_up_axial]
    for method in methods:
        setattr(Rope, method.__name__, method)
    after_import("torch.serialization", _allow_former_names)
