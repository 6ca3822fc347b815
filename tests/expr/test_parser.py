import ast

import pytest

from codegen.expr.annotations import parse_annotation
from codegen.expr.names import free_names
from codegen.expr.parser import parse_expression, parse_loop
from codegen.findings import FindingsError
from tests.spec.helpers import place_for


def refusal(parse, text):
    """Return the message, and the part of the text that it points at."""
    with pytest.raises(FindingsError) as raised:
        parse(text, place_for(text))
    (finding,) = raised.value.findings
    return finding.message, text[finding.place.column - 1 :][: finding.place.length]


@pytest.mark.parametrize(
    "text",
    [
        "ops.linalg.norm(x[..., None, 1:], axis=-1) @ w",
        "random.normal(ops.shape(x), stddev=0.1)",
        "[(a, *b) for a, (b, c) in zip(p, q) if c]",
        "f'stage{i + 1}_{stage.kind}'",
        "{'a': 1}[kind] if kind is not None else ~mask & other",
    ],
)
def test_allowed(text):
    assert ast.unparse(parse_expression(f"= {text}", place_for(text))) == text


@pytest.mark.parametrize(
    ("text", "cause", "part"),
    [
        ("=1 + open('a')", "cannot call `open`", "open"),
        ("='é😀' + x.upper()", "cannot call `x.upper`", "x.upper"),
        ("=ops.add(a, b)(c)", "cannot call", "ops.add(a, b)"),
        ("=1 + x.__class__", "`.__class__`", "x.__class__"),
        ("=ops._private(x)", "`._private`", "ops._private"),
        ("=[__builtins__]", "`__builtins__`", "__builtins__"),
        ("=max(a, key=lambda: 0)", "`lambda`", "lambda: 0"),
        ("=(a := 1)", "`:=`", "a := 1"),
        ("=a in {1, 2}", "a set", "{1, 2}"),
        ("=max(*a)", "`*`", "*a"),
        ("=max(**a)", "`**`", "max(**a)"),
        ("=ops.sum(x, axis=1, axis=2)", "twice", "ops.sum(x, axis=1, axis=2)"),
        ("=b'a'", "bytes", "b'a'"),
        ("=1 + ...", "`...`", "..."),
        ("=a is 1", "`is`", "a is 1"),
        ("=f'{a:99999999999}'", "format spec", "f'{a:99999999999}'"),
        ("=f'{a!r}'", "conversion", "f'{a!r}'"),
        ("=f'{a.__doc__}'", "`.__doc__`", "f'{a.__doc__}'"),
        ("=f'{a[\"b\"]}'", "text inside", "f'{a[\"b\"]}'"),
    ],
)
def test_refused_at_its_part(text, cause, part):
    message, pointed = refusal(parse_expression, text)
    assert cause in message
    assert pointed == part


@pytest.mark.parametrize(
    "text",
    [
        *("=", "=1 +", "=a; b", "=import os", "=a\0", "=1if a else 2", r"='\d'"),
        *("=(yield)", "=await a", "=[a for a.b in c]", "=[a async for a in b]"),
        *("=a # note\n+ b", "=f'{a['b']}'", r"='\ud800'", "=" + "9" * 400),
    ],
)
def test_refused_on_every_python(text):
    assert refusal(parse_expression, text)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("reversed(a)", "list(reversed(a))"),
        ("ops.stack(x for x in a)", "ops.stack([x for x in a])"),
        ("len(zip(a, reversed(b)))", "len(list(zip(a, reversed(b))))"),
        ("sum((x for x in reversed(a)))", "sum((x for x in reversed(a)))"),
        ("[*reversed(a), max(zip(a, b))]", "[*reversed(a), max(zip(a, b))]"),
    ],
)
def test_what_could_be_read_only_once_becomes_a_list(text, kept):
    assert ast.unparse(parse_expression(text, place_for(text))) == kept


def test_free_names():
    text = "[max(a, i) + ops.abs(b.c) for i in i_s if i > d] + [i]"
    names = free_names(parse_expression(text, place_for(text)))
    assert [name.id for name in names] == ["i_s", "d", "a", "b", "i"]


def test_loop_header():
    text = "=i, (a, b) in enumerate(zip(p, q))"
    parts = map(ast.unparse, parse_loop(text, place_for(text)))
    assert list(parts) == ["(i, (a, b))", "enumerate(zip(p, q))"]
    assert refusal(parse_loop, "i in len(a, b)")[1] == "len(a, b)"


@pytest.mark.parametrize(
    "text", ["range(3)", "a.b in c", "a, *b in c", "a in b: exit() #", "a in b if c"]
)
def test_bad_loop_header(text):
    assert "loop" in refusal(parse_loop, text)[0]


@pytest.mark.parametrize(
    "text",
    [
        *("list[Stage] | None", "tuple[int, ...]", "tuple[int, str]"),
        *("dict[str, list[float]]", "Literal['a', -1, None]"),
    ],
)
def test_annotation(text):
    assert ast.unparse(parse_annotation(text, place_for(text))) == text


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("list[3]", "3"),
        ("dict[int, int]", "dict[int, int]"),
        ("Literal[a]", "a"),
        ("int | os.PathLike", "os.PathLike"),
        ("list[int, int]", "int, int"),
    ],
)
def test_bad_annotation(text, part):
    assert refusal(parse_annotation, text)[1] == part
