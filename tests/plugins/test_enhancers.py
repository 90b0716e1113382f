import cv2
import numpy as np
import pytest
from scipy import ndimage, sparse
from skimage import exposure

from helpers import bundled
from lowbench.data import demo, images
from lowbench.plugin.context import Context
from lowbench_plugins import tone


@pytest.fixture(scope="module")
def dark():
    return demo.PHOTOS["coffee"].load() // 4


@pytest.mark.parametrize("gamma", [0.3, 0.5, 1, 2.2])
def test_gamma_is_the_rounded_power_curve(gamma):
    levels = np.arange(768).reshape(16, 16, 3) // 3
    expected = [round(255 * (level / 255) ** gamma) for level in levels.ravel().tolist()]
    assert (
        tone.load_gamma(Context("cpu", 1, "float32", None, print), gamma)(levels.astype(np.uint8)).ravel().tolist()
        == expected
    )


def test_equalisation_agrees_with_scikit_image_on_grey(dark):
    grey = dark[..., 0]
    result = tone.load_equalisation(None)(np.dstack([grey] * 3))
    assert np.abs(result - 255 * exposure.equalize_hist(grey)[..., None]).max() <= 1.5


def test_clahe_changes_the_luma_of_rgb_and_keeps_the_colour(dark):
    result = tone.load_clahe(None, 3, 4)(dark)
    expected = cv2.createCLAHE(3, (4, 4)).apply(cv2.cvtColor(dark, cv2.COLOR_RGB2GRAY))
    assert np.abs(result @ [0.299, 0.587, 0.114] - expected).mean() < 1
    assert np.abs(np.diff(result.astype(int)) - np.diff(dark.astype(int))).mean() < 1


@pytest.mark.parametrize(("level", "source"), [("medium", "00001.png"), ("difficult", "2015_02154.jpg")])
def test_sci_gives_the_authors_outputs(shared, published_weights, level, source):
    given, wanted = (
        images.decode((shared / "cases/sci" / name).read_bytes(), exif=False)
        for name in (f"data_{level}_{source}", f"results_{level}_{source[:-3]}png")
    )
    assert np.abs(bundled(f"sci:level={level}")(given).astype(int) - wanted).max() <= 1


def test_lime_divides_by_the_direct_solution_of_its_system(dark):
    image = dark[100:160, 200:290]
    initial = image.max(axis=2) / 255
    system = sparse.eye(initial.size)
    for axis in (0, 1):
        factors = [sparse.eye(side) for side in initial.shape]
        factors[axis] = sparse.csr_array(np.diff(np.eye(initial.shape[axis]), axis=0))
        gradient, step = sparse.kron(*factors), np.diff(initial, axis=axis)
        weight = 1 / ((np.abs(ndimage.gaussian_filter(step, 2, mode="mirror")) + 1e-3) * (np.abs(step) + 1e-3))
        system += 0.15 * gradient.T @ sparse.diags(weight.ravel()) @ gradient
    light = sparse.linalg.spsolve(system.tocsc(), initial.ravel()).reshape(*initial.shape, 1)
    assert np.abs(bundled("lime")(image) - (image / light**0.8).clip(0, 255)).max() < 1


def test_msrcr_is_the_published_formula_with_plain_gaussians(dark):
    image = dark[100:200, 200:331]
    values = image + 1.0
    retinex = sum(np.log(values / ndimage.gaussian_filter(values, (s, s, 0), truncate=6)) for s in (5, 20, 60))
    restored = retinex * np.log(125 * values / values.sum(axis=2, keepdims=True))
    low, high = np.percentile(restored, (1, 99), axis=(0, 1))
    expected = (255 * (restored - low) / (high - low)).clip(0, 255)
    assert np.abs(bundled("msrcr:small=5,medium=20,large=60")(image) - expected).max() < 1


@pytest.mark.parametrize(("name", "file"), [("zero-dce", "zero-dce.pth"), ("zero-dce-pp", "zero-dce-pp.pth")])
def test_zero_dce_is_the_published_network_on_the_whole_image(shared, published_weights, dark, name, file):
    import torch
    from torch.nn import functional

    state, image = torch.load(shared / "weights" / file, "cpu"), dark[:396]  # over one tile, and a multiple of 12

    def conv(number, *inputs):
        x = torch.cat(inputs, 1)
        for part in ("depth_conv.", "point_conv.") if name.endswith("pp") else ("",):
            weight, bias = (state[f"e_conv{number}.{part}{each}"] for each in ("weight", "bias"))
            x = functional.conv2d(x, weight, bias, padding="same", groups=x.shape[1] // weight.shape[1])
        return x.relu() if number < 7 else x.tanh()

    x = torch.tensor(image / 255, dtype=torch.float32).permute(2, 0, 1)[None]
    one = conv(1, functional.interpolate(x, scale_factor=1 / 12, mode="bilinear") if name.endswith("pp") else x)
    three = conv(3, two := conv(2, one))
    maps = conv(7, one, conv(6, two, conv(5, three, conv(4, three))))
    maps = functional.interpolate(maps, x.shape[2:], mode="bilinear", align_corners=True).split(3, 1)
    for turn in range(8):
        x = x + maps[turn % len(maps)] * (x * x - x)
    result = bundled(name)(image)
    assert np.abs(result - 255 * x[0].permute(1, 2, 0).numpy()).max() < 0.51
    assert result.mean() > 2 * image.mean()
