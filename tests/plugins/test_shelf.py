"""What holds for every bundled enhancer, denoiser and proposer. Adding a model tests it."""

from pathlib import Path

import numpy as np
import pytest

import lowbench as lb
from helpers import bundled, run
from lowbench.plugin import discovery, sources

SHELF = [
    offer
    for source in sources.bundled()
    for offer in discovery.list_models(source).offers
    if offer.kind in ("enhancer", "denoiser", "proposer")
    and not any(parameter.required for parameter in offer.parameters)
]


@pytest.fixture(params=SHELF, ids=lambda offer: offer.name)
def name(request):
    if request.param.weights_sha256:
        request.getfixturevalue("published_weights")
    return request.param.name


def test_it_passes_the_check(name):
    [report] = lb.check_plugins(name, device="cpu", workers=0)
    assert {finding.status for finding in report.findings} == {"passed"}


def test_it_takes_slivers_and_plain_colours(name):
    model, rng = bundled(name), np.random.default_rng(0)
    for shape in [(1, 1), (1, 50), (50, 1), (2, 3), (7, 9), (13, 2001), (2001, 5)]:
        for image in (rng.integers(256, size=(*shape, 3), dtype=np.uint8), np.full((*shape, 3), 255, np.uint8)):
            output = model(image)
            if isinstance(output, lb.Proposals):
                assert ((output.xyxy >= 0) & (output.xyxy <= shape[::-1] * 2)).all()
            else:
                assert output.shape == image.shape


def test_a_models_identity_does_not_depend_on_what_was_loaded_before_it(tiny, blob):
    alone = run(blob, detectors="blob", denoisers="bm3d")[1]
    Path("home/cache").rename("forgotten")
    assert run(blob, detectors="blob", enhancers="lime", denoisers="bm3d")[2].run == alone.run
