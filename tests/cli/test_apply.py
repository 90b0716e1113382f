from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lowbench as lb
from helpers import calls, cli, cli_json, plugin, write

PIXELS = np.random.default_rng(0).integers(60, size=(21, 34, 3), dtype=np.uint8)


def picture(name, pixels=PIXELS, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name, **options)


def read(name):
    return np.array(Image.open(name))


@pytest.fixture
def apply():
    files = [
        plugin("enhancer", "double", "return image * factor", parameters="factor=2"),
        plugin("denoiser", "add", "return image + 1"),
    ]
    return lambda source, out, **options: lb.apply(
        source, out, **{"plugins": files, "enhancer": "double", "workers": 0} | options
    )


@pytest.mark.parametrize("out", ["out.png", "out.TIF", "out.webp", "out.bmp"])
def test_one_image_is_written_losslessly_in_the_named_format(apply, out):
    picture("in.png")
    apply("in.png", out, denoiser="add")
    assert np.array_equal(read(out), 2 * PIXELS + 1)
    assert Image.open(out).format.startswith(out[4:].upper())


def test_the_order_can_be_swapped_and_a_rotated_photograph_comes_out_upright(apply):
    (exif := Image.Exif())[0x0112] = 6
    picture("in.png", exif=exif)
    apply("in.png", "folder", denoiser="add", denoise_first=True)
    assert np.array_equal(read("folder/in.png"), np.rot90(2 * (PIXELS + 1), -1))


def test_a_folder_is_mirrored_and_a_second_call_writes_only_what_changed(apply):
    for name in ("a.png", "a.bmp", "née ü/b.c.BMP", "__MACOSX/._a.png"):
        picture(f"in/{name}")
    write("in/notes.txt", "")
    written = [Path(each).relative_to(Path.cwd() / "in/out").as_posix() for each in apply("in", "in/out").files]
    assert sorted(written) == ["a.bmp.png", "a.png.png", "née ü/b.c.png"] and calls() == {"double": 3}
    picture("in/a.png", PIXELS // 2)
    assert len(apply("in", "in/out").files) == 3 and calls() == {"double": 1}
    apply("in", "in/out", enhancer="double:factor=3")
    assert np.array_equal(read("in/out/a.bmp.png"), 3 * PIXELS)


def test_no_input_and_no_file_of_the_user_is_replaced(apply):
    picture("in/a.png")
    picture("theirs/a.png")
    Path("link").symlink_to("in")
    for source, out in (("in", "in"), ("in", "link"), ("in/a.png", "link/a.png"), ("in/a.png", "in")):
        with pytest.raises(lb.LowbenchError, match="another"):
            apply(source, out, overwrite=True)
    with pytest.raises(lb.LowbenchError, match="--overwrite"):
        apply("in", "theirs")
    assert np.array_equal(read("in/a.png"), PIXELS) and np.array_equal(read("theirs/a.png"), PIXELS)
    apply("in", "theirs", overwrite=True)
    assert np.array_equal(read("theirs/a.png"), 2 * PIXELS)


def test_the_command_names_an_unreadable_image_and_writes_the_others():
    picture("in/a.png")
    write("in/b.jpg", "<html>")
    applied = cli_json("apply", "--enhancer", "gamma:gamma=1", "in", "out", status=1)
    assert [failure["image"] for failure in applied["failures"]] == ["b.jpg"]
    assert np.array_equal(read(applied["files"][0]), PIXELS)
    assert "takes one --enhancer" in cli("apply", "--enhancer=he", "--enhancer=gamma", "in", "out", status=2).stderr


def test_an_edited_output_and_that_of_another_photograph_are_kept(apply):
    picture("monday/a.png")
    picture("tuesday/a.png", PIXELS // 2)
    apply("monday", "out")
    with pytest.raises(lb.LowbenchError, match="--overwrite"):
        apply("tuesday", "out")
    picture("out/a.png", read("out/a.png")[:5])
    with pytest.raises(lb.LowbenchError, match="--overwrite"):
        apply("monday", "out")
    assert np.array_equal(read("out/a.png"), 2 * PIXELS[:5])


def test_outputs_inside_the_folder_never_become_inputs(apply):
    picture("in/a.png")
    assert [len(apply("in", out).files) for out in ("in/one", "in/two", "in/one")] == [1, 1, 1]
    assert len(apply("in/one", "again").files) == 1
