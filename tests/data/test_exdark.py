import contextlib
import shutil
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import lowbench as lb
from helpers import make_exdark, write
from lowbench.common.reporter import Reporter
from lowbench.data import exdark, files, reading

FIRST = "ExDark_Annno/People/2015_00001.png.txt"


@pytest.fixture
def folder(tmp_path):
    return make_exdark(tmp_path / "données noires")


def opened(path, partial=False):
    return reading.open_dataset("x", Path(path), partial, Reporter(quiet=True))


def content(path):
    split = opened(path).split()
    return split.digest, [sample.image.sha256 for sample in split.samples]


def zipped(folder, keep=False):
    archive = shutil.make_archive(str(folder), "zip", folder.parent, folder.name)
    if not keep:
        shutil.rmtree(folder)
    return Path(archive)


def test_the_official_labels_have_the_published_counts(shared):
    summary = lb.add_dataset("exdark", shared / "exdark")
    splits = [summary.splits[name] for name in ("train", "val", "test", "all")]
    assert [split.images for split in splits] == [3000, 1800, 2563, 7363]
    assert [split.objects for split in splits] == [10381, 6212, 7117, 23710]
    assert [split.images_present for split in splits] == [279, 57, 238, 574]
    by_light = [summary.splits["test"].slices[f"light={light}"] for light in exdark.LIGHTS]
    assert by_light == [134, 925, 144, 255, 232, 538, 28, 119, 14, 174]
    assert summary.notes == []

    samples = {sample.name: sample for sample in opened(shared / "exdark").samples}
    assert samples["2015_00391.JPG"].objects
    assert [sample.objects for name, sample in samples.items() if name.startswith("2015_05894")] == [b""]
    with pytest.raises(lb.LowbenchError, match=r"2,325 of the 2,563 images .* --partial"):
        lb.run("exdark")


def test_every_real_image_decodes(shared):
    lb.add_dataset("exdark", shared / "exdark", partial=True)
    audit = lb.check_dataset("exdark")
    assert (audit.passed, audit.images) == (True, 574)


def test_boxes_count_from_zero_and_are_not_clipped(folder):
    write(folder / FIRST, "% bbGt version=3\nCar -2 1 500 20 0 0 0 0 0 0 0\n")
    first = opened(folder).split().objects[0]
    assert (exdark.CLASSES[first["label"]], first["xywh"].tolist(), first["area"]) == ("Car", [-3, 0, 500, 20], 10000)


def two_zips(folder):
    zipped(folder / "ExDark"), zipped(folder / "ExDark_Annno")


def zip_beside_its_folder(folder):
    zipped(folder / "ExDark", keep=True), zipped(folder / "ExDark_Annno", keep=True)


def zips_in_a_zip(folder):
    two_zips(folder)
    return zipped(folder)


def deeper(folder):
    (folder / "a" / "ExDark").mkdir(parents=True)
    (folder / "ExDark").rename(folder / "a" / "ExDark" / "ExDark")


def linked(folder):
    (folder / "ExDark").rename(folder.parent / "elsewhere")
    (folder / "ExDark").symlink_to(folder.parent / "elsewhere")
    (folder / "loop").symlink_to(folder)


def flat_and_renamed(folder):
    for image in list(folder.rglob("*.png")):
        image.rename(folder / f"{image.stem}.JPG")
    for annotation in list(folder.rglob("*.png.txt")):
        annotation.rename(folder / annotation.name.replace(".png", ""))


def with_litter(folder):
    for name in ("__MACOSX/2015_00001.png", "ExDark/._2015_00001.png", "Thumbs.db", "README.txt", "broken.zip"):
        write(folder / name, "litter")
    write(folder / "labels/2015_00001.txt", "10 0.5 0.5 0.2 0.2\n")


def saved_by_a_spreadsheet(folder):
    for file in folder.rglob("*.txt"):
        lines = ["", *(line.replace(" ", ";").replace("People", "people") for line in file.read_text().splitlines())]
        title = ["ExDark, 6 images"] if file.name == exdark.LIST_NAME else []
        file.write_bytes("\r\n".join([*title, *lines, ";;;;", ""]).encode("utf-8-sig"))


@pytest.mark.parametrize(
    "rearrange",
    [two_zips, zip_beside_its_folder, zips_in_a_zip, zipped, deeper, linked, flat_and_renamed, with_litter],
)
def test_any_usual_nesting_gives_the_same_dataset(folder, rearrange):
    expected = content(folder)
    assert content(rearrange(folder) or folder) == expected


