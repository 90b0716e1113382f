"""Self-calibrated illumination (Ma et al. 2022): the image, divided by what three convolutions make of it."""

import lowbench as lb

_TILE = 512
_LAYERS = 3
_FOLDER = "https://raw.githubusercontent.com/vis-opt-group/SCI/9d28a3f1237df248bb765e7fee16f7c4ac7dbeee/weights"
_WEIGHTS = {
    level: lb.Weights(f"{_FOLDER}/{level}.pt", sha256)
    for level, sha256 in (
        ("easy", "b17326a26a93bf187ecbab217f9d3c57467a8b56020d4d9ff600ba257bbffb36"),
        ("medium", "4ff1e7e66e8f18114f790e5085ca4c936f0858e329e7ad1cb65b8aa09a9c6916"),
        ("difficult", "657fa1f280cae1035df0d5cbe628e91f2d0f28660df608a3fa3f7e9a71da5a13"),
    )
}


def load(ctx: lb.Context, level: str = "medium") -> lb.ImageFn:
    """`level` chooses the authors' weights: easy, medium or difficult."""
    if level not in _WEIGHTS:
        raise ValueError(f"level must be one of {', '.join(_WEIGHTS)}, not '{level}'")

    import torch
    from torch.nn import functional

    from . import _networks

    tensors = _networks.read_checkpoint(ctx.fetch(_WEIGHTS[level]), ctx.device)
    norm = [tensors[f"enhance.conv.1.{part}"] for part in ("running_mean", "running_var", "weight", "bias")]

    def layer(name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.conv2d(x, tensors[f"enhance.{name}.0.weight"], tensors[f"enhance.{name}.0.bias"], padding=1)

    def network(x: torch.Tensor) -> torch.Tensor:
        features = layer("in_conv", x).relu_()
        features += functional.batch_norm(layer("conv", features), *norm).relu_()
        return x / (layer("out_conv", features).sigmoid_() + x).clamp_(1e-4, 1)

    ctx.record(tile=_TILE)
    return ctx.batched(_networks.tiled(_networks.on_batches(network), _TILE, margin=_LAYERS))


@lb.hookimpl
def lowbench_enhancers() -> list[lb.Enhancer]:
    return [
        lb.Enhancer(
            "sci",
            load,
            description="Self-calibrated illumination, with the authors' weights for easy, medium or difficult light",
            licence="MIT",
            source="https://github.com/vis-opt-group/SCI",
            weights=_WEIGHTS["medium"],
            requires=["torch"],
        )
    ]
