"""Each fast path against the plain one."""

import numpy as np
import pytest
import timm
import torch
from hypothesis import given, settings, strategies as st
from skimage import data
from torchvision import ops

from helpers import bundled
from lowbench.plugin.batches import Batched, stacked, uploaded
from lowbench_plugins import _bm3d_tensors, _fusing, _yolo_batches, tone

PHOTO = np.ascontiguousarray(data.astronaut()[40:150, 170:300])


@pytest.mark.parametrize("architecture", ["resnet18", "efficientnet_b0", "convnext_atto"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bf16", 0.1)])
def test_fusing_keeps_a_networks_output(architecture, precision, tolerance):
    if precision == "bf16" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("this processor has no bf16")
    torch.manual_seed(0)
    network, images = timm.create_model(architecture), torch.rand(2, 3, 64, 64)
    with torch.no_grad():
        for module in filter(lambda each: isinstance(each, torch.nn.BatchNorm2d), network.modules()):
            module.running_mean.normal_(0, 0.1), module.running_var.uniform_(0.5, 1), module.weight.uniform_(0.5, 1)
        plain = network.eval()(images)
        _fusing.fuse(network, "cpu", precision)
        with torch.profiler.profile() as profile:
            fused = network(images)
    assert fused.dtype == torch.float32 and (fused - plain).abs().max() < tolerance * plain.abs().max()
    assert architecture != "resnet18" or not any("batch_norm" in event.key for event in profile.key_averages())


@pytest.mark.parametrize("image", [PHOTO, PHOTO[:5, :19]])
def test_bm3d_on_tensors_equals_bm3d_on_the_processor(image, monkeypatch):
    monkeypatch.setattr(_bm3d_tensors, "_PIXELS_IN_A_STRIPE", 9000)
    noisy = np.random.default_rng(0).normal(image, 20).round().clip(0, 255).astype(np.uint8)
    on_tensors = Batched(lambda batch: _bm3d_tensors.denoise_each(batch, lambda _: 20), "cpu")(noisy)
    gap = np.abs(on_tensors.astype(int) - bundled("bm3d:sigma=20")(noisy))
    assert gap.mean() < 0.02 and gap.max() <= 3


def test_gamma_on_tensors_equals_gamma_on_arrays():
    curve = bundled("gamma")(np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 256, 3))[0, :, 0]
    assert np.array_equal(Batched(tone.looking_up(curve), "cpu")(PHOTO), bundled("gamma")(PHOTO))


@pytest.mark.parametrize("size", [(55, 65), (37, 44), (270, 320)])
def test_resizing_on_the_device_is_within_one_level_of_opencvs(size):
    batch = stacked([uploaded(PHOTO, "cpu"), PHOTO[::-1].copy()], "cpu")
    assert (_yolo_batches.resized_on_the_device(batch, *size) - _yolo_batches.resized(batch, *size)).abs().max() <= 1


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 5), st.sampled_from([0, 40, 2500]))
def test_nms_in_batches_equals_nms_image_by_image(seed, images, anchors):
    output = torch.rand(images, 7, anchors, generator=torch.Generator().manual_seed(seed))
    output[:, :4] *= 90
    output[::2, 4:] = output[::2, 4:] ** 20
    rows = _yolo_batches.best_boxes(output, 3, 0.5)
    for number, own in enumerate(output.transpose(1, 2)):
        own = own[own[:, 4:].amax(dim=1) > 0.001]
        boxes, (scores, labels) = ops.box_convert(own[:, :4], "cxcywh", "xyxy"), own[:, 4:].max(dim=1)
        kept = ops.batched_nms(boxes.double(), scores.double(), labels, 0.5)
        expected = torch.column_stack([boxes, scores, labels])[kept]
        found = rows[rows[:, 0] == number, 1:]
        assert sorted(found.tolist()) == sorted(expected.tolist()) and (found[:, 4].diff() <= 0).all()


@pytest.mark.parametrize("model", ["sci", "zero-dce", "zero-dce-pp", "detr-r50"])
def test_a_batch_gives_what_its_images_give_alone(published_weights, model):
    loaded, images = bundled(model).loaded, [PHOTO // 4, PHOTO[::-1] // 2]
    together, alone = loaded(images, 0)[0], [loaded([image], 0)[0][0] for image in images]
    for ours, theirs in zip(together, alone, strict=True):
        if model == "detr-r50":
            assert ours.labels == theirs.labels and np.allclose(ours.xyxy, theirs.xyxy, atol=0.05)
        else:
            assert (ours.int() - theirs.int()).abs().max() <= 1
