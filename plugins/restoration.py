"""Any restoration network that spandrel recognises from its checkpoint."""

import re
from pathlib import Path

import lowbench as lb

from . import _noise

# These set the exposure from the whole scene, so tiles would show.
_SEE_THE_WHOLE_SCENE = ("RetinexFormer", "HVICIDNet")
# Tiles start on the coarsest grid that any of the networks has, as the whole image would.
_GRID = 64
# What torch.compile and Lightning put before each name. DnCNN's own layers are called model.0 and so on.
_WRAPPER = re.compile(r"^((_orig_mod|module|model)\.(?!\d))+")


def load(ctx: lb.Context, weights: Path, sigma: float | None = None, tile: int = 512) -> lb.ImageFn:
    """One pass takes at most `tile`² pixels. `sigma`, from 0 to 255, is for networks that are told the noise."""
    if tile < 2 * _GRID or tile % _GRID:
        raise ValueError(f"tile must be a multiple of {_GRID}, and at least {2 * _GRID}")

    import spandrel
    import torch

    from . import _networks

    try:
        state = spandrel.canonicalize_state_dict(_networks.read_checkpoint(weights))
        if all(map(_WRAPPER.match, state)):
            state = {_WRAPPER.sub("", name): tensor for name, tensor in state.items()}
        model = spandrel.ModelLoader(ctx.device).load_from_state_dict(state).eval()
    except spandrel.UnsupportedModelError as error:
        raise ValueError(f"spandrel knows no architecture with the tensors of {weights.name}") from error
    architecture, channels = model.architecture.id, model.input_channels
    if not isinstance(model, spandrel.ImageModelDescriptor) or model.scale != 1:
        raise ValueError(f"{weights.name} is a {model.purpose} model, and not one that restores an image at its size")
    if channels not in (1, 3) or model.output_channels != channels:
        raise ValueError(f"{weights.name} maps {channels} channels to {model.output_channels}, and not RGB or grey")

    def network(x: torch.Tensor) -> torch.Tensor:
        return torch.cat([model(part) for part in x.split(channels, dim=1)], dim=1)

    whole_scene = architecture in _SEE_THE_WHOLE_SCENE
    ctx.record(architecture=architecture, channels=channels, large_images="interlaced" if whole_scene else "tiled")
    once = _networks.on_batches(network)
    restore = _networks.interlaced(once, tile**2) if whole_scene else _networks.tiled(once, tile, _GRID // 2)
    if architecture != "DRUNet" and "FDnCNN" not in model.tags:
        if sigma is not None:
            raise ValueError(f"this {architecture} is not told the noise, so sigma would change nothing")
        return ctx.batched(restore)

    level = _noise.level(sigma)

    def restore_knowing_the_noise(one: torch.Tensor) -> torch.Tensor:
        share = level(one[0].permute(1, 2, 0).cpu().numpy()) / 255

        def tell(_: object, inputs: tuple[torch.Tensor]) -> None:
            inputs[0][:, -1] = share  # spandrel fills this channel for a sigma of 15, and for one image

        with model.model.register_forward_pre_hook(tell):
            return restore(one)

    return ctx.batched(lambda batch: torch.cat([restore_knowing_the_noise(one) for one in batch.split(1)]))


_DESCRIPTION = "Any checkpoint of Retinexformer, HVI-CIDNet, SCUNet, NAFNet, DRUNet, DnCNN and their like"


@lb.hookimpl
def lowbench_enhancers() -> list[lb.Enhancer]:
    return [lb.Enhancer("spandrel", load, description=_DESCRIPTION, requires=["spandrel"])]


@lb.hookimpl
def lowbench_denoisers() -> list[lb.Denoiser]:
    return [lb.Denoiser("spandrel", load, description=_DESCRIPTION, requires=["spandrel"])]
