"""What a transformers model does to q and k, found by running it. Nothing here uses sinpe_fast.

A model is built without weights. Its attention layers then run twice on the same random
projections, with and without their rotary functions, up to the point where q meets k.
"""

import contextlib
import functools
import importlib
import inspect
import re
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import torch
import transformers
from torch import nn
from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

TOKENS = 6
#: A row for each coordinate. No two rows are a shift apart, so the scores tell them apart.
COORDINATES = torch.tensor(
    [[0, 1, 2, 7, 19, 40], [3, 31, 0, 12, 5, 22], [27, 2, 36, 9, 0, 14], [8, 0, 17, 33, 25, 4]]
)

_MENTION = re.compile(r"(?i:rotary|(?<![a-z])m?rope)|Rope|RoPE")
_ROTARY = re.compile(r"Rotary|RopePosition|RopeAttention|RoFormerSinusoidal|LightGluePositional")
_APPLY = re.compile(r"apply\w*_(rotary|rope)")
_ATTENTION = re.compile(r"Attention|MLA$")
_PRODUCTS = {"matmul", "baddbmm", "scaled_dot_product_attention"}


class Site(NamedTuple):
    """A rotary module, and the attention layers that it serves, by layer type."""

    config: transformers.PreTrainedConfig
    rotary: nn.Module
    layers: dict[str | None, list[nn.Module]]


class Turn(NamedTuple):
    """q and k as (1, heads, TOKENS, width), before and after, at points (TOKENS, coordinates)."""

    before: tuple[torch.Tensor, torch.Tensor]
    after: tuple[torch.Tensor, torch.Tensor]
    points: torch.Tensor


@functools.cache
def _rotary_code(package):
    """Import those modeling files of a package that mention RoPE."""
    folder = Path(transformers.__file__).parent / "models" / package
    return [
        importlib.import_module(f"transformers.models.{package}.{path.stem}")
        for path in sorted(folder.glob("modeling_*.py"))
        if _MENTION.search(path.read_text())
    ]


def _model_classes(config):
    """Return the models that take this config, or None if none of their code mentions RoPE."""
    modules, found = _rotary_code(type(config).__module__.split(".")[2]), []
    names = MODEL_MAPPING_NAMES.get(config.model_type, ())
    for name in [names] if isinstance(names, str) else names:
        home = transformers._class_to_module.get(name, "..").split(".")[1]
        if _rotary_code(home):  # it may be another family's code
            found.append(getattr(transformers, name))
    if not modules and not found:
        return None
    return found + [
        value
        for module in modules
        for value in vars(module).values()
        if getattr(value, "config_class", None) is type(config)
        and not value.__name__.endswith("PreTrainedModel")
    ]


def _unless_timm(make, config, **keywords):
    """timm is not installed, and its models are not transformers' code."""
    return mock.MagicMock() if hasattr(config, "architecture") else make(config, **keywords)


def _build(model_class, config):
    config._attn_implementation = "eager"
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.device("meta"))
        stack.enter_context(mock.patch.object(transformers.PreTrainedModel, "post_init"))
        # There are no weights to draw, and drawing them takes a quarter of a build.
        stack.enter_context(mock.patch.object(nn.Linear, "reset_parameters", return_value=None))
        for auto in (transformers.AutoModel, transformers.AutoModelForImageClassification):
            part = functools.partial(_unless_timm, auto.from_config)
            stack.enter_context(mock.patch.object(auto, "from_config", part))
        return model_class(config).eval()


@functools.cache
def _turns(module_class):
    """Whether a module's own methods call a rotary function."""
    methods = [inspect.unwrap(f) for f in vars(module_class).values() if inspect.isfunction(f)]
    return any(_APPLY.search(name) for f in methods for name in f.__code__.co_names)


def _layers(parent, config, rotary):
    """Return a few attention layers of each type."""
    layers = {}
    for name, layer in parent.named_modules():
        if not _turns(type(layer)) or not _ATTENTION.search(type(layer).__name__):
            continue
        if type(getattr(layer, "config", config)) is not type(config):
            continue
        layer_type = None
        if "layer_type" in inspect.signature(rotary.forward).parameters:
            types = getattr(config, "layer_types", None)
            index = int(re.findall(r"\d+", f"{name}.0")[0])
            layer_type = getattr(layer, "rope_layer_type", None) or types[index]
        if len(layers.setdefault(layer_type, [])) < 4:
            layers[layer_type].append(layer)
    return layers


