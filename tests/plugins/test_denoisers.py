import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from skimage.metrics import peak_signal_noise_ratio as psnr

from helpers import bundled
from lowbench.data import demo
from lowbench_plugins import _noise

PHOTO = demo.PHOTOS["astronaut"].load()[:256, 128:384]
# The bm3d package 4.0.3, given `noisy(sigma) / 255`, with its output rounded to 8 bits.
REFERENCE_PSNR = {10: 36.68, 25: 31.82, 50: 27.05}


def noisy(sigma, photo=PHOTO):
    return np.random.default_rng(sigma).normal(photo, sigma).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("sigma", REFERENCE_PSNR)
def test_bm3d_is_as_good_as_the_reference(sigma):
    assert psnr(PHOTO, bundled(f"bm3d:sigma={sigma}")(noisy(sigma))) > REFERENCE_PSNR[sigma] - 0.2
    assert psnr(PHOTO, bundled("bm3d")(noisy(sigma))) > REFERENCE_PSNR[sigma] - 0.5


def test_bm3d_does_not_depend_on_the_threads():
    assert np.array_equal(*(bundled("bm3d:sigma=25", threads)(noisy(25)) for threads in (1, 3)))


@pytest.mark.parametrize("name", ["bm3d", "nlm", "bilateral"])
def test_a_denoiser_gains_and_leaves_a_noiseless_image_alone(name):
    assert psnr(PHOTO, bundled(name)(noisy(25))) > psnr(PHOTO, noisy(25)) + 7
    assert np.array_equal(bundled(f"{name}:sigma=0")(PHOTO), PHOTO)
    with pytest.raises(ValueError, match="0 to 255"):
        bundled(f"{name}:sigma=-1")


@settings(max_examples=15)
@given(st.integers(0, 255), st.integers(1, 40), st.integers(1, 40))
def test_bm3d_keeps_a_plain_colour(level, height, width):
    from lowbench_plugins import _bm3d

    plain = np.full((height, width, 3), (level, level // 2, 3), np.uint8)
    assert np.array_equal(_bm3d.denoise(plain, 25, 1), plain)


@pytest.mark.parametrize("sigma", [10, 25, 50])
def test_the_noise_is_estimated_within_a_tenth(sigma):
    assert _noise.estimate(noisy(sigma)) == pytest.approx(sigma, rel=0.1)


def test_bright_texture_in_a_dark_image_does_not_pass_for_noise():
    scene = np.full((256, 256, 3), 2.0)
    scene[:100] = np.random.default_rng(0).normal(128, 40, (100, 256, 1))
    assert _noise.estimate(noisy(4, scene)) < 8


def test_bm3d_takes_the_sigma_of_a_grey_image_as_given():
    grey, given = (np.dstack([each] * 3) for each in (PHOTO[..., 1], noisy(25, PHOTO[..., 1])))
    assert psnr(grey, bundled("bm3d:sigma=25")(given)) > psnr(grey, given) + 9
