import pytest

import lowbench as lb
from helpers import NETWORK_TRAP, calls, cli, write


@pytest.mark.parametrize(
    "arguments",
    [
        "run --limit 1 --enhancer sci --detector detr-r50",
        "plugins check timm:model=resnet18.a1_in1k",
    ],
)
def test_with_its_weights_cached_it_contacts_no_host(published_weights, monkeypatch, arguments):
    assert all(each.passed for each in lb.check_plugins(["detr-r50"] if "detr" in arguments else arguments.split()[2:]))
    monkeypatch.setenv("PYTHONPATH", str(write("trap/sitecustomize.py", NETWORK_TRAP).parent))
    cli(*arguments.split())
    assert calls() == {}
