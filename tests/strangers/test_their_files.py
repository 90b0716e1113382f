"""Each kind of file that users bring, as people and their tools really save it."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import lowbench as lb
from helpers import make_exdark, run, write
from lowbench.data import files, images

SAVINGS = {
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "a byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n") + "\n \n",
}
RESULTS = [
    {"image_id": f"2015_0000{i + 1}.png", "category_id": 1, "bbox": [5 + i, 8, 30, 40], "score": 0.9} for i in range(4)
]


def save(path, text):
    write(path, "").write_bytes(text.encode())
    return Path(path)


def summary(result):
    return result.board.split_digest, result.metrics, {name: each.images for name, each in result.slices.items()}


@pytest.mark.parametrize("saving", SAVINGS.values(), ids=SAVINGS)
def test_every_kind_of_text_file_gives_the_clean_files_result(tiny, saving):
    lb.export_dataset("tiny", "yolo", format="yolo", quiet=True), lb.export_dataset("tiny", "coco", quiet=True)
    write("p.json", json.dumps(RESULTS, indent=1)), write("names.txt", "cat\nperson\n")
    write("some.txt", "2015_00001.png\n2015_00005.png\n"), write("s.csv", "image,fog\n2015_00001.png,yes\n")
    write("found/2015_00001.txt", "1 0.25 0.47 0.375 0.66 0.9\n")

    def everything():
        for name in ("tiny", "yolo", "coco"):
            lb.add_dataset(name, name, slices="s.csv", quiet=True)
            for file, split in (("p.json", None), ("found", "some.txt")):
                yield summary(lb.score(file, name, name="n", classes="names.txt+0", split=split, quiet=True))

    clean = list(everything())
    lb.submit(lb.list_runs()[-1], licence="MIT", quiet=True)
    assert all(0 < metrics["ap50"] < 1 for _, metrics, _ in clean)
    for file in Path().rglob("*.*"):
        if file.suffix in (".txt", ".json", ".csv", ".yaml") and file.parts[0] != "home":
            save(file, saving(file.read_text()))
    assert list(everything()) == clean and lb.verify(quiet=True)[0].status == "rescored"


@pytest.mark.parametrize(
    "text",
    [
        "Classes\ncat\nperson\n",
        "The classes of my model\nname\nCAT\nPerson\n",
        "# exported today\ncat;\nperson;\n",
        "cat, person\n",
        "id;name\n7;cat\n1;person\n",
        "My model\n0: cat\n1: person\n",
        '1 "person"\n2 "cat"\n',
    ],
)
def test_a_class_list_with_a_title_or_numbers_shifts_no_class(tiny, text):
    write("p.json", json.dumps(RESULTS))
    assert (
        lb.score("p.json", "tiny", name="n", classes=f"{write('c.txt', text)}+0").classes["People"].metrics["recall"]
        == 4 / 6
    )


def test_numbers_as_strings_ids_from_zero_and_sorted_keys(tiny):
    labels = next(lb.export_dataset("tiny", "coco", quiet=True).rglob("*.json"))
    document = json.loads(labels.read_text())
    first = min(image["id"] for image in document["images"])
    for image in document["images"]:
        image["id"] -= first
        image["aardvark"] = "yes"
    for row in document["annotations"]:
        row.update(image_id=str(row["image_id"] - first), category_id=str(row["category_id"] - 1), iscrowd=0.0)
        row["bbox"] = list(map(str, row["bbox"]))
    for category in document["categories"]:
        category["id"] -= 1
    write(labels, json.dumps(document, sort_keys=True)), lb.add_dataset("coco", "coco", quiet=True)
    rows = [row | {"score": "0.9"} for row in document["annotations"]]
    result = lb.score(write("p.json", json.dumps(rows)), "coco", name="n", classes="dataset", images_by="id")
    assert result.metrics["ap"] == 1 and next(iter(result.slices)).startswith("light=")


def test_odd_paths_stray_files_and_every_kind_of_image(tiny, blob, tmp_path, monkeypatch):
    [clean] = run(blob)
    folder = make_exdark(tmp_path / "Mes données (1)" / "ÉxDark 夜")
    first, *others = sorted(folder.rglob("*.png"))
    write(folder / "__MACOSX/ExDark/People/._2015_00001.png", "x"), write(first.with_name("Thumbs.db"), "x")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(first).save(first, exif=exif)
    kinds = [
        lambda each: each.convert("L"),
        lambda each: each.convert("P", palette=Image.Palette.ADAPTIVE),
        lambda each: each.convert("RGBA"),
        lambda each: each.convert("CMYK"),
        lambda each: Image.fromarray(np.array(each.convert("L")).astype(np.uint16) * 257),
    ]
    for file, convert in zip(others, kinds, strict=True):
        convert(Image.open(file)).save(file.with_suffix(".JPG"), "TIFF")
        file.unlink()
    monkeypatch.setenv("LOWBENCH_HOME", str(tmp_path / "mon dossier é"))
    lb.add_dataset("tiny", folder, quiet=True)
    assert summary(run(shutil.copy(blob, folder.parent / "mon modèle.py"))[0]) == summary(clean)


def test_a_truncated_image_is_named_and_keeps_the_run_off_the_board(tiny, blob):
    file = tiny / "ExDark/People/2015_00002.png"
    Image.open(file).save(file, "JPEG")
    file.write_bytes(file.read_bytes()[:-60])
    results = run(blob)
    assert not results and re.search(r"2015_00002.png: .*truncated", str(results.failures[0])) and not lb.list_runs()


def test_malformed_json_is_placed_by_its_line(tiny):
    with pytest.raises(lb.LowbenchError, match=r"p\.json: JSON is malformed: .*\(line 3\)"):
        lb.score(write("p.json", '[\n {"bbox": [1, 1, 1, 1],\n  "score": high}]'), "tiny", name="n")


def test_an_archive_writes_nothing_outside_its_folder(tiny, tmp_path):
    inner = Path(shutil.make_archive("inner", "zip", tiny)).read_bytes()
    Path("deep/data").mkdir(parents=True)
    with zipfile.ZipFile("deep/data/outer.zip", "w") as archive:
        for name in ("../../escaped.zip", "../escaped.txt", f"{tmp_path}/escaped.zip"):
            archive.writestr(name, inner)
    assert lb.add_dataset("zipped", "deep/data", quiet=True).splits["test"].images_present == 6
    labels = next(lb.export_dataset("zipped", "coco", quiet=True).rglob("*.json"))
    write(labels, labels.read_text().replace('"2015_00001.png"', '"../../../../2015_00001.png"'))
    lb.add_dataset("coco", "coco", quiet=True), lb.export_dataset("coco", "deep/again/out", format="yolo", quiet=True)
    assert not list(tmp_path.rglob("escaped*")) and len(list(Path("deep/again/out").rglob("*.png"))) == 6


def test_a_zip_with_a_nameless_member_is_read(tiny):
    with (
        zipfile.ZipFile(shutil.make_archive("data", "zip", tiny), "a") as archive,
        archive.open(zipfile.ZipInfo(""), "w"),
    ):
        pass
    assert lb.add_dataset("zipped", "data.zip", quiet=True).splits["test"].images_present == 6


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_a_rotated_image_is_measured_as_it_is_decoded_and_as_pillow_turns_it(suffix, orientation):
    exif, path = Image.Exif(), Path(f"a{suffix}").absolute()
    exif[0x0112] = orientation
    Image.fromarray(np.random.default_rng(0).integers(256, size=(20, 40, 3), dtype=np.uint8)).save(path, exif=exif)
    measured = images.measure(files.one(path))
    pixels = images.load(measured, exif=True)
    assert measured.size(True) == pixels.shape[1::-1] == ((20, 40) if orientation > 4 else (40, 20))
    assert np.array_equal(pixels, ImageOps.exif_transpose(Image.open(path)))


def test_damaged_exif_does_not_spoil_a_picture():
    Image.new("RGB", (40, 20)).save(path := Path("a.jpg").absolute(), exif=b"Exif\0\0junk" * 4, dpi=(72, 72))
    assert images.load(images.measure(files.one(path)), exif=True).shape == (20, 40, 3)


def test_a_yolo_dataset_loses_no_image_and_no_label_unnoticed(tiny):
    folder = lb.export_dataset("tiny", "away", format="yolo", quiet=True)
    (folder / "labels/test/2015_00001.txt").rename(folder / "labels/test/2015_00001.TXT")
    (folder / "images/alias").symlink_to("test")
    write("yolo/list.txt", "\n".join(map(str, (folder / "images/test").iterdir())))
    write("yolo/data.yaml", f"val: list.txt\nnames: [no, 010, {', '.join('cdefghijkl')}]")
    val = lb.add_dataset("listed", "yolo", quiet=True).splits["val"]
    assert (val.images, val.objects, list(val.classes)[:2]) == (6, 6, ["no", "010"])
    assert lb.add_dataset("linked", folder, quiet=True).splits["test"].objects == 6
    faults = {"a.heic": "Convert them", "\udce9.png": "not UTF-8", "gone.png": "leads nowhere"}
    for name, message in faults.items():
        (file := folder / "images/test" / name).symlink_to("missing" if "gone" in name else "2015_00001.png")
        with pytest.raises(lb.LowbenchError, match=message):
            lb.add_dataset("linked", folder, quiet=True)
        file.unlink()


def test_decimal_commas_between_semicolons(tiny):
    table = write("s.csv", "image;lux\n2015_00001.png;1,5\n2015_00002.png;2,5\n")
    assert lb.add_dataset("tiny", tiny, slices=table, quiet=True).splits["test"].slices["lux=1,5"] == 1


def test_a_zip_from_macos_keeps_its_accents():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("cafXX.jpg", "")
    Path("a.zip").write_bytes(Path("a.zip").read_bytes().replace(b"XX", "é".encode()))
    assert files.open_zips(Path(), files.on_disk(Path("a.zip").absolute())).files[0].name == "café.jpg"
