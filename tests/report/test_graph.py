import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from codegen import api
from codegen.findings import FindingsError, harmless
from tests.project.projects import REPOSITORY
from tests.report.samples import NET, ODD, ODD_NAME

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")

MERMAID = """\
flowchart TD
  n0(["left"])
  n1(["right"])
  subgraph cluster0["encoder (Encoder)"]
    n2["dense<br>Dense"]
    n3["batch_normalization<br>BatchNormalization"]
  end
  subgraph cluster1["encoder (Encoder, shared)"]
    n4["dense<br>Dense, shared"]
    n5["batch_normalization<br>BatchNormalization, shared"]
  end
  n6("ops.abs(a - #95;)")
  n7["head<br>Dense"]
  out0(["output"])
  n0 -->|"(None, 8)"| n2
  n2 -->|"(None, 16)"| n3
  n1 -->|"(None, 8)"| n4
  n4 -->|"(None, 16)"| n5
  n3 -->|"(None, 16)"| n6
  n5 -->|"(None, 16)"| n6
  n6 -->|"(None, 16)"| n7
  n7 -->|"(None, 1)"| out0
%% Checksum: 04c31639bbee602f
%% Drawn by keras-codegen.
"""


def svg_texts(svg):
    return [
        each.text.strip() for each in ElementTree.fromstring(svg).findall(".//{*}text")
    ]


def test_mermaid_is_the_default(run):
    assert run("graph", NET).output == MERMAID


@needs_dot
def test_svg_has_the_groups_and_the_shapes(run):
    assert run("graph", NET, "-o", "net.SVG", "--set", "width=5").exit_code == 0
    texts = svg_texts(Path("net.SVG").read_bytes())
    assert {"encoder (Encoder)", "encoder (Encoder, shared)", "ops.abs(a - _)"} <= {
        *texts
    }
    assert texts.count("(None, 5)") == 5


def test_the_suffix_chooses_the_format_unless_one_is_given(run):
    run("graph", NET, "-o", "net.gv")
    assert Path("net.gv").read_text().startswith('digraph "net" {')
    run("graph", NET, "-o", "net.gv", "--format", "mermaid")
    assert Path("net.gv").read_text() == MERMAID
    assert run("graph", NET, "-o", "net.png").exit_code == 2


def test_a_file_of_the_users_is_kept(run):
    result = run("graph", NET, "-o", "net.yaml")
    assert (result.exit_code, Path("net.yaml").read_text()) == (1, NET)
    assert "--force" in result.stderr
    assert run("graph", NET, "-o", "net.yaml", "--force").exit_code == 0
    assert Path("net.yaml").read_text() == MERMAID


def test_svg_without_graphviz_says_what_to_install(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = run("graph", NET, "-o", "net.svg")
    assert (result.exit_code, Path("net.svg").exists()) == (1, False)
    assert "install Graphviz" in result.stderr


def test_a_name_stays_text_in_mermaid(run):
    [label] = re.findall(r'n1\["(.*)<br>Dense"\]', run("graph", ODD).output)
    assert not re.search(r'["<>&*_`$%\\[\]]', label)
    assert re.sub(r"#(\d+);", lambda m: chr(int(m[1])), label) == harmless(ODD_NAME)


@needs_dot
def test_a_name_stays_text_in_svg(run):
    assert harmless(ODD_NAME) in svg_texts(
        run("graph", ODD, "--format", "svg").stdout_bytes
    )


FORMATS = ["mermaid", "dot", pytest.param("svg", marks=needs_dot)]


def without_checksum(diagram):
    return re.sub(r".* Checksum: .*\n", "", diagram)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "convert", [str, without_checksum, lambda text: text.replace("\n", " \r\n") + "\n"]
)
def test_an_earlier_diagram_is_replaced(run, format, convert):
    earlier = run("graph", ODD, "--format", format).stdout
    Path("net.txt").write_bytes(convert(earlier).encode())
    assert run("graph", NET, "-o", "net.txt").exit_code == 0
    assert Path("net.txt").read_text() == MERMAID


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: f"My notes\n\n{text}",
        lambda text: f"My notes\n\n{without_checksum(text)}",
        lambda text: f"{text}My notes\n",
        lambda text: f"{text}My notes\n{text}",
        lambda text: f"{text}My notes\n{text}".replace("Checksum", "Old"),
        lambda text: without_checksum(f"{text}My notes\n{text}"),
        lambda text: text.replace("head", "my head"),
        lambda text: "Drawn by keras-codegen.\n",
    ],
)
def test_a_diagram_with_text_of_the_users_is_kept(run, format, edit):
    text = edit(run("graph", NET, "--format", format).stdout)
    Path("notes.md").write_text(text)
    assert run("graph", NET, "-o", "notes.md").exit_code == 1
    assert Path("notes.md").read_text() == text


def assert_mermaid_accepts(diagram):
    edges = re.findall(r"(\w+) -->\|.+\| (\w+)", diagram)
    assert 0 < len(edges) <= 500
    assert len(diagram.encode("utf-16-le")) <= 2 * 50_000
    boxes = re.findall(r"(?m)^ +(\w+)[(\[]", diagram)
    assert {end for edge in edges for end in edge} == set(boxes)


def test_the_innermost_blocks_of_densenet169_collapse(run):
    for name in ("blocks.yaml", "densenet121.yaml"):
        shutil.copy(REPOSITORY / "specs" / name, name)
    arguments = ("graph", "extends: densenet121.yaml", "--set", "depths=[6,12,32,32]")
    diagram = run(*arguments).stdout
    assert_mermaid_accepts(diagram)
    assert diagram.count('(NormConv)"]]') == 2 * 82
    assert len(re.findall(r"subgraph .*DenseLayer", diagram)) == 82
    assert run(*arguments, "--format", "dot").stdout.count(" -> ") > 500


@pytest.mark.parametrize(("layers", "is_collapsed"), [(499, False), (500, True)])
def test_a_diagram_collapses_only_past_the_limit(run, layers, is_collapsed):
    text = f"inputs: {{x: [2]}}\nlayers: [{{repeat: {layers}, do: [ReLU]}}]"
    diagram = run("graph", text).stdout
    assert_mermaid_accepts(diagram)
    assert ("%% Collapsed" in diagram) == is_collapsed


@pytest.mark.parametrize(
    ("inputs", "layers"),
    [
        (1, [{"repeat": 3000, "do": ["ReLU"]}]),
        (1, [{"ReLU": None, "name": "x" * 60_000}]),
        (1, [{"ReLU": None, "name": "\U00020000" * 99 + str(i)} for i in range(240)]),
        (700, [{"Add": None, "from": [f"x{i}" for i in range(700)]}]),
    ],
    ids=["long", "long name", "wide characters", "many inputs"],
)
def test_a_model_without_blocks_fits_too(run, inputs, layers):
    spec = {"inputs": {f"x{i}": [2] for i in range(inputs)}, "layers": layers}
    assert_mermaid_accepts(run("graph", json.dumps(spec, ensure_ascii=False)).stdout)


def test_a_name_cannot_set_the_direction(run):
    text = "inputs: {x: [2]}\nlayers: [{ReLU: {}, name: direction LR}]"
    assert '"direction#32;LR<br>ReLU"' in run("graph", text).stdout


def test_the_api_refuses_an_unknown_format(run):
    run("graph", "inputs: {x: [2]}\nlayers: [ReLU]")
    with pytest.raises(FindingsError, match="unknown format `png`"):
        api.graph("net.yaml", format="png")