def _sites(module, config=None):
    """Yield each rotary module in a model."""
    if isinstance(getattr(module, "config", None), transformers.PreTrainedConfig):
        config = module.config
    for child in module.children():
        if _ROTARY.search(type(child).__name__):
            own = getattr(child, "config", config)
            yield Site(own, child, _layers(module, own, child))
        else:
            yield from _sites(child, config)


def parts(config):
    """Return a config's sub-configs by name."""
    return {k: v for k, v in vars(config).items() if isinstance(v, transformers.PreTrainedConfig)}


def _types_within(config):
    return {kind for part in parts(config).values() for kind in (type(part), *_types_within(part))}


def find_site(config, parent=None):
    """Return the rotary module that a config sets up, or None if its model has none.

    A config that has no model of its own is looked for in its parent's.
    """
    classes = _model_classes(config)
    if classes is None:
        return None
    if not classes:
        owners = parent and _model_classes(parent)
        found = _sites(_build(owners[0], parent)) if owners else ()
        return next((site for site in found if type(site.config) is type(config)), None)
    others = _types_within(config) - {type(config)}
    found = _sites(_build(classes[0], config))
    return next((site for site in found if type(site.config) not in others), None)


def _give_values(layer):
    """Make each projection return noise, the same on every call, and each norm do nothing."""

    def noise(width, seed, x):
        return torch.randn(*x.shape[:-1], width, generator=torch.Generator().manual_seed(seed))

    for seed, part in enumerate(layer.modules()):
        for store in (part._parameters, part._buffers):
            for name, value in store.items():
                if value is not None and value.is_meta:
                    random = value.ndim > 1 and not isinstance(part, nn.Linear)
                    column = torch.randn(*value.shape[:-1], 1) if random else torch.ones(())
                    store[name] = column.to(value.dtype).expand(value.shape)
        if isinstance(part, nn.Linear):
            part.forward = functools.partial(noise, part.out_features, seed)
        elif "Indexer" in type(part).__name__:  # it picks keys, after they are turned
            part.forward = lambda *_, **__: torch.zeros(1, TOKENS, 1, dtype=torch.long)
        elif re.search("(RMS|Layer|L2)Norm", type(part).__name__):
            part.forward = lambda x, *_, **__: x


class _Met(Exception):
    """Carries q and k out of a layer."""


class _StopAtProduct(torch.overrides.TorchFunctionMode):
    """Finds q and k in a layer that multiplies them itself."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in _PRODUCTS:
            q, k = args[1:3] if function.__name__ == "baddbmm" else args[:2]
            k = k if function.__name__.startswith("scaled") else k.mT
            raise _Met(*(x.reshape(1, -1, *x.shape[-2:]) for x in (q, k)))
        return function(*args, **kwargs or {})


def _q_and_k(layer, arguments, turn):
    """Return q and k as they meet, or None if the layer called no rotary function."""
    code, calls = sys.modules[type(layer).__module__], []

    def spy(name, function, *args, **kwargs):
        calls.append(function)
        result = function(*args, **kwargs)
        given = [*args, *kwargs.values()]
        if name == "apply_rotary_position_embeddings":  # RoFormer's table is first
            given = given[1:]
        return result if turn else given[: len(result)] if isinstance(result, tuple) else given[0]

    def meet(module, query, key, *_, **__):
        raise _Met(query, key[:, :, :TOKENS])  # any more are another sequence's

    with contextlib.ExitStack() as stack:
        for owner, names in ((code, vars(code)), (layer, vars(type(layer)))):
            for name in filter(_APPLY.search, list(names)):
                spied = functools.partial(spy, name, getattr(owner, name))
                stack.enter_context(mock.patch.object(owner, name, spied))
        if hasattr(code, "eager_attention_forward"):
            stack.enter_context(mock.patch.object(code, "eager_attention_forward", meet))
        else:
            stack.enter_context(_StopAtProduct())
        try:
            layer(**arguments)
        except _Met as met:
            return met.args if calls else None
    raise AssertionError(f"q never met k in {type(layer).__name__}")


_source = functools.cache(inspect.getsource)


def _is_axial(rotary):
    return hasattr(rotary, "compute_axial_rope_parameters")


def _tables(rotary, layer_type):
    """Return a rotary module's output and the points that it is for."""
    x, rest = torch.zeros(1), [layer_type] if layer_type else []
    if _is_axial(rotary):
        points = COORDINATES[: 3 if "MiniMax" in type(rotary).__name__ else 2].T
        return rotary(x, points[None] if "Gemma4" in type(rotary).__name__ else points), points
    if "RoFormer" in type(rotary).__name__:
        rotary.weight.copy_(rotary.create_weight())
        return rotary((1, TOKENS), 0, COORDINATES[0])[None, None], COORDINATES[:1].T
    expands = re.search(r"position_ids\.expand\((\d|len)", _source(type(rotary).forward))
    if not expands:
        return rotary(x, COORDINATES[:1], *rest), COORDINATES[:1].T
    count = len(rotary.mrope_section) if expands[1] == "len" else int(expands[1])
    return rotary(x, COORDINATES[:count, None], *rest), COORDINATES[:count].T


