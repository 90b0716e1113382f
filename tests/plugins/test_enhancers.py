import cv2
import numpy as np
import pytest
from skimage import exposure

import lowbench as lb
from lowbench.data import demo
from lowbench.plugin import discovery, sources
from lowbench_plugins import tone

BUNDLED = [offer for source in sources.bundled() for offer in discovery.list_models(source).offers]


@pytest.fixture(scope="module")
def dark():
    return demo.PHOTOS["coffee"].load() // 4


@pytest.mark.parametrize(
    "name", [offer.name for offer in BUNDLED if offer.kind in ("enhancer", "denoiser") and not offer.stand_in]
)
def test_every_bundled_image_model_passes_the_check(name):
    [report] = lb.check_plugins(name, device="cpu")
    assert {finding.status for finding in report.findings} == {"passed"}


@pytest.mark.parametrize("gamma", [0.3, 0.5, 1, 2.2])
def test_gamma_is_the_rounded_power_curve(gamma):
    levels = np.arange(768).reshape(16, 16, 3) // 3
    expected = [round(255 * (level / 255) ** gamma) for level in levels.ravel().tolist()]
    assert tone.load_gamma(None, gamma)(levels.astype(np.uint8)).ravel().tolist() == expected


def test_equalisation_agrees_with_scikit_image_on_grey(dark):
    grey = dark[..., 0]
    result = tone.load_equalisation(None)(np.dstack([grey] * 3))
    assert np.abs(result - 255 * exposure.equalize_hist(grey)[..., None]).max() <= 1.5


def test_clahe_changes_the_luma_of_rgb_and_keeps_the_colour(dark):
    result = tone.load_clahe(None, 3, 4)(dark)
    expected = cv2.createCLAHE(3, (4, 4)).apply(cv2.cvtColor(dark, cv2.COLOR_RGB2GRAY))
    assert np.abs(result @ [0.299, 0.587, 0.114] - expected).mean() < 1
    assert np.abs(np.diff(result.astype(int)) - np.diff(dark.astype(int))).mean() < 1
