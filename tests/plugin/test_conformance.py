import pytest

import lowbench as lb
from helpers import cli, plugin

BOX = "x1, y1, x2, y2 = bright_box(image); h, w = image.shape[:2]\n"


def found(box):
    return f"{BOX}return lb.Detections([{box}], [0.9], ['person'])"


def check(kind, call, **parts):
    [report] = lb.check_plugins(plugins=plugin(kind, "model", call, **parts), workers=0, device="cpu", quiet=True)
    return report


MISTAKES = {
    "float image": ("enhancer", "return image / 255", "must be uint8"),
    "NaN image": ("enhancer", "return image * np.nan", "NaN"),
    "channels first": ("enhancer", "return image.transpose(2, 0, 1)", "keep its shape"),
    "cropped to a multiple": ("denoiser", "return image[: len(image) // 4 * 4]", "1101×421 image"),
    "not an array": ("enhancer", "from PIL import Image; return Image.fromarray(image)", "NumPy array"),
    "BGR": ("enhancer", "return image[..., ::-1]", "red and blue"),
    "fails on black": ("enhancer", "return image // (255 // int(image.max()))", "ZeroDivisionError"),
    "own generator": (
        "enhancer",
        "return image ^ np.random.default_rng().integers(0, 2, image.shape, 'u1')",
        "differs",
    ),
    "dropout left on": ("enhancer", "return image * (np.random.rand(*image.shape) > 0.1)", "differs"),
    "a dict": ("detector", "return {}", "must return lowbench.Detections"),
    "NaN score": ("detector", "return lb.Detections([[0, 0, 5, 5]], [np.nan], ['a'])", "NaN"),
    "class numbers": ("detector", "return lb.Detections([[0, 0, 5, 5]], [1], [3])", "class names"),
    "five columns": ("detector", "return lb.Detections([[0, 0, 5, 5, 1]], [1], ['a'])", "(n, 4)"),
    "too few scores": ("proposer", "return lb.Proposals([[0, 0, 5, 5]], [])", "scores must"),
    "normalised": ("detector", found("[x1 / w, y1 / h, x2 / w, y2 / h]"), "normalised"),
    "xywh": ("detector", found("[x1, y1, x2 - x1, y2 - y1]"), "xywh"),
    "axes swapped": ("detector", found("[y1, x1, y2, x2]"), "yxyx"),
    "network pixels": ("detector", found("[v * 416 / max(h, w) for v in (x1, y1, x2, y2)]"), "resized"),
    "sizes swapped": ("detector", found("[x1 / w * h, y1 / h * w, x2 / w * h, y2 / h * w]"), "non-square"),
    "padding kept": (
        "detector",
        found("np.add([x1, y1, x2, y2], [max(h - w, 0) / 2, max(w - h, 0) / 2] * 2)"),
        "non-sq",
    ),
}


@pytest.mark.parametrize(("kind", "call", "message"), MISTAKES.values(), ids=MISTAKES)
def test_the_usual_mistakes_are_caught(kind, call, message):
    report = check(kind, call)
    assert not report.passed
    assert [message in each.detail for each in report.findings if each.status == "failed"] == [True], report


def test_a_right_detector_passes_every_check():
    assert {each.status for each in check("detector", found("[x1, y1, x2, y2]")).findings} == {"passed"}


@pytest.mark.parametrize("call", [found("[w / 4, h / 4, w / 2, h / 2]"), "return lb.Detections([], [], [])"])
def test_boxes_that_prove_nothing_are_untested(call):
    report = check("detector", call)
    assert report.passed and report.findings[-1].status == "untested"


def test_declared_randomness_passes():
    assert check("denoiser", "return image ^ ctx.rng.integers(0, 2, image.shape, 'u1')", spec="random=True").passed


def test_the_command_reports_a_crash_and_goes_on():
    crash, fine = plugin("enhancer", "crash", "os.abort()"), plugin("enhancer", "fine")
    report = cli("plugins", "check", crash, fine, status=1).stdout
    assert "SIGABRT" in report and "ok       channel order" in report