def _arguments(layer, rotary, tables):
    width = next(part.in_features for part in layer.modules() if isinstance(part, nn.Linear))
    parameters = inspect.signature(layer.forward).parameters
    name = type(layer).__name__
    shape = (TOKENS,) if "cu_seqlens" in parameters else (1, TOKENS)
    shape = (1, 2, TOKENS // 2) if name == "Sam3ViTRoPEAttention" else shape
    known = {
        next(iter(parameters)): torch.ones(*shape, width),
        "position_embeddings": tables,
        "sinusoidal_pos": tables,
        "position_ids": COORDINATES[:2].T[None] if _is_axial(rotary) else COORDINATES[:1],
        "context_hidden_states": torch.ones(1, 0, width),
        "encoder_hidden_states": torch.ones(1, 1, width) if "Merged" in name else None,
        "attention_mask": None if "Zaya" in name else torch.zeros(1, 1, TOKENS, TOKENS),
        "cu_seqlens": torch.tensor([0, TOKENS]),
        "shared_kv_states": {},
    }
    return {
        key: known.get(key)
        for key, parameter in parameters.items()
        if key in known or (parameter.default is parameter.empty and key != "kwargs")
    }


class _Turned(Exception):
    """Ends a layer once it has called a rotary function."""


def _calls_rotary(layer, *args, **kwargs):
    """Run a layer up to its first rotary function, or to the end of its attention."""
    attentions = [part for part in layer.modules() if _turns(type(part))]
    if not attentions:
        return False
    with contextlib.ExitStack() as stack:
        for attention in attentions:
            code = sys.modules[type(attention).__module__]
            for name in filter(_APPLY.search, list(vars(code))):
                stack.enter_context(mock.patch.object(code, name, side_effect=_Turned))
            stack.callback(attention.register_forward_hook(mock.Mock(side_effect=_Met)).remove)
            # An indexer needs a real mask, and picks among keys that are already turned.
            if isinstance(indexer := getattr(attention, "indexer", None), torch.nn.Module):
                stack.enter_context(mock.patch.object(indexer, "forward", side_effect=_Met))
        try:
            type(layer).forward(layer, *args, **kwargs)
        except _Met:
            return False
        except _Turned:
            return True
    raise AssertionError(f"{type(layer).__name__} did not run its attention")


@torch.no_grad()
def layers_that_turn(config):
    """Return, for each layer of a text model, whether a forward pass gives it a RoPE."""
    model, found = _build(_model_classes(config)[0], config), {}
    (layers,) = (v for k, v in model.named_modules() if re.fullmatch(r"(model\.)?layers", k))
    returns_pair = re.search(r"hidden_states, \w+ = decoder_layer\(", _source(type(model)))

    def report(layer, hidden, *args, **kwargs):
        found[layer] = _calls_rotary(layer, hidden, *args, **kwargs)
        return (hidden, None) if returns_pair else hidden

    code = sys.modules[type(model).__module__]
    with contextlib.ExitStack() as stack, torch.device("meta"):
        for name in [name for name in vars(code) if re.fullmatch(r"create_\w+_mask", name)]:
            stack.enter_context(mock.patch.object(code, name, return_value=None))
        for layer in layers:
            layer.forward = functools.partial(report, layer)
        model(input_ids=torch.zeros(1, TOKENS, dtype=torch.long), use_cache=False)
    return [found[layer] for layer in layers]


@torch.no_grad()
def run(site):
    """Return a Turn for each layer type that has RoPE."""
    if "RoFormer" in type(site.rotary).__name__:
        rotary = type(site.rotary)(*site.rotary.weight.shape)
    else:
        rotary = type(site.rotary)(site.config)
    torch.manual_seed(0)
    turns = {}
    for layer_type, layers in site.layers.items():
        if layer_type and not hasattr(rotary, f"{layer_type}_inv_freq"):
            continue
        tables, points = _tables(rotary, layer_type)
        for layer in layers:
            _give_values(layer)
            if getattr(layer, "rotary_emb", None) is not None:
                layer.rotary_emb = rotary
            arguments = _arguments(layer, rotary, tables)
            if after := _q_and_k(layer, arguments, turn=True):
                turns[layer_type] = Turn(_q_and_k(layer, arguments, turn=False), after, points)
                break
    return turns
