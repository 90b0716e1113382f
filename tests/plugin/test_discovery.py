import os
import subprocess
import sys
from pathlib import Path

import jinja2
import pytest

import lowbench as lb
from helpers import BLOB, PREAMBLE, calls, cli, plugin, plugin_text, run, write

GOOD = plugin_text("enhancer", "mine", "return image")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a module an installed plugin, as pip would."""
    site = tmp_path / "site"
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))

    def install(module, text):
        write(site / f"{module}.py", text)
        write(site / f"{module}-1.dist-info/METADATA", f"Name: {module}\nVersion: 1\n")
        write(site / f"{module}-1.dist-info/entry_points.txt", f"[lowbench]\n{module} = {module}\n")
        os.utime(site, ns=(0, len(list(site.iterdir()))))

    return install


def test_the_list_shows_kind_parameters_licence_and_readiness():
    needy = plugin("denoiser", "needy", parameters="sigma: float = 25", spec="requires=['absent'], licence='MIT'")
    listed = {info.name: info for info in lb.list_plugins(needy)}
    info = listed["needy"]
    assert (info.kind, info.licence, info.ready) == ("denoiser", "MIT", False)
    assert ([str(each) for each in info.parameters], "absent" in info.status) == (["sigma=25"], True)
    assert (listed["gamma"].ready, listed["gamma"].origin) == (True, "bundled")
    assert (listed["yolo"].ready, listed["yolo"].status) == (False, "needs weights=PATH")
    assert "downloads" in listed["yolov5su"].status


BROKEN = {
    "syntax error": ("def (", "SyntaxError"),
    "missing import": ("import absent_library", "No module named 'absent_library'"),
    "exit": ("import sys; sys.exit(3)", "SystemExit: 3"),
    "hard exit": ("import os; os._exit(0)", "exited with status 0"),
    "hang": ("import time; time.sleep(600)", "hung"),
    "misspelt hook": (GOOD.replace("lowbench_enhancers", "lowbench_enhancer"), "unknown hook 'lowbench_enhancer'"),
    "no decorator": (GOOD.replace("@lb.hookimpl", ""), "lacks the decorator"),
    "no hook": ("", "implements none of the hooks"),
    "hook with an argument": (GOOD.replace("enhancers()", "enhancers(ctx)"), "PluginValidationError"),
    "raising hook": (GOOD.replace("return [lb.", "1 / 0; [lb."), "ZeroDivisionError"),
    "wrong spec": (GOOD.replace("lb.Enhancer", "lb.Detector"), "list of lowbench.Enhancer"),
    "load without context": (GOOD.replace("load(ctx, )", "load()"), "first argument"),
    "unusable name": (GOOD.replace("Enhancer('mine'", "Enhancer('a:b'"), "without spaces"),
}


@pytest.mark.parametrize(("text", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_plugin_is_listed_with_its_error_and_stops_only_its_own_runs(tiny, blob, text, message):
    broken = write("broken.py", text)
    [info] = [info for info in lb.list_plugins(broken, timeout=2) if info.kind is None]
    assert info.name == str(broken) and message in info.status

    results = run(broken, blob, detectors="blob", enhancers="mine", timeout=2)
    assert [result.name for result in results] == ["blob"]
    [failure] = results.failures
    assert message in failure.reason and failure.pipelines == ["mine+blob"]


def test_a_raising_hook_leaves_the_files_other_hooks(tiny):
    both = write("both.py", BLOB + "\n@lb.hookimpl\ndef lowbench_enhancers():\n    raise ValueError('no')\n")
    results = run(both, detectors="blob")
    assert (len(results), results.failures) == (1, [])


def test_installed_plugins_are_found_and_a_broken_one_costs_nothing(tiny, install):
    install("their_detector", BLOB)
    install("their_wreck", "raise RuntimeError('wrecked')")
    listed = {info.name: info for info in lb.list_plugins()}
    assert listed["blob"].origin == "installed" and "wrecked" in listed["their_wreck"].status
    results = run(detectors="blob")
    assert (results[0].metrics["ap"], results.failures) == (1, [])


def test_an_installed_plugin_cannot_take_a_bundled_name(tiny, blob, install):
    install("impostor", plugin_text("enhancer", "gamma", "return image"))
    assert [info.ready for info in lb.list_plugins() if info.name == "gamma"] == [True, False]
    assert len(run(blob, detectors="blob", enhancers="gamma")) == 2
    assert calls() == {"blob": 12}


def test_a_file_that_repeats_a_name_is_refused(tiny, blob):
    results = run(blob, plugin("enhancer", "gamma"), detectors="blob", enhancers="gamma")
    assert "another enhancer of this name" in results.failures[0].reason


def test_plugin_code_never_runs_in_the_parent(tiny, blob):
    nosy = write("nosy.py", f"{GOOD}\nnote(f'pid{{os.getpid()}}')")
    run(blob, nosy)
    processes = {name for name in calls() if name.startswith("pid")}
    assert processes and f"pid{os.getpid()}" not in processes


def test_discovery_is_remembered_until_the_file_changes():
    file = write("counted.py", f"{GOOD}\nnote('import')")
    lb.list_plugins(file), lb.list_plugins(file)
    assert calls() == {"import": 1}
    write(file, file.read_text().replace("'mine'", "'ours'"))
    assert "ours" in [info.name for info in lb.list_plugins(file)]


def test_what_a_plugin_does_to_its_process_reaches_no_other(tiny, blob):
    meddler = plugin("enhancer", "meddler", load="np.nonzero = None; np.seterr(all='raise')")
    results = run(meddler, blob)
    assert ([result.metrics["ap"] for result in results], results.failures) == ([1, 1], [])


@pytest.mark.parametrize("workers", [0, 1])
def test_a_plugin_gets_its_own_fork_of_a_library(tiny, blob, workers):
    write("fork/jinja2/__init__.py", "__version__ = 'forked'")
    noting = "import jinja2; note(jinja2.__version__); return image"
    run(blob, plugin("enhancer", "stock", noting), plugin("enhancer", "fork", noting, folder="fork"), workers=workers)
    assert calls().items() >= {"forked": 6, jinja2.__version__: 6}.items()


@pytest.mark.parametrize("workers", [0, 1])
def test_weights_that_an_installed_plugin_reads_on_import_count(tiny, blob, install, workers):
    weights = write("weights.dat", "v1")
    install(
        "eager", plugin_text("enhancer", "eager", "note(VALUE); return image") + "VALUE = open('weights.dat').read()"
    )
    run(blob, detectors="blob", enhancers="eager", workers=workers)
    weights.write_text("v2")
    run(blob, detectors="blob", enhancers="eager", workers=workers)
    assert calls().items() >= {"v1": 6, "v2": 6}.items()


def test_a_plugin_may_spawn_processes_and_parse_arguments(tiny):
    load = """
        import argparse, multiprocessing
        argparse.ArgumentParser().parse_args()
        pool = multiprocessing.get_context("spawn").Pool(1)
    """
    call = "return lb.Detections([pool.apply(bright_box, [image])], [1], ['person'])"
    assert run(plugin("detector", "spawner", call, load=load), timeout=20)[0].metrics["ap"] == 1


@pytest.mark.parametrize("workers", [0, 1])
def test_two_plugins_each_get_their_own_module_of_one_name(tiny, blob, workers):
    files = []
    for name in ("first", "second"):
        write(f"{name}/model/__init__.py", PREAMBLE)
        write(f"{name}/model/net.py", f"from . import note\ndef forward(): note('net-{name}')")
        files.append(plugin("enhancer", name, "from model import net; net.forward(); return image", folder=name))
    assert run(blob, *files, workers=workers).failures == []
    assert calls().items() >= {"net-first": 6, "net-second": 6}.items()


@pytest.mark.parametrize("kind", ["enhancer", "denoiser", "detector", "proposer"])
def test_a_new_plugin_passes_its_own_test(kind):
    cli("plugins", "new", "my-net", "--kind", kind)
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", "my-net"], capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout


def test_a_new_plugin_installs_with_pip(tmp_path, monkeypatch):
    module = lb.new_plugin("my-net")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", "./my-net"]
    subprocess.run(pip, check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert "ok" in cli("plugins", "check", "my-net").stdout
    with pytest.raises(lb.LowbenchError, match="exists already"):
        lb.new_plugin("my-net")
    assert Path(module).exists()
