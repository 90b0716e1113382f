"""Edits rerun a model, and moves do not."""

import importlib.metadata
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lowbench as lb
from helpers import calls, cli, cli_json, make_exdark, plugin, run, write
from lowbench.plugin import libraries

HERE = "from pathlib import Path; here = Path(__file__).parent\n"

# How the plugin gets at a value, and the file that holds it.
SOURCES = {
    "its own code": ({"load": "value = 'v1'"}, "models/model.py"),
    "a module beside it": ({"load": "from helper import value"}, "models/helper.py"),
    "a module that a module imports": ({"load": "from package import value"}, "models/package/inner.py"),
    "a module imported during a call": ({"call": "from helper import value"}, "models/helper.py"),
    "a module imported by name": ({"load": "value = __import__('hel' + 'per').value"}, "models/helper.py"),
    "a repository on sys.path": (
        {"load": f"{HERE}import sys; sys.path.insert(0, str(here / 'repo')); from net import value"},
        "models/repo/net.py",
    ),
    "a file that it opens": ({"load": "value = open('models/weights.bin').read()"}, "models/weights.bin"),
    "a file that a library opens": (
        {"load": f"{HERE}value = str(np.loadtxt(here / 'weights.bin', str))"},
        "models/weights.bin",
    ),
    "a file that only native code opens": (
        {"call": "import subprocess; value = subprocess.check_output(['cat', 'models/net.onnx'], text=True)"},
        "models/net.onnx",
    ),
    "a module loaded by its path": (
        {
            "load": f"{HERE}import importlib.util as u; spec = u.spec_from_file_location('n', here / 'repo/net.py')\n"
            "spec.loader.exec_module(net := u.module_from_spec(spec)); value = net.value"
        },
        "models/repo/net.py",
    ),
    "a native file at a path that it builds": (
        {
            "load": f"{HERE}import subprocess; kind = 'small'\n"
            "value = subprocess.check_output(['cat', here / 'folder' / 'deep' / f'{kind}.safetensors'], text=True)"
        },
        "models/folder/deep/small.safetensors",
    ),
    "a parameter that is relative to its own folder": (
        {"load": f"{HERE}os.chdir(here)", "parameters": "file='folder/deep/w'", "call": "value = open(file).read()"},
        "models/folder/deep/w",
    ),
    "a folder that a default names": (
        {
            "parameters": "folder=os.path.join(os.path.dirname(__file__), 'folder')",
            "load": "value = open(folder + '/deep/w').read()",
        },
        "models/folder/deep/w",
    ),
    "a default that it reads from a file": (
        {"parameters": "value=open('models/folder/deep/w').read()"},
        "models/folder/deep/w",
    ),
    "a path parameter": (
        {"parameters": "file: 'Path' = 'models/weights.bin'", "call": "value = file.read_text()"},
        "models/weights.bin",
    ),
    "a text parameter that names a file": (
        {"parameters": "file='models/weights.bin'", "call": "value = open(file).read()"},
        "models/weights.bin",
    ),
    "a declared folder": (
        {"load": "ctx.depends_on('models/folder')", "call": "value = open('models/folder/deep/w').read()"},
        "models/folder/deep/w",
    ),
}


def make_project(parts):
    for name in ("helper.py", "package/inner.py", "repo/net.py"):
        write(f"models/{name}", "value = 'v1'")
    for name in ("weights.bin", "net.onnx", "folder/deep/w", "folder/deep/small.safetensors"):
        write(f"models/{name}", "v1")
    write("models/package/__init__.py", "from .inner import value")
    call = f"{parts.get('call', '')}\nnote(value)\nreturn lb.Detections([bright_box(image)], [1], ['person'])"
    return plugin("detector", "model", **parts | {"call": call})


