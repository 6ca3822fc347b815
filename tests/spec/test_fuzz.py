"""Seeded random input: it is taken or refused, and never gives a traceback."""

import ast
import json
import math
import random
import re
import warnings
from pathlib import Path

import pytest

from codegen.api import show
from codegen.expr.annotations import parse_annotation
from codegen.expr.evaluator import evaluate
from codegen.expr.functions import FUNCTIONS
from codegen.expr.parser import parse_expression, parse_loop
from codegen.findings import FindingsError
from tests.spec.helpers import ROOT, load, place_for, read

ROUNDS = [1, pytest.param(60, marks=pytest.mark.sweep)]
SAMPLES = [
    (ROOT / "specs" / name).read_text(encoding="utf-8")
    for name in ("small_resnet.yaml", "vit.yaml", "ticket_router.yaml", "unet.yaml")
] + [
    text
    for case in sorted(Path(__file__).parent.glob("cases/resolved/*.case"))
    for text in re.split(r"(?m)^=== .+\n", case.read_text(encoding="utf-8"))[1:-1]
]
BASE = "\n".join(
    [
        "params: {width: 4, rate: 0.5}",
        "inputs: {x: [4]}",
        "blocks: {Unit: {params: {depth: int}, layers: [{Dense: =depth, name: one}]}}",
        "layers: [{Conv2D: {filters: 2, kernel_size: [1, 1]}, from: x, as: a},",
        "  {repeat: 2, do: [{if: a, then: [{Unit: 1}, {Dropout: 0.1, name: two}]}]},",
        "  {Dense: 1, from: {inputs: a}, append: b}, {Add: null, from: [a, _]},",
        "  {MultiHeadAttention: 2, as: [c, d]}]",
    ]
)
PIECES = [
    *"\n\t\r\0\x85\ufeff\u2028é😀 -:,?#[]{}()'\"\\|>%@`=*&!",
    *("- ", ": ", "\n  ", "&a ", "*a", "<<: ", "!!int ", "!!float ", "---\n", "\\u"),
    *("null", "1e999", "0x1F", "=old", "=a[0]", "? "),
]
KEYS = [
    *("if", "then", "else", "for", "do", "repeat", "op", "use", "let", "loss", "from"),
    *("as", "append", "name", "trainable", "type", "default", "index", "block", "set"),
    *(
        "where",
        "replace",
        "before",
        "after",
        "remove",
        "layers",
        "place",
        "damaged",
        "",
    ),
]
ODD_VALUES = [
    None,
    True,
    -1,
    0.5,
    "",
    "*",
    "=old",
    "=[old]",
    "op",
    "ReLU",
    [],
    {},
    [[]],
]


def damaged_text(text, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = (
            text[:at] + rng.choice(["", *PIECES]) + text[at + rng.choice([0, 1, 9]) :]
        )
    return text


def damaged_data(data, rng):
    if rng.random() < 0.02:
        return rng.choice(ODD_VALUES)
    if isinstance(data, list):
        return [damaged_data(item, rng) for item in data]
    if isinstance(data, dict):
        return {
            rng.choice(KEYS) if rng.random() < 0.02 else key: damaged_data(item, rng)
            for key, item in data.items()
        }
    return data


def check_spec(folder, text, name):
    loaded = load(folder, text, name)
    assert loaded.spec or loaded.findings
    for finding in loaded.findings:
        assert finding.place.line <= len(re.split("[\r\n]", text + BASE))
    if not loaded.findings:
        shown = show(loaded.path)
        assert repr(read(str(shown)).plain()) == repr(shown.spec)


@pytest.mark.parametrize("rounds", ROUNDS)
def test_damaged_specs(tmp_path, rounds):
    rng = random.Random(rounds)
    load(tmp_path, BASE, "base.yaml")
    for _ in range(300 * rounds):
        text = rng.choice(SAMPLES)
        data = read(text).plain()
        check_spec(tmp_path, damaged_text(text, rng), "a.yaml")
        check_spec(tmp_path, damaged_text(json.dumps(data), rng), "a.json")
        check_spec(tmp_path, json.dumps(damaged_data(data, rng)), "a.json")


VARIABLES = {"n": 3, "rate": 0.5, "sizes": [4, 2], "pair": (1, None), "kind": "ab"}
ATOMS = [*VARIABLES, "0", "1", "-2", "2.5", "True", "None", "'7'", "[]", "1e308"]
OPERATORS = [
    *("+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^", "@", "and", "or"),
    *("==", "!=", "<", ">=", "in", "not in"),
]
FORMS = [
    *(f"($ {operator} $)" for operator in OPERATORS),
    *(f"{name}({args})" for name in sorted(FUNCTIONS) for args in ("$", "$, $")),
    *("(-$)", "(not $)", "(~$)", "($ is None)", "($ < $ <= $)", "($ if $ else $)"),
    *("[$, $]", "($, *$)", "$[$]", "$[$:$]", "$[::$]", "{$: $}", "f'a{ $ }'"),
    *("[$ for n in $]", "[n for n, rate in $ if $]", "sum(n for n in $)"),
    *("zip($, $, strict=True)", "max($, default=$)", "sorted($, reverse=$)"),
    *("isinstance($, int | list)", "isinstance($, (str, tuple))", "prod($, start=$)"),
    *("{$: $}.get($)", "{'ab': $}.get($, $)", "{$: $}.items()"),
]


def random_expression(rng, depth):
    if not depth or rng.random() < 0.3:
        return rng.choice(ATOMS)
    return re.sub(r"\$", lambda _: random_expression(rng, depth - 1), rng.choice(FORMS))


@pytest.mark.parametrize("rounds", ROUNDS)
def test_evaluation_agrees_with_python(rounds):
    rng, agreed = random.Random(rounds), 0
    known = {name: getattr(math, name) for name in FUNCTIONS if hasattr(math, name)}
    ours_alone = "would have over|operations|real number|format text|f-string takes"
    for _ in range(4000 * rounds):
        text = random_expression(rng, 3)
        try:
            tree = parse_expression(text, place_for(text))
        except FindingsError:
            continue
        try:
            ours = repr(evaluate(tree, VARIABLES, place_for(text)))
        except FindingsError as error:
            if re.search(ours_alone, str(error)):
                continue
            ours = "error"
        try:
            with warnings.catch_warnings(action="ignore"):
                python = repr(eval(ast.unparse(tree), known | VARIABLES))
        except (ArithmeticError, LookupError, TypeError, ValueError):
            python = "error"
        assert ours == python, text
        agreed += ours != "error"
    assert agreed > 1000 * rounds


@pytest.mark.parametrize("rounds", ROUNDS)
def test_damaged_expressions(rounds):
    rng = random.Random(rounds)
    for _ in range(2000 * rounds):
        text = damaged_text(rng.choice(["", "n in "]) + random_expression(rng, 2), rng)
        place = place_for(text)
        for attempt in (parse_loop, parse_annotation, evaluated):
            try:
                attempt(text, place)
            except FindingsError as error:
                at = error.findings[0].place
                assert 1 <= at.column <= at.column + at.length <= len(text) + 1, text


def evaluated(text, place):
    return evaluate(parse_expression(text, place), VARIABLES, place)
