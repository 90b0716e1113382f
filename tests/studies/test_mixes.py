import json
import lzma
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import lowbench as lb
from helpers import cli_json, write
from lowbench.studies import balancing, designs

STANDARD = {
    "D100N00": "f6b58da669cc",
    "D70N30": "7850a86d091c",
    "D50N50": "198332291244",
    "D30N70": "bdf5451b6701",
    "D00N100": "68fca7d96eb1",
}


def test_mixes_of_the_real_labels(shared):
    for file in (shared / "bdd100k-full-labels").glob("*.xz"):
        Path(file.stem).write_bytes(lzma.decompress(file.read_bytes()))
    frames = {each["name"]: each for each in json.loads(Path("bdd100k_labels_images_train.json").read_bytes())}
    lb.add_dataset("bdd", "bdd100k_labels_images_train.json")

    standard = lb.mix("bdd")
    assert {each.name: each.id for each in standard} == STANDARD and all(each.standard for each in standard)
    assert lb.mix("bdd", ratios="50:50")[0].id == STANDARD["D50N50"]
    for mixes, dusk in ((standard, 0), (lb.mix("bdd", seed=1), 0), (lb.mix("bdd", seed=1, dusk=3500), 3500)):
        for mix, share in zip(mixes, (100, 70, 50, 30, 0), strict=True):
            times = Counter(frames[name]["attributes"]["timeofday"] for name in set(mix.images))
            assert times == Counter({"daytime": 200 * share, "night": 200 * (100 - share), "dawn/dusk": dusk})
        counts = [
            Counter(label["category"] for name in mix.images for label in frames[name]["labels"]) for mix in mixes
        ]
        table = np.array([[each[name] for name in counts[0] if name != "train"] for each in counts])
        assert table.shape == (5, 9) and (np.ptp(table, axis=0) <= 0.002 * table.mean(axis=0)).all()
        assert not {name for mix in mixes for name in mix.images} & {name for mix in mixes for name in mix.validation}
    with pytest.raises(lb.LowbenchError, match="--size 24974"):
        lb.mix("bdd", size=27_000)
    assert max(lb.mix("bdd", size=24_974)[0].spread.values()) > 0.1


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(1, 150), st.integers(1, 4))
def test_quotas_are_exact_and_the_balance_beats_chance(seed, size, classes):
    rng = np.random.default_rng(seed)
    pools = [rng.poisson(rate, (400, classes)) for rate in (2.4, 2.0)]
    quotas = np.array([[size, 0], [size // 2, size - size // 2], [0, size]])
    chosen = balancing.choose(pools, quotas, seed)
    assert [[len(set(rows.tolist())) for rows in own] for own in chosen] == quotas.tolist()
    sums = np.array([sum(pool[rows].sum(axis=0) for pool, rows in zip(pools, own, strict=True)) for own in chosen])
    assert np.ptp(sums, axis=0).max() <= 3


def test_the_largest_size_that_is_named_can_be_filled_and_the_next_cannot(bdd):
    with pytest.raises(lb.LowbenchError, match=r"--size 27\.$"):
        lb.mix("bdd", size=28)
    mixes = cli_json("mix", "-d", "bdd", "--size", "27", "--ratio", "N100D00", "--ratio", "D70N30")
    assert [(each["name"], each["instances"]["car"]) for each in mixes] == [("D70N30", 27), ("D00N100", 27)]
    with pytest.raises(lb.LowbenchError, match=r"at most --dusk 9\b"):
        lb.mix("bdd", size=20, dusk=10)


@pytest.mark.parametrize("ratio", ["D50N60", "1:2", "50", "X50Y50", "0:0"])
def test_a_ratio_that_is_not_whole_percentages_is_refused(ratio):
    with pytest.raises(lb.LowbenchError, match="Cannot read the ratio"):
        designs.shares([ratio], ["daytime", "night"])


def test_any_slice_can_be_mixed(bdd):
    rows = "".join(f"train{number:03},{'wet' if number % 2 else 'dry'}\n" for number in range(70))
    lb.add_dataset("bdd", bdd, slices=write("road.csv", f"image,road\n{rows}"))
    [mix] = lb.mix("bdd", by="road=Wet,dry", ratios="W30D70", size=20)
    assert (mix.name, sum(int(name[5:8]) % 2 for name in mix.images)) == ("W30D70", 6)


def test_an_image_in_both_train_and_val_is_an_error(bdd):
    [before] = lb.mix("bdd", size=20, ratios="D100N00")
    shutil.copyfile(bdd / "images/100k/val/val000.png", bdd / "images/100k/train" / before.images[0])
    with pytest.raises(lb.LowbenchError, match=f"shares 1 image with bdd / val: {before.images[0]}"):
        lb.mix("bdd", size=20, seed=1)
    with pytest.raises(lb.LowbenchError, match="shares 1 image"):
        lb.export_dataset("bdd", "out", mix="D100N00")
    assert before.images[0] not in lb.mix("bdd", size=26, drop_overlap=True)[0].images


def test_a_mix_exports_with_its_validation_list_and_a_shared_name_needs_the_id(bdd):
    [mix], _ = (lb.mix("bdd", size=20, ratios="D50N50", seed=seed) for seed in (0, 1))
    with pytest.raises(lb.LowbenchError, match="fits 2 mixes"):
        lb.export_dataset("bdd", "out", mix="D50N50")
    lb.export_dataset("bdd", "out", mix=f"d50n50@{mix.id[:4]}", format="yolo")
    names = {
        split: sorted(file.name for file in Path("out/images", split).iterdir()) for split in ("train", "val", "test")
    }
    assert (names["train"], names["val"], len(names["test"])) == (mix.images, mix.validation, 85)
