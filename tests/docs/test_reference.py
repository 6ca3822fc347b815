"""Holds the manual's links and tables to the repository."""

import re
from pathlib import Path

import click
import pytest

from codegen import limits
from codegen.cli.main import main
from codegen.expr.functions import FUNCTIONS
from codegen.render import context, patched_layers, signatures
from codegen.render.plan import Plan
from codegen.render.styles import functional, sequential, subclass
from codegen.render.template_filters import FILTERS
from tests.docs.pages import PAGES, blocks, inline, quoted, rows, sections
from tests.docs.reader import TARGETS
from tests.support import ROOT, SPECS, compiled

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
TEMPLATES = sorted((ROOT / "templates").glob("*.py.jinja"))


def anchors(page):
    headings = (heading.lower() for heading, _ in sections(page))
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def links(page):
    targets = (link.attrs["href"] for link in inline(page, "link_open"))
    return [target for target in targets if "://" not in target]


def code(page):
    return [part.content for part in inline(page, "code_inline")]


def first_column(name, heading):
    return {word for row in rows(name, heading) for word in quoted(row[0])}


def numbers(cell):
    return [int(each.replace(",", "")) for each in re.findall(r"\d+(?:,\d{3})*", cell)]


@each_page
def test_links_lead_somewhere(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    table = dict(sections(ROOT / "README.md"))["Docs"]
    listed = {ROOT / re.search(r"\((.*)\)", row[0])[1] for row in table}
    assert listed == set(ROOT.glob("docs/*.md"))


def test_named_source_files_exist():
    words = {word for page in PAGES for word in code(page)}
    paths = [w for w in words if re.fullmatch(r"(codegen|tests|templates)/[\w/.]*", w)]
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_every_command_and_option_is_documented():
    root = click.Context(main)
    commands = [main.get_command(root, name) for name in main.list_commands(root)]
    listed = {usage.split()[0] for usage in first_column("commands.md", "Commands")}
    assert listed == set(main.list_commands(root))
    texts = [
        t for page in PAGES for t in (*code(page), *(b.text for b in blocks(page)))
    ]
    words = set(" ".join(texts).split())
    options = [p for c in commands for p in c.params if isinstance(p, click.Option)]
    assert [option.opts for option in options if words.isdisjoint(option.opts)] == []


def test_every_make_target_is_documented():
    listed = first_column("architecture.md", "Make targets")
    assert {usage.split()[1] for usage in listed} == set(TARGETS)


def test_the_functions_of_expressions_are_those_of_the_code():
    forms = {
        row[0]: row[1] for row in rows("expressions.md", "What an expression may hold")
    }
    assert quoted(forms["Functions"])[0].split() == sorted(FUNCTIONS)
    by_rule = {}
    for name, function in sorted(FUNCTIONS.items()):
        by_rule.setdefault(type(function.on_tensors), []).append(name)
    listed = first_column("expressions.md", "Tensor expressions")
    assert listed - {"& | ^ ~"} == {" ".join(names) for names in by_rule.values()}


def test_the_limits_of_a_spec_are_those_of_the_code():
    expected = {
        "Size of a file": [limits.MAX_FILE_BYTES],
        "Keys and values": [limits.CHARACTERS_PER_VALUE, limits.MAX_VALUES],
        "Nesting of lists": [limits.MAX_VALUE_DEPTH],
        "Digits": [limits.MAX_NUMBER_DIGITS],
        "Mistakes": [limits.MAX_STRUCTURE_MISTAKES, limits.MAX_MEANING_MISTAKES],
        "Written steps": [limits.MAX_WRITTEN_STEPS],
        "Steps run": [limits.ITEMS_PER_STEP, limits.MAX_STEPS_RUN],
        "Rounds": [limits.MAX_LOOP_ROUNDS],
        "Loops in": [limits.MAX_LOOP_DEPTH],
        "Loops and conditions": [limits.MAX_STEP_DEPTH],
        "Blocks in": [limits.MAX_DEFINITION_DEPTH],
        "Blocks, loops": [limits.MAX_RUN_DEPTH],
        "Imports": [limits.MAX_IMPORTS],
        "Depth of": [limits.MAX_IMPORT_DEPTH],
        "Work of": [1, limits.REBIND_MATCH_WORK, limits.MAX_REBIND_WORK],
        "What `old`": [1, 2, limits.MAX_OLD_WORK, limits.MAX_OLD_DEPTH],
        "Length and": [limits.MAX_EXPRESSION_LENGTH, limits.MAX_EXPRESSION_DEPTH],
        "Length of a type": [limits.MAX_TYPE_LENGTH],
        "Steps among": [limits.MAX_USE_CHOICES],
        "Entry points": [limits.MAX_ENTRY_POINTS],
        "Operations on": [limits.MAX_TENSOR_OPERATIONS],
        "A computed whole": [limits.MAX_INTEGER_BITS],
        "A computed text": [limits.MAX_ITEMS],
        "Operations to": [limits.MAX_WORK],
    }
    assert_limits("spec.md", expected)


def test_the_limits_of_importing_are_those_of_the_code():
    megabytes = limits.MAX_CONFIG_BYTES / 2**20
    expected = {
        "A config": [megabytes, limits.MAX_CONFIG_VALUES, limits.MAX_CONFIG_DEPTH],
        "Calls of layers": [limits.MAX_LAYER_CALLS],
        "Results of": [limits.MAX_LAYER_RESULTS],
        "Weights": [limits.MAX_WEIGHT_EXPANSION, limits.WEIGHT_ALLOWANCE_BYTES / 2**20],
        "A folded": [limits.MAX_FOLDED_LAYERS, limits.MAX_FOLDED_BLOCKS],
    }
    assert_limits("importing.md", expected)


def test_the_other_limits_are_those_of_the_code():
    assert_limits("sweeping.md", {"Combinations": [limits.MAX_CANDIDATES]})
    page = (ROOT / "docs/microcontrollers.md").read_text("utf-8")
    assert f"at most {limits.MAX_MICRO_OPERATORS:,} operators" in page


def test_every_limit_is_held_to_the_docs():
    checked = set(re.findall(r"limits\.([A-Z_]+)", Path(__file__).read_text("utf-8")))
    assert checked == set(filter(str.isupper, vars(limits)))


def assert_limits(name, expected):
    """`expected` has each row's numbers, by its first words."""
    for row, (start, held) in zip(rows(name, "Limits"), expected.items(), strict=True):
        assert row[0].startswith(start)
        assert numbers(" ".join(row)) == held, row


def test_every_generated_file_and_helper_is_documented():
    assert first_column("generated.md", "Files") == {path.stem for path in TEMPLATES}
    support = "".join(path.read_text() for path in ROOT.glob("templates/*.py"))
    public = re.findall(r"^(?:def|class) ([^_]\w+)", support, re.MULTILINE)
    behind_weights = {"CopyReport", "named_layers", "named_weights"}
    assert first_column("generated.md", "Support code") == {
        name for name in public if name not in behind_weights and "copy_" not in name
    }


def test_every_block_and_filter_of_the_templates_is_documented():
    table = rows("templates.md", "Blocks")
    assert {quoted(name)[0]: quoted(names) for name, names in table} == {
        path.name: re.findall(r"{% block (\w+)", path.read_text()) for path in TEMPLATES
    }
    assert first_column("templates.md", "Filters") == set(FILTERS)


def test_the_template_context_is_documented(tmp_path):
    plan = Plan(compiled(SPECS / "cnn.yaml", tmp_path))
    package = context.Package(plan, ["sequential"])
    views = {
        "package": package,
        "Chain": package.chain,
        "Closure": functional.Closure,
        "Class": subclass.Class,
        "PatchedLayer": patched_layers.PatchedLayer,
        "Stored": subclass.Stored,
        "Adder": sequential.Adder,
        "Definition": signatures.Definition,
        "Declaration": signatures.Declaration,
        "ParameterClass": context.ParameterClass,
    }
    for name, view in views.items():
        # Methods, and the plan, are the writers' own.
        offered = {
            attribute
            for attribute in dir(view)
            if attribute[0] != "_" and not callable(getattr(view, attribute))
        } - {"plan"}
        assert first_column("templates.md", f"`{name}`") == offered, name
