from pathlib import Path

import pytest

from codegen.catalog.tensor import UNKNOWN, Instance, Tensor
from codegen.findings import Place, format_value
from codegen.spec.text.tree import locate


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "null"),
        (True, "true"),
        ("1\n\x1b", r"'1\n\x1b'"),
        ((None, 3), "(None, 3)"),
        ([(), (1,), {"a": UNKNOWN}], "[(), (1,), {'a': ?}]"),
        ([Tensor((None, 3)), Tensor()], "[a tensor of shape (None, 3), a tensor]"),
        (Instance("Dense", {"units": 3}), "Dense"),
        (locate({"a": [None, "b"]}, Place(Path())).value, "{'a': [null, 'b']}"),
    ],
)
def test_format_value(value, text):
    assert format_value(value) == text


def test_a_huge_value_is_cut_without_being_read():
    value = ["word"]
    for _ in range(20):
        value = [value] * 1000
    text = format_value(value)
    assert len(text) == 60
    assert text.endswith("...")
