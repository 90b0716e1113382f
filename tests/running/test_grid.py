import os
import shutil

import pytest

import lowbench as lb
from helpers import calls, plugin, run, write
from lowbench.data import images
from lowbench.running import shelf


def test_a_perfect_detector_scores_one_and_absent_classes_are_undefined(tiny, blob):
    [result] = run(blob)
    assert (result.model, result.enhancer, result.images, result.status) == ("blob", None, 6, "ranked")
    assert (result.metrics["ap"], result.metrics["ap_small"]) == (1, None)
    assert {name: each.images for name, each in result.slices.items()} == {
        "light=Low": 3,
        "light=Ambient": 3,
        "place=outdoor": 6,
        "brightness=dark": 6,
    }
    assert (result.classes["People"].objects, result.classes["Car"].metrics["ap"]) == (6, None)
    assert result.mapping == {"person": "People"}
    assert [(timing.stage, timing.images) for timing in result.timings] == [("decode", 6), ("blob", 6)]
    assert all(timing.seconds > 0 and "cores" in timing.hardware for timing in result.timings)


@pytest.mark.parametrize(("denoise_first", "enhanced", "denoised"), [(False, 6, 18), (True, 12, 6)])
def test_images_are_decoded_once_and_shared_stages_computed_once(
    tiny, blob, monkeypatch, denoise_first, enhanced, denoised
):
    decoded, load = [], images.load
    monkeypatch.setattr(images, "load", lambda *arguments: decoded.append(1) or load(*arguments))
    other = plugin("proposer", "boxes", "return lb.Proposals([bright_box(image)], [1])")
    stages = plugin("enhancer", "e1"), plugin("enhancer", "e2"), plugin("denoiser", "d")

    results = run(blob, other, *stages, denoise_first=denoise_first, workers=0)

    assert len(decoded) == 6
    assert calls() == {"e1": enhanced, "e2": enhanced, "d": denoised, "blob": 36, "boxes": 36}
    both = ["d+e1+blob", "d+e2+blob"] if denoise_first else ["e1+d+blob", "e2+d+blob"]
    assert [result.name for result in results[:6]] == ["blob", "e1+blob", "e2+blob", "d+blob", *both]
    assert [result.control for result in results[:6]] == [None, *[results[0].run] * 5]
    assert list(results[6].metrics.values()) == [1, 1, 1, 1]
    assert results[6].board.id != results[0].board.id


def test_a_second_run_computes_nothing_and_a_wider_one_only_what_is_new(tiny, blob):
    first = run(blob)
    calls()
    assert run(blob) == first and calls() == {}
    run(blob, plugin("enhancer", "new"))
    assert calls() == {"new": 6, "blob": 6}


def test_a_model_that_writes_to_its_input_or_reuses_its_output_harms_no_other(tiny, blob):
    vandal = plugin("enhancer", "vandal", "image[:] = 0; return image")
    reuse = "view = buffer[:, : image.shape[1]]; view[:] = image; return view"
    thrifty = plugin("enhancer", "thrifty", reuse, load="buffer = np.empty((60, 99, 3), np.uint8)")
    scores = {result.name: result.metrics["ap"] for result in run(blob, vandal, thrifty)}
    assert scores == {"blob": 1, "vandal+blob": 0, "thrifty+blob": 1}


def test_random_models_give_the_same_boxes_in_any_order_and_others_for_another_seed(tiny, monkeypatch):
    scores = "[random.random(), np.random.rand(), rng.random()]"
    call = f"return lb.Detections([[0, 0, 5, 5]] * 3, {scores}, ['person'] * 3)"
    dice = plugin("detector", "dice", call, load="import random; rng = ctx.rng")

    def boxes(**options):
        return lb.export_run(run(dice, **options)[0].run)

    in_order = boxes()
    monkeypatch.setenv("LOWBENCH_HOME", "other")
    lb.add_dataset("tiny", tiny)
    boxes(limit=2, workers=0)
    assert boxes(workers=2) == in_order
    assert boxes(seed=1) != in_order
    assert {result.name for result in lb.list_runs()} == {"dice", "dice@seed1"}


