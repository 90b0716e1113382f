import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import spandrel
import torch
from hypothesis import given, settings, strategies as st
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio as psnr
from spandrel.architectures import DnCNN, DRUNet, HVICIDNet, NAFNet, RetinexFormer, SCUNet

import lowbench as lb
from helpers import bundled
from lowbench.data import demo
from lowbench_plugins import _networks

PHOTO = demo.PHOTOS["cat"].load()[:131, :203]
NETWORKS = {
    "retinexformer": lambda: RetinexFormer.RetinexFormer(n_feat=8, stage=1, num_blocks=[1, 1, 1]),
    "cidnet": lambda: HVICIDNet.HVICIDNet(),
    "scunet": lambda: SCUNet.SCUNet(config=[2] * 7),
    "nafnet": lambda: NAFNet.NAFNet(width=8, enc_blk_nums=[1, 1], dec_blk_nums=[1, 1]),
    "drunet": lambda: DRUNet.DRUNet(in_nc=4, out_nc=3, nc=[8, 8, 8, 8], nb=2),
    "dncnn": lambda: DnCNN.DnCNN(in_nc=3, out_nc=3, nc=8, nb=17, act_mode="R"),
}


def saved(name, wrap=lambda state: state):
    torch.manual_seed(0)
    torch.save(wrap(NETWORKS[name]().state_dict()), f"{name}.pth")
    return f"{name}.pth"


@pytest.mark.parametrize("name", NETWORKS)
def test_each_architecture_gives_spandrels_own_output_at_an_odd_size(name):
    file = saved(name, lambda state: {"params": state})
    expected = spandrel.ModelLoader().load_from_file(file).eval()(torch.tensor(PHOTO).permute(2, 0, 1)[None] / 255)
    told = ",sigma=15" * (name == "drunet")
    assert (
        np.abs(bundled(f"spandrel:weights={file}{told}")(PHOTO) - 255 * expected[0].permute(1, 2, 0).numpy()).max()
        < 0.6
    )
    assert bundled(f"spandrel:weights={file},tile=128")(PHOTO).shape == PHOTO.shape


@pytest.mark.parametrize("name", ["dncnn", "nafnet"])
def test_the_prefixes_of_training_wrappers_are_ignored(name):
    plain = bundled(f"spandrel:weights={saved(name)}")(PHOTO)
    file = saved(name, lambda state: {"state_dict": {f"model._orig_mod.{key}": each for key, each in state.items()}})
    assert np.array_equal(bundled(f"spandrel:weights={file}")(PHOTO), plain)


def test_sigma_reaches_a_network_that_is_told_it_and_is_refused_by_others():
    low, high = (bundled(f"spandrel:weights={saved('drunet')},sigma={sigma}")(PHOTO) for sigma in (5, 250))
    assert not np.array_equal(low, high)
    with pytest.raises(ValueError, match="would change nothing"):
        bundled(f"spandrel:weights={saved('dncnn')},sigma=5")


def test_the_published_grey_dncnn_denoises_colour(shared):
    model = f"spandrel:weights={shared}/weights/dncnn_25.pth"
    noisy = np.random.default_rng(0).normal(PHOTO, 25).round().clip(0, 255).astype(np.uint8)
    assert psnr(PHOTO, bundled(model)(noisy)) > psnr(PHOTO, noisy) + 7


def test_safetensors_are_read_and_pickled_code_is_not_run():
    class Code:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    file = saved("dncnn")
    safetensors.torch.save_file(torch.load(file), "dncnn.safetensors")
    assert np.array_equal(*(bundled(f"spandrel:weights={each}")(PHOTO) for each in (file, "dncnn.safetensors")))
    [report] = lb.check_plugins(f"spandrel:weights={saved('dncnn', lambda state: state | {'extra': Code()})}")
    assert "holds pickled code" in report.findings[0].detail and not Path("ran").exists()


@settings(max_examples=40)
@given(st.integers(1, 90), st.integers(1, 90), st.integers(8, 40))
def test_tiles_and_interlacing_cover_each_pixel_within_their_limit(height, width, side):
    batch = torch.from_numpy(np.random.default_rng(0).integers(256, size=(2, 3, height, width), dtype=np.uint8))

    def within_limit(function):
        return lambda part: function(part) if part[0, 0].numel() <= side**2 else None

    def local(part):
        return torch.from_numpy(ndimage.maximum_filter(part.numpy(), (1, 1, 7, 7)))

    assert torch.equal(_networks.tiled(within_limit(local), side, 3)(batch), local(batch))
    assert torch.equal(_networks.interlaced(within_limit(torch.bitwise_not), side**2)(batch), ~batch)
