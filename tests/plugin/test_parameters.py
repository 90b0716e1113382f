import functools
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import lowbench as lb
from lowbench.plugin import parameters


def load(ctx, size: int, gain: float = 1, fast=False, sigma=25, mode: "str | None" = None, file: Path | None = None):
    pass


def values(text):
    name, given = parameters.parse(text)
    return parameters.bind(name, parameters.of_load(load), given)


def test_values_take_the_types_of_the_load_function():
    bound = values("m:size=3, gain=.5,fast=true,sigma=12.5,mode=a,b:c/007,file=.")
    assert bound == {"size": 3, "gain": 0.5, "fast": True, "sigma": 12.5, "mode": "a,b:c/007", "file": "."}
    assert repr(values("m:size=3")) == repr(values("m:size=3,gain=1,fast=False,sigma=25,mode=none"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m", "write m:size=INT"),
        ("m:size=1.5", "size must be a whole number"),
        ("m:size=1,gain=0,5", "gain must be a number, not '0,5'"),
        ("m:size=1,gain=nan", "gain must be a number"),
        ("m:size=1,fast=maybe", "true or false"),
        ("m:size=1,gian=2", "Did you mean 'gain'"),
        ("m:size=1,size=2", "twice"),
        ("m:0.5", "name:key=value"),
        ("m:size=1,file=absent.pt", "names no file"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(lb.LowbenchError, match=message):
        values(text)


def test_what_partial_fixes_is_no_parameter():
    names = [each.name for each in parameters.of_load(functools.partial(load, size=1, mode="a"))]
    assert names == ["gain", "fast", "sigma", "file"]


@given(st.integers(-(2**62), 2**62), st.floats(allow_nan=False, allow_infinity=False), st.booleans())
def test_a_written_model_reads_back(size, gain, fast):
    wanted = {"size": size, "gain": gain, "fast": fast}
    assert values(parameters.written("m", wanted)).items() >= wanted.items()