def test_a_limited_run_enters_no_board_and_its_work_is_kept(tiny, blob):
    [limited] = run(blob, limit=2)
    assert (limited.images, limited.status, limited.board.images) == (2, "limited", 6)
    assert limited.run not in lb.leaderboard().read_text()
    calls()
    [whole] = run(blob)
    assert calls() == {"blob": 4} and lb.get_run("blob").run == whole.run != limited.run


def test_a_class_that_the_detector_cannot_name_scores_zero_unless_the_board_leaves_it_out(tiny):
    write(tiny / "ExDark_Annno/People/2015_00001.png.txt", "People 6 9 30 40\nCat 50 9 20 20")
    call = "return lb.Detections([bright_box(image)] * 2, [0.9, 1], ['person', 'kite'])"
    file = plugin("detector", "two", call, load="ctx.declare_labels(['person', 'kite', 'dog'])")
    [result] = run(file)
    assert (result.metrics["ap"], result.classes["Cat"].metrics["ap"]) == (0.5, 0)
    assert "Cat" in result.unnamed_classes and "Dog" not in result.unnamed_classes
    calls()
    [people] = run(file, only_classes="person, dog")
    assert (people.metrics["ap"], people.board.classes, calls()) == (1, ["Dog", "People"], {})
    assert people.board.id != result.board.id


def test_the_cap_applies_after_mapping(tiny):
    call = "return lb.Detections([[70, 0, 75, 5]] * 120 + [bright_box(image)], [0.9] * 120 + [0.1], labels)"
    dropped = plugin("detector", "dropped", call, load="labels = ['kite'] * 120 + ['person']")
    merged = plugin("detector", "merged", call, load="labels = ['person', 'pedestrian'] * 60 + ['person']")
    assert [result.metrics["ar100"] for result in run(dropped, merged)] == [1, 0]


def test_identical_images_are_computed_once_and_scored_twice(tiny, blob):
    shutil.copy(tiny / "ExDark/People/2015_00001.png", tiny / "ExDark/People/2015_00002.png")
    [result] = run(blob)
    assert (result.images, result.classes["People"].detections, calls()) == (6, 6, {"blob": 5})


def test_models_in_memory_are_bounded(tiny, blob, monkeypatch):
    monkeypatch.setattr(shelf, "MAX_MODELS_IN_MEMORY", 3)
    load = """
        import builtins, weakref
        alive = builtins.__dict__.setdefault("alive_for_test", weakref.WeakSet())
        alive.add(held := type("Held", (), {})())
    """
    counted = plugin("enhancer", "e", "note(f'alive{len(alive)}'); held; return image", load=load, parameters="n=0")
    results = run(blob, counted, detectors="blob", enhancers=[f"e:n={n}" for n in range(6)], workers=0)
    assert len(results) == 7
    assert max(int(name[5:]) for name in calls() if name.startswith("alive")) <= 3


def test_no_workers_means_this_process(tiny, blob):
    run(blob, plugin("enhancer", "pid", "note(str(os.getpid())); return image"), workers=0)
    assert calls()[str(os.getpid())] == 6


def test_all_runs_what_is_ready_after_saying_how_much(tiny, blob, server, monkeypatch, capfd):
    monkeypatch.setattr("lowbench.plugin.sources.bundled", list)
    others = (
        plugin("enhancer", "fine"),
        plugin("enhancer", "needy", parameters="sigma"),
        plugin("enhancer", "lacking", spec="requires=['absent']"),
        plugin("enhancer", "offline", load="ctx.weights", spec=f"weights=lb.Weights('{server.url}/w', '0' * 64)"),
    )
    results = run(blob, *others, all=True, quiet=False)
    assert ([result.name for result in results], results.failures) == (["blob", "fine+blob"], [])
    said = capfd.readouterr().err
    assert said.index("3 pipelines × 6 images = 18 predictions") < said.index("Leaving out the enhancer offline")


def test_a_model_that_compiles_kernels_says_so(tiny, blob, capfd):
    run(blob, plugin("enhancer", "jit", load="import numba; numba.njit(lambda: 1)()"), quiet=False)
    assert "Compiling kernels" in capfd.readouterr().err.partition("to compute")[0]