def edit_unnoticeably(file, old, new):
    """The same size and time, which is what fools Python's bytecode cache."""
    before = Path(file).stat()
    Path(file).write_text(Path(file).read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(("parts", "edited"), SOURCES.values(), ids=SOURCES)
def test_an_edit_reruns_and_a_move_does_not(tmp_path, monkeypatch, parts, edited):
    monkeypatch.setenv("LOWBENCH_HOME", ".lowbench")
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    lb.add_dataset("tiny", make_exdark(Path("data")))
    file = make_project(parts)
    [first] = run(file)
    assert calls()["v1"] == 6

    edit_unnoticeably(edited, "v1", "v2")
    [second] = run(file)
    assert calls() == {"model": 6, "v2": 6}
    assert [(each.run, each.status) for each in lb.list_runs()] == [(first.run, "superseded"), (second.run, "ranked")]

    monkeypatch.chdir(tmp_path)
    monkeypatch.chdir(shutil.move("project", "moved"))
    assert run("models/model.py")[0].run == second.run
    edit_unnoticeably(edited, "v2", "v1")
    [back] = run("models/model.py")
    assert (back.run, back.status, calls()) == (first.run, "ranked", {})


def test_a_parameter_reruns_but_spelling_out_its_default_does_not(tiny, blob):
    file = plugin("enhancer", "e", parameters="gain: float = 2")
    ids = [run(blob, file, detectors="blob", enhancers=text)[1].run for text in ("e", "e:gain=2.0", "e:gain=3")]
    assert ids[0] == ids[1] != ids[2] and calls()["e"] == 12


def test_renaming_weights_or_editing_a_stranger_reruns_nothing(tiny, blob):
    file = plugin("enhancer", "e", parameters="weights: 'Path'", load="weights.read_bytes()")
    run(blob, file, detectors="blob", enhancers=f"e:weights={write('a.pt', 'w')}")
    calls()
    write("models/unrelated.py", "x = 1")
    results = run(blob, file, detectors="blob", enhancers=f"e:weights={Path('a.pt').rename('b.pt')}")
    assert (results[1].name, calls()) == ("e:weights=b.pt+blob", {})


def test_large_weights_are_hashed_again_after_an_edit(tiny, blob):
    weights = write("large.pt", "v1" * (1 << 20))
    os.utime(weights, (1e9, 1e9))
    file = plugin("enhancer", "e", parameters="weights='large.pt'")
    run(blob, file)
    edit_unnoticeably(weights, "v1", "v2")
    run(blob, file)
    assert calls()["e"] == 12


def test_code_that_is_first_imported_by_name_during_a_call_is_refused(tiny):
    results = run(make_project({"call": "value = __import__('hel' + 'per').value"}))
    assert results == [] and "Import it in load()" in results.failures[0].reason


def test_the_versions_of_libraries_and_their_engines_count():
    versions = libraries.versions(["skimage"])
    assert versions["scikit-image"] == importlib.metadata.version("scikit-image")
    assert "scipy" in versions and "packaging" not in versions and "torch" not in versions


def test_a_new_version_of_a_library_reruns(tiny, blob, tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    monkeypatch.setenv("PYTHONPATH", str(site))
    write(site / "theirs.py", "")
    write(site / "theirs-1.dist-info/METADATA", "Name: theirs\nVersion: 1\n")
    write(site / "theirs-1.dist-info/top_level.txt", "theirs")
    command = ["run", "-d", "tiny", "--plugin", blob, "--plugin", plugin("enhancer", "e", load="import theirs")]
    cli(*command)
    calls()
    write((site / "theirs-1.dist-info").rename(site / "theirs-2.dist-info") / "METADATA", "Name: theirs\nVersion: 2\n")
    assert cli_json(*command)[1]["definition"]["stages"][0]["libraries"]["theirs"] == "2"
    assert calls() == {"e": 6, "blob": 6}


def test_a_moved_dataset_is_added_again_and_nothing_reruns(tiny, blob):
    [before] = run(blob)
    calls()
    moved = shutil.move(tiny, "elsewhere")
    with pytest.raises(lb.LowbenchError, match="no longer at"):
        run(blob)
    lb.add_dataset("tiny", shutil.make_archive("packed", "zip", moved))
    assert (run(blob)[0].run, calls()) == (before.run, {})


def test_changed_annotations_rescore_without_inference(tiny, blob):
    [before] = run(blob)
    calls()
    edit_unnoticeably(tiny / "ExDark_Annno/People/2015_00001.png.txt", "People 6 9 30 40", "People 6 9 10 10")
    [after] = run(blob)
    assert (after.metrics["ar100"], calls()) == (pytest.approx(5 / 6), {})
    assert after.board.id != before.board.id


def test_a_changed_image_alone_reruns_and_runs_on_the_old_pixels_leave_the_ranking(tiny, blob):
    run(blob, plugin("enhancer", "e"))
    calls()
    Image.fromarray(np.zeros((60, 80, 3), np.uint8)).save(tiny / "ExDark/People/2015_00001.png")
    [after] = run(blob)
    assert (after.metrics["ar100"], calls()) == (pytest.approx(5 / 6), {"blob": 1})
    assert [each.status for each in lb.list_runs()] == ["superseded", "superseded", "ranked"]


def test_a_plugin_that_picks_the_newest_checkpoint_gets_a_new_one(tiny, blob):
    write("checkpoints/1", "v1")
    load = "import glob; value = open(max(glob.glob('checkpoints/*'))).read()"
    file = plugin("enhancer", "e", "note(value); return image", load=load)
    run(blob, file), run(blob, file)
    write("checkpoints/2", "v2")
    run(blob, file)
    assert calls().items() >= {"v1": 6, "v2": 6}.items()


def test_a_file_made_in_scratch_is_no_part_of_the_identity(tiny, blob):
    load = "made = ctx.scratch / 'made'; made.read_text() if made.exists() else made.write_text('x')"
    assert run(blob, plugin("enhancer", "e", load=load), workers=2).failures == []


def test_a_module_that_the_caller_imported_before_an_edit_is_not_run_under_the_new_key(tiny, monkeypatch):
    file = make_project({"load": "from helper import value"})
    monkeypatch.syspath_prepend("models")
    monkeypatch.setitem(sys.modules, "helper", importlib.import_module("helper"))
    edit_unnoticeably("models/helper.py", "v1", "v2")
    run(file, workers=0)
    assert (calls()["v2"], sys.modules.pop("helper").value) == (6, "v1")


def test_a_copied_project_reads_its_own_data(tmp_path, monkeypatch):
    monkeypatch.setenv("LOWBENCH_HOME", "project/.lowbench")
    lb.add_dataset("tiny", make_exdark(Path("project/data")))
    shutil.copytree("project", "copy")
    monkeypatch.setenv("LOWBENCH_HOME", "copy/.lowbench")
    assert lb.dataset_stats("tiny").path == str(tmp_path / "copy/data")
