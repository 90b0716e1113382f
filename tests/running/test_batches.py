"""The device path, on CPU tensors."""

from pathlib import Path

import pytest

import lowbench as lb
from helpers import PREAMBLE, calls, make_exdark, plugin, run, write
from lowbench.plugin.loading import Conditions
from lowbench.running import hardware, pool

BATCHED = (
    PREAMBLE
    + """
def load_detector(ctx, fault="pass"):
    def detect(batch):
        note(f"detect{len(batch)}")
        exec(fault)
        images = batch.permute(0, 2, 3, 1).numpy().copy()
        batch.zero_()
        return [lb.Detections([bright_box(image)], [image.max() / 255], ["person"]) for image in images]
    return ctx.batched(detect)

def load_enhancer(ctx):
    return ctx.batched(lambda batch: note(f"enhance{len(batch)}") or batch.mul_(2))

@lb.hookimpl
def lowbench_detectors():
    return [lb.Detector("many", load_detector)]

@lb.hookimpl
def lowbench_enhancers():
    return [lb.Enhancer("double", load_enhancer)]
"""
)


@pytest.fixture
def batched(tmp_path):
    """`tiny` is ten images of one size and two of another. The fourth alone has a blue corner."""
    from PIL import Image

    for number, file in enumerate(sorted(make_exdark(tmp_path / "tiny", 12).rglob("*.png"))):
        picture = Image.open(file).crop((0, 0, 70 if number < 10 else 72, 60))
        picture.putpixel((0, 59), (10, 10, 99 * (number == 3)))
        picture.save(file)
    lb.add_dataset("tiny", "tiny", quiet=True)
    return write("models/batched.py", BATCHED)


@pytest.mark.parametrize("workers", [0, 1])
def test_equal_shapes_share_batches_and_give_what_single_images_give(batched, blob, monkeypatch, workers):
    files = batched, blob, plugin("denoiser", "plain")
    together = [lb.export_run(each.run) for each in run(*files, batch_size=12, workers=workers)]
    assert calls() == {
        "enhance10": 1,
        "enhance2": 1,
        "detect10": 4,
        "detect2": 4,
        "plain": 24,
        "blob": 48,
    }
    monkeypatch.setenv("LOWBENCH_HOME", "other")
    lb.add_dataset("tiny", "tiny", quiet=True)
    alone = run(*files, workers=0)
    assert calls()["detect1"] == 48 and [each.metrics["ap"] for each in alone] == [1] * 8
    assert [lb.export_run(each.run) for each in alone] == together


def test_an_enhancers_tensors_reach_the_detector_without_becoming_arrays(batched, monkeypatch):
    monkeypatch.setattr("lowbench.plugin.batches.as_array", None)
    assert [each.metrics["ap"] for each in run(batched, batch_size=2, workers=0)] == [1, 1]


def test_a_copy_ahead_that_runs_out_of_memory_costs_nothing(batched, monkeypatch):
    def fail(*_):
        tries.append(1)
        raise RuntimeError("CUDA out of memory")

    tries = []
    monkeypatch.setattr("lowbench.plugin.batches.uploaded", fail)
    assert [each.metrics["ap"] for each in run(batched, batch_size=2, workers=0)] == [1, 1] and tries


def test_a_batch_is_halved_when_memory_runs_out_and_stays_so(batched):
    fault = "import torch\nif len(batch) > 2: raise torch.OutOfMemoryError('CUDA out of memory')"
    write("fault.py", fault)
    results = run(batched, detectors="many:fault=exec(open('fault.py').read())", batch_size=4)
    assert (results[0].metrics["ap"], results.failures, calls()) == (1, [], {"detect4": 1, "detect2": 5, "detect1": 2})


@pytest.mark.parametrize("fault", ["1 / 0", "os._exit(3)"])
def test_a_fault_in_a_batch_is_blamed_on_its_own_image(batched, fault):
    results = run(batched, detectors=f"many:fault=(batch > 95).any() and {fault}", batch_size=12)
    assert [failure.image for failure in results.failures] == ["2015_00004.png"] and not results


def test_the_check_finds_a_model_that_mixes_the_images_of_a_batch():
    mixing = BATCHED.replace("batch.mul_(2)", "(batch * (99 / (1 + batch.float().mean()))).clamp(0, 255).byte()")
    [report] = lb.check_plugins("double", plugins=write("mixing.py", mixing), quiet=True)
    assert [each.check for each in report.findings if each.status == "failed"] == ["batches"]


