"""The same BM3D in torch, for a GPU: each step is done for all the groups of a stripe at once."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import lowbench as lb

from ._bm3d import FAR, KAISER, MARGIN, STAGES, WINDOW, Stage
from ._noise import OPPONENT, SIDE

_PIXELS_IN_A_STRIPE = 200_000
_ROOT = 0.5**0.5


def denoise_each(batch: Tensor, noise_of: Callable[[lb.Image], float]) -> Tensor:
    levels = map(noise_of, batch.permute(0, 2, 3, 1).cpu().numpy())
    return torch.stack(list(map(_denoise, batch, levels)))


@torch.inference_mode()
def _denoise(image: Tensor, sigma: float) -> Tensor:
    """3 × height × width, uint8, to the same."""
    height, width = image.shape[1:]
    if sigma < 0.01:
        return image
    rows, columns = (np.pad(np.arange(size), (0, max(SIDE - size, 0)), "symmetric") for size in (height, width))
    colours = torch.tensor(OPPONENT, device=image.device)
    noisy = estimate = torch.einsum("ij,jyx->iyx", colours, image[:, rows][:, :, columns].float())
    for stage, transform in STAGES:
        estimate = _filter(noisy, estimate, stage._replace(floor=stage.floor * sigma**2), noisy.new_tensor(transform))
    return torch.einsum("ij,iyx->jyx", colours, estimate)[:, :height, :width].round().clamp(0, 255).to(torch.uint8)


def _filter(noisy: Tensor, guide: Tensor, stage: Stage, transform: Tensor) -> Tensor:
    ys, xs = (np.r_[0 : size - SIDE : stage.step, size - SIDE] for size in noisy.shape[1:])
    noisy, guide = (functional.pad(each, [MARGIN] * 4, value=FAR) for each in (noisy, guide))
    window = noisy.new_tensor(np.outer(KAISER, KAISER).ravel())
    forward = torch.kron(transform.contiguous(), transform.contiguous()).T
    backward = torch.linalg.inv(forward) * window
    estimate, weights = torch.zeros_like(noisy), torch.zeros_like(noisy)
    rows_in_a_stripe = max(1, _PIXELS_IN_A_STRIPE // (noisy.shape[2] * stage.step))
    for rows in np.split(ys, range(rows_in_a_stripe, len(ys), rows_in_a_stripe)):
        stripe = np.s_[:, rows[0] : rows[-1] + 2 * MARGIN + SIDE]
        places, sizes = _groups(guide[stripe][0], rows - rows[0], xs, stage)
        spectra, pilots = (_patches(each[stripe]) @ forward for each in (noisy, guide))
        sums, shares = torch.zeros_like(spectra), spectra.new_zeros(spectra.shape[:2])
        for size in sizes.unique().tolist():
            members, haar = places[sizes == size, :size], noisy.new_tensor(_haar(size))
            group = torch.einsum("km,gmcf->gkcf", haar, spectra[members])
            if stage.is_wiener:
                energy = torch.einsum("km,gmcf->gkcf", haar, pilots[members]).square_()
                gain = energy / (energy + stage.floor)
            else:
                gain = (group.square() > stage.floor).float()
            weight = 1 / gain.square().sum(dim=(1, 3)).clamp_(min=1)
            gain[:, 0, :, 0] = 1  # as on a processor, the mean is not shrunk
            filtered = torch.einsum("km,gkcf->gmcf", haar, group * gain) * weight[:, None, :, None]
            # Unlike index_add, this sums in a fixed order on a GPU.
            sums.index_put_((members,), filtered, accumulate=True)
            shares.index_put_((members,), weight[:, None].expand(-1, size, -1), accumulate=True)
        for total, patches in ((estimate, sums @ backward), (weights, shares[..., None] * window)):
            total[stripe] += functional.fold(patches.flatten(1).T, total[stripe].shape[1:], SIDE)
    return (estimate / weights)[:, MARGIN:-MARGIN, MARGIN:-MARGIN]


def _patches(planes: Tensor) -> Tensor:
    """Every place × 3 × the pixels of its patch."""
    return functional.unfold(planes, SIDE).T.reshape(-1, 3, SIDE * SIDE)


def _groups(plane: Tensor, ys: np.ndarray, xs: np.ndarray, stage: Stage) -> tuple[Tensor, Tensor]:
    """For each patch that starts a group: the places of those like it, the nearest first, and how many count."""
    own = plane[MARGIN:-MARGIN, MARGIN:-MARGIN]
    y, x = (torch.tensor(each, device=plane.device) for each in (ys, xs))
    distances = plane.new_empty(len(y), len(x), WINDOW, WINDOW)
    for dy in range(WINDOW):
        squares = (plane[dy : dy + len(own)].unfold(1, WINDOW, 1)[:, : own.shape[1]] - own[..., None]).square_()
        distances[:, :, dy] = squares.unfold(0, SIDE, 1)[y].sum(dim=3).unfold(1, SIDE, 1)[:, x].sum(dim=3)
    distances[..., MARGIN, MARGIN] = -1
    nearest, offsets = distances.flatten(2).topk(stage.most, largest=False)
    places = (y[:, None, None] + offsets // WINDOW) * (plane.shape[1] - SIDE + 1) + x[:, None] + offsets % WINDOW
    alike = (nearest < stage.farthest * SIDE * SIDE).sum(dim=2)
    return places.flatten(0, 1), 1 << (alike.flatten() + 0.5).log2().long()


def _haar(size: int) -> np.ndarray:
    if size == 1:
        return np.ones((1, 1))
    return np.vstack([np.kron(_haar(size // 2), [_ROOT, _ROOT]), np.kron(np.eye(size // 2), [_ROOT, -_ROOT])])
