import json

import pytest

from codegen import limits
from codegen.expr.evaluator import Evaluator, evaluate
from codegen.expr.parser import parse_expression
from codegen.findings import FindingsError
from codegen.spec.loader import load_spec
from tests.spec.helpers import load, messages, place_for

MODEL = "inputs: {x: [4]}\nlayers: [{Dense: {units: =n, shape: [1]}}, ReLU]\n"


def variant(rule, count):
    return "extends: base.yaml\nrebind:\n" + f"  - {rule}\n" * count


FILES = {
    "large": ("a.yaml", "#" * (limits.MAX_FILE_BYTES + 1), "larger than"),
    "deep": ("a.yaml", "[" * 500_000, "nests more than"),
    "deep json": ("a.json", "[" * 500_000, "nests more than"),
    "deep through aliases": (
        "a.yaml",
        "- &a0 []\n" + "".join(f"- &a{i + 1} [*a{i}]\n" for i in range(100)),
        "nests more than",
    ),
    "aliases": (
        "a.yaml",
        "- &a0 []\n" + "".join(f"- &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
        "aliases expanded",
    ),
    "aliases of text": (
        "a.yaml",
        f"- &a {'a' * 500_000}\n" + "- *a\n" * 1000,
        "aliases expanded",
    ),
    "number": ("a.yaml", "9" * 5000, "digits"),
    "json number": ("a.json", "9" * 5000, "digits"),
    "mistakes": ("a.yaml", "layers:\n" + "- 1\n" * 5000, "stopped after"),
    "imports": ("a.json", json.dumps({"imports": ["base.yaml"] * 999}), "at most"),
    "steps": ("a.yaml", "layers:\n" + "- ReLU\n" * 20_001, "written steps"),
    "unclosed brackets": ("a.yaml", "x: [" + "a((((, " * 5000 + "]", "no key"),
    "nested steps": (
        "a.yaml",
        "layers: " + "[{repeat: 1, do: " * 25 + "[ReLU]" + "}]" * 25,
        "steps nest",
    ),
    "steps by rules": (
        "a.yaml",
        variant("{where: ReLU, replace: [ReLU, ReLU, ReLU, ReLU]}", 30),
        "the rule",
    ),
    "nesting by rules": (
        "a.yaml",
        variant("{where: ReLU, replace: [{if: a, then: [ReLU]}]}", 500),
        "steps nest",
    ),
    "expression by rules": (
        "a.yaml",
        variant("{where: Dense, set: {units: =old + old}}", 40),
        "characters long",
    ),
    "value by rules": (
        "a.yaml",
        variant("{where: Dense, set: {shape: [=old, =old]}}", 40),
        "value of `old` grows",
    ),
}
EXPRESSIONS = {
    "9**9**9": "bits",
    "1 << 10**9": "bits",
    "2**1000 * 2**1000": "bits",
    "round(1, -10**9)": "bits",
    "'a' * 10**9": "items",
    "[[0] * 1000] * 1000": "items",
    "sum(range(10**18))": "items",
    "range(10**30)": "items",
    "sum([[0] * 90] * 1000, [])": "operations",
    "[0 for a in range(9999) for b in range(9999) if 0]": "operations",
    "[len('a' * 99999) for a in range(9999)]": "operations",
    "-" * 3000 + "1": "levels deep",
    "(" * 300 + "1" + ")" * 300: "parentheses",
    "+".join("1" * 1000): "levels deep",
    "[" + "1," * 3000 + "]": "characters long",
}


@pytest.mark.parametrize("kind", FILES)
def test_file_past_a_limit(tmp_path, kind):
    name, text, cause = FILES[kind]
    load(tmp_path, MODEL, "base.yaml")
    assert cause in messages(load(tmp_path, text, name))


@pytest.mark.parametrize("text", EXPRESSIONS, ids=lambda text: text[:30])
def test_expression_past_a_limit(text):
    with pytest.raises(FindingsError, match=EXPRESSIONS[text]):
        evaluate(parse_expression(text, place_for(text)), {}, place_for(text))


def test_import_depth(tmp_path):
    loaded = load(tmp_path, MODEL, "0.yaml")
    for depth in range(1, limits.MAX_IMPORT_DEPTH + 2):
        assert loaded.findings == []
        loaded = load(tmp_path, f"extends: {depth - 1}.yaml", f"{depth}.yaml")
    assert "files deep" in messages(loaded)


def test_loop_rounds():
    place = place_for("n")
    assert len(Evaluator().rounds(range(limits.MAX_LOOP_ROUNDS), place)) > 1000
    with pytest.raises(FindingsError, match="rounds"):
        Evaluator().rounds(range(10**30), place)


def test_a_large_real_spec_is_within_the_limits(tmp_path):
    step = "  - Dense: {units: =n, activation: relu}\n    as: y\n"
    load(tmp_path, "inputs: {x: [4]}\nlayers:\n" + step * 3000, "base.yaml")
    loaded = load(tmp_path, variant("{where: Dense, set: {units: =old * 2}}", 1))
    assert (loaded.findings, len(loaded.spec.layers)) == ([], 3000)


def test_too_many_entry_points(tmp_path):
    entries = {f"e{i}": {"outputs": "x"} for i in range(limits.MAX_ENTRY_POINTS + 1)}
    spec = {"inputs": {"x": [1]}, "layers": ["ReLU"], "entry_points": entries}
    (path := tmp_path / "net.json").write_text(json.dumps(spec))
    [finding] = load_spec(path).findings
    assert "at most 50 entry points" in finding.message
