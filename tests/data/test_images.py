import io

import numpy as np
import pytest
from PIL import Image, ImageFile

import lowbench as lb
from lowbench.common.reporter import Reporter
from lowbench.data import classes, darken, demo, exdark, files, images

GREY = np.arange(240, dtype=np.uint8).reshape(12, 20)
RGB = np.dstack([GREY] * 3)


def encoded(picture, format="PNG", **options):
    picture.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(encoded(Image.fromarray(GREY).convert(mode)) for mode in ("L", "LA", "P", "RGB")),
        encoded(Image.fromarray(np.dstack([RGB, np.zeros_like(GREY)]))),
        encoded(Image.fromarray(GREY.astype(np.uint16) * 257)),
        encoded(Image.fromarray(RGB).convert("CMYK"), "TIFF"),
    ],
    ids=["grey", "grey and alpha", "palette", "rgb", "transparent", "16-bit", "cmyk"],
)
def test_every_mode_decodes_to_the_same_rgb(content):
    decoded = images.decode(content, exif=False)
    assert decoded.dtype == np.uint8
    np.testing.assert_array_equal(decoded, RGB)


def test_exif_rotation_is_the_datasets_choice():
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encoded(Image.fromarray(RGB), "JPEG", exif=exif)
    assert images.decode(content, exif=False).shape == (12, 20, 3)
    assert images.decode(content, exif=True).shape == (20, 12, 3)
    assert images.decoding_rule(True) != images.decoding_rule(False)


def test_a_truncated_image_is_refused_even_after_a_library_allowed_it(monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    with pytest.raises(lb.LowbenchError, match="truncated"):
        images.decode(encoded(Image.fromarray(noise), "JPEG")[:5000], exif=False)


def test_too_many_pixels_are_refused():
    with pytest.raises(lb.LowbenchError, match="over the limit"):
        images.decode(encoded(Image.new("1", (9000, 9000))), exif=False)


def test_coco_names_map_to_exdark_classes():
    labels = ["person", "motorcycle", "motorbike", "dining table", "diningtable", "Car", "truck", "couch"]
    assert classes.map_labels(labels, exdark.CLASSES) == {
        "person": "People",
        "motorcycle": "Motorbike",
        "motorbike": "Motorbike",
        "dining table": "Table",
        "diningtable": "Table",
        "Car": "Car",
    }


def test_a_classes_own_name_comes_before_an_alias():
    assert classes.map_labels(["people", "pedestrian"], ["pedestrian", "people"]) == {
        "people": "people",
        "pedestrian": "pedestrian",
    }


@pytest.mark.parametrize("stops", [1, 3, 5])
def test_darkening_scales_the_light_and_adds_shot_and_read_noise(stops):
    dark = darken.darken(np.full((200, 200, 3), 255, np.uint8), stops, np.random.default_rng(0))
    electrons = ((dark / 255 + 0.055) / 1.055) ** 2.4 * darken.FULL_WELL_ELECTRONS
    expected = darken.FULL_WELL_ELECTRONS / 2**stops
    assert electrons.mean() == pytest.approx(expected, rel=0.01)
    assert electrons.var() == pytest.approx(expected + darken.READ_NOISE_ELECTRONS**2, rel=0.05)


def test_the_demo_is_the_same_everywhere_and_darker_at_each_level(monkeypatch, tmp_path):
    first = demo.build(Reporter(quiet=True))
    monkeypatch.setenv("LOWBENCH_HOME", str(tmp_path / "other"))
    second = demo.build(Reporter(quiet=True))
    assert [each.image.sha256 for each in first.samples] == [each.image.sha256 for each in second.samples]
    brightness = np.reshape([images.load(each.image, False).mean() for each in first.samples], (-1, 3))
    assert (np.diff(brightness) < 0).all()
    audit = lb.check_dataset("demo")
    assert audit.demo and audit.remarks == []


def test_a_bad_file_is_named_even_after_a_library_has_replaced_pillows_open(monkeypatch):
    monkeypatch.setattr("PIL.Image.open", None)
    with pytest.raises(lb.LowbenchError, match="a web page"):
        images.decode(b"<html>", exif=False)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"subsampling": 1, "progressive": True}])
def test_the_quick_jpeg_path_gives_pillows_pixels(tmp_path, mode, options):
    noise = np.random.default_rng(0).integers(256, size=(37, 51, 3), dtype=np.uint8)
    Image.fromarray(noise).convert(mode).save(path := tmp_path / "a.jpg", **options)
    measured = images.measure(files.one(path))
    assert measured.is_plain_jpeg == (mode != "CMYK")
    assert np.array_equal(images.load(measured, exif=True), np.array(Image.open(path).convert("RGB")))
    path.write_bytes(path.read_bytes()[:-150])
    with pytest.raises(lb.LowbenchError, match="truncated"):
        images.load(images.measure(files.one(path)), exif=True)
