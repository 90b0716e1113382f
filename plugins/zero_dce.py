"""Zero-DCE (Guo et al. 2020) and Zero-DCE++ (Li et al. 2021): a small network predicts a tone curve for each pixel."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import lowbench as lb

if TYPE_CHECKING:
    from torch import Tensor

_ROUNDS = 8
_LAYERS = 7
_TILE = 384
_REDUCTION = 12
_PUBLISHED = {
    "Zero-DCE": (
        "e0f4adc54d0f23348c4a9b84acc08fe8778d5bfd/Zero-DCE_code/snapshots",
        "a4395acb874f320375d9704997cef874eaaaaa26a1777ceb29a92b70f74c3612",
    ),
    "Zero-DCE_extension": (
        "09f202b690f82da939b8e6ec8535960ae97ad8bd/Zero-DCE++/snapshots_Zero_DCE++",
        "ca8855b90df9a80fa4195a831f33d3476b1964f787eb70602797c773067f3b84",
    ),
}


def load(ctx: lb.Context) -> lb.ImageFn:
    from torch.nn import functional

    from . import _networks

    tensors = _networks.read_checkpoint(ctx.weights, ctx.device)

    def layer(name: str, x: "Tensor") -> "Tensor":
        return functional.conv2d(x, tensors[f"{name}.weight"], tensors[f"{name}.bias"], padding=1)

    def network(x: "Tensor") -> "Tensor":
        return _brighten(x.contiguous(), list(_curves(layer, x).contiguous().split(3, dim=1)))

    ctx.record(tile=_TILE)
    return ctx.batched(_networks.tiled(_networks.on_batches(network), _TILE, margin=_LAYERS))


def load_plus_plus(ctx: lb.Context) -> lb.ImageFn:
    from torch.nn import functional

    from . import _networks

    tensors = _networks.read_checkpoint(ctx.weights, ctx.device)

    def layer(name: str, x: "Tensor") -> "Tensor":
        depthwise, pointwise = (
            (tensors[f"{name}.{part}_conv.weight"], tensors[f"{name}.{part}_conv.bias"]) for part in ("depth", "point")
        )
        return functional.conv2d(functional.conv2d(x, *depthwise, padding=1, groups=x.shape[1]), *pointwise)

    def network(x: "Tensor") -> "Tensor":
        height, width = x.shape[2:]
        # The authors crop to a multiple of 12. Padding to one keeps the size.
        padded = functional.pad(x, (0, -width % _REDUCTION, 0, -height % _REDUCTION), "replicate")
        small = functional.interpolate(padded, [side // _REDUCTION for side in padded.shape[2:]], mode="bilinear")
        curve = functional.interpolate(_curves(layer, small), padded.shape[2:], mode="bilinear", align_corners=True)
        return _brighten(padded, [curve] * _ROUNDS)[..., :height, :width]

    ctx.record(reduction=_REDUCTION)
    return ctx.batched(_networks.on_batches(network))


def _curves(layer: Callable[[str, "Tensor"], "Tensor"], x: "Tensor") -> "Tensor":
    import torch

    outputs = [x]
    for number in range(1, _LAYERS + 1):
        given = outputs[-1] if number <= 4 else torch.cat([outputs[_LAYERS + 1 - number], outputs[-1]], dim=1)
        output = layer(f"e_conv{number}", given)
        outputs.append(output.relu_() if number < _LAYERS else output.tanh_())
    return outputs[-1]


def _brighten(x: "Tensor", curves: "list[Tensor]") -> "Tensor":
    for curve in curves:
        x.addcmul_(curve, x.square().sub_(x))
    return x


@lb.hookimpl
def lowbench_enhancers() -> list[lb.Enhancer]:
    return [
        lb.Enhancer(
            name,
            loader,
            description=f"{title}, with the authors' weights",
            licence="CC-BY-NC-4.0",
            source=f"https://github.com/Li-Chongyi/{repository}",
            weights=lb.Weights(f"https://raw.githubusercontent.com/Li-Chongyi/{repository}/{path}/Epoch99.pth", sha256),
            training_data=["sice"],
            requires=["torch"],
        )
        for (name, title, loader), (repository, (path, sha256)) in zip(
            (("zero-dce", "Zero-DCE", load), ("zero-dce-pp", "Zero-DCE++", load_plus_plus)),
            _PUBLISHED.items(),
            strict=True,
        )
    ]
