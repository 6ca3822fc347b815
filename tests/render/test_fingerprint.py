"""Which edits of a spec make an entry point refuse a model from before them."""

import pytest

from codegen.render.fingerprint import graph_fingerprint
from tests.support import compiled

SPEC = """
description: Before.
params: {depth: 2, gain: 2.0}
functions: {twice: {params: {n: int}, value: 2 * n}}
inputs: {x: [4]}
blocks:
  Unit:
    inputs: [left]
    params: {units: 3, rate: 0.5}
    layers: [{Dense: =units, from: left}, Dropout: =rate]
layers:
  - {Dense: {units: 4, use_bias: false}, as: first}
  - {Dense: 4, as: second}
  - for: i in range(depth)
    do: [{Unit: {units: 4}, append: parts}]
  - {op: "ops.split(_, 2, axis=-1)", as: [low, high]}
  - {Concatenate: , from: "[low * gain, high, first, second, *parts]", mask: keep}
  - Dense: =twice(1)
"""


def is_changed(edits, tmp_path):
    edited = SPEC
    for old, new in edits.items():
        assert old in edited
        edited = edited.replace(old, new)
    before, after = (graph_fingerprint(compiled(x, tmp_path)) for x in (SPEC, edited))
    return before != after


@pytest.mark.parametrize(
    "edits",
    [
        {"Before.": "After.  # A comment."},
        {"depth: 2": "depth: 3"},
        {"units: 3": "units: 5"},
        {"units: 4, use_bias: false": "use_bias: false, units: 4"},
        {"append: parts": "append: parts, as: unit"},
        {"mask: keep": "mask: keep, as: joined"},
        {"first": "one", "parts": "pieces", "left": "start", "low": "bottom"},
        {"{x: [4]}": "{image: [4]}", "for: i": "for: j"},
        {"as: second": "as: second, from: first, name: dense_1"},
        {"  - Dense: =twice": "  - assert: depth < 9\n  - Dense: =twice"},
    ],
    ids=str,
)
def test_an_edit_that_keeps_the_graph_keeps_the_fingerprint(edits, tmp_path):
    assert not is_changed(edits, tmp_path)


@pytest.mark.parametrize(
    "edits",
    [
        {"rate: 0.5": "rate: 0.25"},
        {"2 * n": "3 * n"},
        {"use_bias: false": "use_bias: true"},
        {"first, second": "second, first"},
        {"as: [low, high]": "as: [high, low]"},
        {"append: parts": "append: parts, from: second"},
        {"append: parts": "append: parts, as: second"},
        {"low * gain": "low * depth"},
        {", mask: keep": ""},
        {"as: second": "as: second, name: other"},
    ],
    ids=str,
)
def test_an_edit_of_the_graph_changes_the_fingerprint(edits, tmp_path):
    assert is_changed(edits, tmp_path)