def test_every_visible_gpu_gets_a_worker(monkeypatch):
    found = {"cuda:0": "Small", "cuda:1": "Large"}
    monkeypatch.setattr(hardware, "accelerators", lambda: found)
    assert list(hardware.choose_devices("cuda", lambda: found)) == ["cuda:0", "cuda:1"]
    assert list(hardware.choose_devices("cuda:1", lambda: found)) == ["cuda:1"]
    workers, _ = pool.for_this_machine(pool.Wishes("cuda", 2, 0, 9, "fp16", None), print)
    with workers:
        requests = iter([pool.Request("accelerators")] * 4)
        workers._assign(lambda: next(requests, None))
        assert [each.conditions.device for each in workers._processes] == ["cuda:0", "cuda:1"] * 2
    assert workers.conditions == Conditions("cuda:0", workers.conditions.threads, 0, 9, "fp16", 32)


def test_precision_makes_another_run_only_for_a_model_that_heeds_it(tiny, blob, monkeypatch, capfd):
    monkeypatch.setattr(hardware, "_listing", lambda: "flags: avx512_bf16")
    short = plugin("detector", "short", "return lb.Detections([], [], [])", load="note(ctx.precision)")
    run(blob, short), calls()
    results = run(blob, short, precision="bf16")
    assert [(each.name, each.definition.precision) for each in results] == [("blob", "float32"), ("short@bf16", "bf16")]
    assert calls() == {"bf16": 1, "short": 6} and "in float32: blob" in capfd.readouterr().err
    assert [each.status for each in lb.list_runs()] == ["ranked"] * 3
    run(plugin("detector", "late", "note(ctx.precision); return lb.Detections([], [], [])"), precision="bf16")
    assert calls()["float32"] == 6
    monkeypatch.setattr(hardware, "_listing", lambda: "flags: avx2")
    with pytest.raises(lb.LowbenchError, match="no instructions for bf16"):
        run(blob, precision="bf16")


SLOW = "import time; time.sleep(0.04); return image + ctx.rng.integers(0, 9, image.shape, np.uint8)"
SUM = "return lb.Detections([[0, 0, 5, 5]], [float((image * np.arange(1, 4)).sum())], ['person'])"


def test_another_detector_does_not_repeat_a_slow_stage_and_sees_the_same_pixels(tiny):
    slow, first, second, third = plugin("denoiser", "slow", SLOW), *(plugin("detector", n, SUM) for n in "abc")
    before = run(slow, first)[1]
    calls()
    after = run(slow, second)[1]
    assert calls() == {"b": 12} and lb.export_run(after.run) == lb.export_run(before.run)
    assert after.timings[1] == before.timings[1]
    damaged = next(Path("home/cache/stages").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:-900] + bytes(900))
    assert lb.export_run(run(slow, third)[1].run) == lb.export_run(before.run) and calls()["slow"] == 1
    run(slow, third, seed=1)
    assert calls()["slow"] == 6


def test_the_cache_keeps_to_its_cap_and_evicts_only_what_is_older(tiny, monkeypatch):
    def kept():
        return {file.name: file.stat().st_size for file in Path("home/cache/stages").iterdir()}

    monkeypatch.setenv("LOWBENCH_CACHE_GIB", str(30_000 / 2**30))
    run(plugin("denoiser", "slow", SLOW), plugin("detector", "a", SUM))
    first, _ = kept(), calls()
    run("models/slow.py", plugin("detector", "b", SUM))
    assert 0 < len(first) < 6 and calls()["slow"] == 6 - len(first) and kept() == first
    run(plugin("denoiser", "other", SLOW), "models/a.py")
    assert 0 < sum(kept().values()) <= 30_000 and not kept().keys() & first.keys()


def test_many_detectors_are_not_loaded_again_for_every_chunk(tmp_path):
    lb.add_dataset("tiny", make_exdark(tmp_path / "larger", 30), quiet=True)
    file = plugin("detector", "d", SUM, load="note('loaded')", parameters="n=0")
    assert len(run(file, detectors=[f"d:n={n}" for n in range(12)], workers=0)) == 12
    assert calls()["loaded"] <= 24