def test_text_as_users_save_it_gives_the_same_dataset(folder):
    expected = content(folder)
    saved_by_a_spreadsheet(folder)
    assert content(folder) == expected


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (FIRST, "% bbGt version=3\nTruck 1 1 5 5 0 0 0 0 0 0 0", r"00001.png.txt, line 2: 'Truck' is not"),
        (FIRST, "People 1 1 five 5", "line 1: expected a class"),
        (FIRST, "People 1 1 nan 5", "finite"),
        (FIRST, "People 1 1 -5 5", "above 0"),
        (FIRST, "People 1,5 1 5 5 0 0 0 0 0 0 0", "expected 4 numbers"),
        (FIRST, "10 0.5 0.5 0.2 0.2", "own format for 1 listed image: 2015_00001.png"),
        ("imageclasslist.txt", "2015_00001.png 11 0 1 3", "line 1: the light must be a number from 1 to 10"),
        ("imageclasslist.txt", "2015_00001.png 11 1 1", "line 1: expected a name"),
        ("imageclasslist.txt", "2015_00001.png 1 1 1 3\n2015_00001.jpg 1 1 1 1", "line 2: this image is listed"),
        ("imageclasslist.txt", "<html>", "is a web page"),
        ("enhanced/2015_00002.jpg", "other pixels", r"2015_00002.* differ"),
        ("fixed/2015_00001.png.txt", "People 1 1 5 5", r"2015_00001.* differ"),
    ],
)
def test_bad_input_is_refused_with_its_place_and_cause(folder, file, text, message):
    write(folder / file, text)
    with pytest.raises(lb.LowbenchError, match=message):
        lb.add_dataset("x", folder)
    assert [each.name for each in lb.list_datasets()] == ["demo"]


def test_a_truncated_zip_is_named(folder):
    archive = zipped(folder / "ExDark_Annno")
    archive.write_bytes(archive.read_bytes()[:200])
    with pytest.raises(lb.LowbenchError, match=r"ExDark_Annno.zip cannot be opened"):
        opened(folder)


def test_the_images_alone_are_not_a_dataset(folder):
    with pytest.raises(lb.LowbenchError, match="holds no ExDark annotations"):
        opened(folder / "ExDark")


def test_a_partial_split_has_a_digest_of_its_own(folder):
    whole = opened(folder).split()
    assert not opened(folder, partial=True).partial
    (folder / "ExDark/People/2015_00003.png").unlink()
    assert opened(folder).split().digest == whole.digest
    part = opened(folder, partial=True).split()
    assert (len(part.samples), part.dataset.partial) == (5, True)
    assert part.digest != whole.digest


def test_a_larger_limit_extends_a_smaller_one(folder):
    split = opened(folder).split()
    two, four = ({sample.name for sample in split.limited(size).samples} for size in (2, 4))
    assert len(two) == 2 and len(four) == 4 and two < four


def test_check_names_each_fault(folder):
    pictures = folder / "ExDark/People"
    (pictures / "2015_00001.png").unlink()
    (pictures / "2015_00002.png").write_bytes((pictures / "2015_00002.png").read_bytes()[:90])
    write(folder / "ExDark_Annno/People/2015_00003.png.txt", "People 900 9 30 40")
    shutil.copy(pictures / "2015_00004.png", pictures / "2015_00005.png")
    listing = folder / "imageclasslist.txt"
    listing.write_text(listing.read_text().replace("00005.png 11 1 2 3", "00005.png 11 1 2 1"))
    lb.add_dataset("x", folder)

    audit = lb.check_dataset("x")

    assert not audit.passed
    assert [(each.what.split()[0], each.error, each.images[0][:10]) for each in audit.remarks] == [
        ("missing", True, "2015_00001"),
        ("unreadable", True, "2015_00002"),
        ("with", True, "2015_00003"),
        ("identical", False, "2015_00004"),
        ("nearly", False, "2015_00003"),
    ]


WORDS = st.sampled_from(["People", "2015_00001.png", "1", "0", "-3", "2.5", "1e999", "²", "%", " ", ";", "\n", "\0"])


@given(st.one_of(st.binary(max_size=40), st.lists(WORDS, max_size=16).map(lambda words: " ".join(words).encode())))
def test_the_parsers_give_valid_values_or_a_clear_error(tmp_path, data):
    (tmp_path / "any.txt").write_bytes(data)
    [file] = files.on_disk(tmp_path / "any.txt")
    with contextlib.suppress(lb.LowbenchError):
        assert all(0 < width < 1e300 and height > 0 for *_, width, height in exdark.parse_annotation(file) or [])
    with contextlib.suppress(lb.LowbenchError):
        assert all(row.light in exdark.LIGHTS for row in exdark.parse_list(file))
