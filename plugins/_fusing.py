"""Makes a trained network faster for inference, with the same arithmetic in fewer passes over memory.

Batch norms are folded into the convolutions before them. On a processor, oneDNN also applies the activation while
a block is still in the cache, and does the linear layers, which MKL is slow at on AMD's chips.
"""

import contextlib
import copy
import inspect
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torch.utils._pytree import tree_map_only

DTYPES = {"float32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

_ACTIVATIONS: dict[type, str] = {nn.ReLU: "relu", nn.SiLU: "swish"}
_FROZEN_EPSILON = 1e-5  # transformers' frozen batch norms have it in their code alone


class _Convolution(nn.Module):
    def __init__(self, plain: nn.Conv2d, activation: str, dtype: torch.dtype) -> None:
        super().__init__()
        self._weight = plain.weight.detach().to(dtype, memory_format=torch.channels_last)
        self._bias = None if plain.bias is None else plain.bias.detach().to(dtype)
        self._form, self._activation = (plain.padding, plain.stride, plain.dilation, plain.groups), activation

    def forward(self, x: Tensor) -> Any:
        x = x.to(self._weight.dtype, memory_format=torch.channels_last)
        return torch.ops.mkldnn._convolution_pointwise(
            x, self._weight, self._bias, *self._form, self._activation, [], ""
        )


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return _is_batch_norm(module) or isinstance(module, _Convolution) or super().is_leaf_module(module, name)


def fuse(network: nn.Module, device: str, precision: str, ends_in_float32: bool = True) -> None:
    """In place. It must be in eval mode and on the device."""
    has_onednn = device == "cpu" and _has_onednn(precision)
    with torch.no_grad():
        _fuse_convolutions(network, DTYPES[precision] if has_onednn else None)
        for module in network.modules() if has_onednn else ():
            if type(module) is nn.Linear:
                _use_onednn(module, DTYPES[precision])
    if precision != "float32":
        inner = torch.autocast(device.partition(":")[0], DTYPES[precision])(network.forward)

        def forward(*arguments: Any, **options: Any) -> Any:
            return tree_map_only(
                Tensor, lambda x: x.float() if x.is_floating_point() else x, inner(*arguments, **options)
            )

        network.forward = forward if ends_in_float32 else inner


def _has_onednn(precision: str) -> bool:
    """A cluster's driver may load a model in a precision that only its nodes have."""
    if not torch.backends.mkldnn.is_available():
        return False
    return precision == "float32" or bool(getattr(torch.ops.mkldnn, f"_is_mkldnn_{precision}_supported")())


def _fuse_convolutions(module: nn.Module, onednn_dtype: torch.dtype | None) -> None:
    """In the largest parts that can be traced. One with several arguments could branch on them unnoticed."""
    if not any(type(each) is nn.Conv2d and each is not module for each in module.modules()):
        return
    graph = None
    if len(inspect.signature(module.forward).parameters) == 1:
        with contextlib.suppress(Exception):  # tracing fails in many ways, wherever control flow depends on a tensor
            graph = _Tracer().trace(module)
    if graph is None:
        for child in module.children():
            _fuse_convolutions(child, onednn_dtype)
        return
    traced = fx.GraphModule(module, graph)
    for number, node in enumerate(list(graph.nodes)):
        if isinstance(plain := _module_of(node, traced), nn.Conv2d) and type(plain) is nn.Conv2d:
            traced.add_submodule(f"fused{number}", _absorb_what_follows(node, plain, traced, onednn_dtype))
            node.target = f"fused{number}"
    traced.recompile()
    module.forward = traced.forward


def _absorb_what_follows(
    node: fx.Node, plain: nn.Conv2d, traced: fx.GraphModule, dtype: torch.dtype | None
) -> nn.Module:
    def follower(of: fx.Node) -> fx.Node | None:
        return next(iter(of.users)) if len(of.users) == 1 else None

    def absorb(other: fx.Node | None) -> None:
        assert other
        other.replace_all_uses_with(node)
        traced.graph.erase_node(other)

    convolution = copy.deepcopy(plain)  # another place may use it without the same batch norm
    while (after := _module_of(follower(node), traced)) is not None:
        if _is_batch_norm(after):
            statistics = (after.running_mean, after.running_var, getattr(after, "eps", _FROZEN_EPSILON))
            folded = fuse_conv_bn_weights(convolution.weight, convolution.bias, *statistics, after.weight, after.bias)
            convolution.weight, convolution.bias = folded
        elif type(after) is not nn.Identity:
            break
        absorb(follower(node))
    if dtype is None or isinstance(plain.padding, str) or plain.padding_mode != "zeros":
        return convolution
    if activation := _ACTIVATIONS.get(type(after)):
        absorb(follower(node))
    return _Convolution(convolution, activation or "none", dtype)


def _module_of(node: fx.Node | None, traced: fx.GraphModule) -> Any:
    return traced.get_submodule(str(node.target)) if node and node.op == "call_module" else None


def _is_batch_norm(module: nn.Module) -> bool:
    """timm's subclass also applies an activation."""
    is_plain = type(module) is nn.BatchNorm2d or type(module).__name__.endswith("FrozenBatchNorm2d")
    return is_plain and module.running_mean is not None


def _use_onednn(layer: nn.Linear, dtype: torch.dtype) -> None:
    """Its weights stay where they are, since attention layers read them directly."""
    weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().to(dtype))
    bias = None if layer.bias is None else layer.bias.detach().to(dtype)
    layer.forward = lambda input: torch.ops.mkldnn._linear_pointwise(input.to(dtype), weight, bias, "none", [], "")  # type: ignore[method-assign]
