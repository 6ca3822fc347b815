"""What `diff` finds between two specs."""

import json

import pytest
from markdown_it import MarkdownIt

SPEC = """\
description: A net.
types:
  Stage: {units: int, rate: 0.5}
functions:
  twice: {params: {n: int}, value: 2 * n}
params:
  stage: {type: Stage, default: {units: 4}}
  scale: 2.0
  extra: false
inputs: {a: [4], b: [4]}
blocks:
  Unused:
    layers: [{Dense: 91}]
  Penalty:
    params: {weight: 0.1}
    layers:
      - loss: weight * ops.mean(inputs)
      - op: inputs * 3
layers:
  - Dense: {units: =stage.units, activation: relu}
    from: a
    as: left
  - Dense: =twice(2)
    from: b
    as: right
  - op: left - right * scale
  - Dropout: =stage.rate
    from: {inputs: _, training: false}
  - if: extra
    then:
      - Dense: 7
  - Penalty
  - ReLU
  - Softmax:
    as: y
  - Identity:
    as: z
outputs: [y, z]
compile: {optimizer: adam, loss: mse}
budget: {params: 100}
"""

# None of these changes a weight.
CHANGES = {
    "op": ("left - right", "left + right"),
    "operands": ("left - right * scale", "right - left * scale"),
    "wiring": ("from: a", "from: X", "from: b", "from: a", "from: X", "from: b"),
    "labels swapped": (
        "as: left",
        "as: X",
        "as: right",
        "as: left",
        "as: X",
        "as: right",
    ),
    "activation": ("activation: relu", "activation: tanh"),
    "pinned mode": ("training: false", "training: true"),
    "added loss": ("weight * ops.mean", "weight * ops.sum"),
    "block default": ("weight: 0.1", "weight: 0.2"),
    "block argument": ("- Penalty", "- Penalty: 0.3"),
    "parameter": ("scale: 2.0", "scale: 3.0"),
    "bound": ("scale: 2.0", "scale: {default: 2.0, ge: 0}"),
    "record": ("rate: 0.5", "rate: 0.25"),
    "function": ("2 * n", "n * n"),
    "branch not taken": ("Dense: 7", "Dense: 8"),
    "order": ("  - Penalty\n  - ReLU\n", "  - ReLU\n  - Penalty\n"),
    "nesting": ("  - Penalty\n", "      - Penalty\n"),
    "frozen": ("    as: left\n", "    as: left\n    trainable: false\n"),
    "input order": ("{a: [4], b: [4]}", "{b: [4], a: [4]}"),
    "input dtype": ("a: [4]", "a: {shape: [4], dtype: float16}"),
    "output order": ("[y, z]", "[z, y]"),
    "structure": ("outputs:", "structure: list\noutputs:"),
    "loss": ("loss: mse", "loss: mae"),
    "optimizer": ("adam", "sgd"),
    "budget": ("params: 100", "params: 99"),
    "entry point": (
        "compile:",
        "entry_points: {first_half: {outputs: [left]}}\ncompile:",
    ),
    "assert": ("  - ReLU\n", "  - ReLU\n  - assert: scale > 1\n"),
}
NO_CHANGES = {
    "comment": ("layers:\n  - Dense", "layers:\n\n  # First.\n  - Dense"),
    "description": ("A net.", "Another."),
    "styles": ("inputs: {a", "styles: [functional]\ninputs: {a"),
    "unused block": ("91", "92"),
    "inner label": ("left", "first"),
    "long form": ("Dense: 7", "Dense: {units: 7}"),
    "default written out": ("activation: relu", "activation: relu, use_bias: true"),
    "argument order": (
        "units: =stage.units, activation: relu",
        "activation: relu, units: =stage.units",
    ),
    "default name written out": (
        "    as: right\n",
        "    as: right\n    name: dense_1\n",
    ),
    "spacing": ("left - right * scale", "left-(right*scale)"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_without_weights_is_found_and_explained(compared, name):
    [model] = compared(SPEC, *CHANGES[name]).models
    assert model.weights.loads is True
    assert 1 <= len(model.edits) <= 2
    assert all(edit.place.line for edit in model.edits)


@pytest.mark.parametrize("name", NO_CHANGES)
def test_an_edit_that_changes_no_model_takes_one_line(compared, name):
    assert str(compared(SPEC, *NO_CHANGES[name])) == "No model changed."


CHAIN = """\
inputs: {x: [8]}
layers:
  - Dense: 8
  - Dropout: 0.1
  - Dense: {units: 8, activation: relu}
  - Dense: 2
"""


def warnings(result):
    return [(each.place.line, each.help.split("`")[1]) for each in result.findings]


def test_an_inserted_step_shifts_names_and_the_advice_restores_them(compared):
    inserted = (
        "  - Dropout: 0.1\n",
        "  - Dropout: 0.1\n  - Dense: {units: 8, use_bias: false}\n",
    )
    result = compared(CHAIN, *inserted)
    assert warnings(result) == [(6, "name: dense_1"), (7, "name: dense_2")]
    assert (
        "`dense_1` has passed from this step to the one on line 5"
        in result.findings[0].message
    )
    [model] = result.models
    assert [(c.kind, c.name, c.place.line) for c in model.layers] == [
        ("added", "dense_1", 5),
        ("changed", "dense_2", 6),
        ("changed", "dense_3", 7),
    ]
    named = "relu}", "relu, name: dense_1}", "Dense: 2", "{Dense: 2, name: dense_2}"
    result = compared(CHAIN, *inserted, *named)
    assert not result.findings
    assert result.models[0].weights[1:] == (["dense_3/kernel"], [], [])


def test_swapped_steps_load_into_each_other(compared):
    first, second = "Dense: 8\n", "Dense: {units: 8, activation: relu}\n"
    result = compared(CHAIN, first, "X", second, first, "X", second)
    assert sorted(warnings(result)) == [(3, "name: dense_1"), (5, "name: dense")]
    assert "they load, but into other steps" in str(result)


def test_a_shift_in_a_branch_that_does_not_run_leaves_checkpoints_alone(compared):
    result = compared(SPEC, "- Dense: 7", "- Dense: 5\n      - Dense: 7")
    assert warnings(result) and "Checkpoints: they load.\n" in str(result)


def test_a_removed_step_hands_its_name_on(compared):
    assert warnings(compared(CHAIN, "  - Dense: 8\n", "")) == [
        (4, "name: dense_1"),
        (5, "name: dense_2"),
    ]


def test_a_new_step_inherits_the_name_of_a_removed_one(compared):
    spec = "inputs: {x: [8]}\nlayers:\n  - Dense: 8\n  - ReLU\n  - Softmax\n"
    edit = (
        "  - Dense: 8\n",
        "",
        "Softmax",
        "Softmax\n  - Dense: {units: 8, use_bias: false}",
    )
    assert warnings(compared(spec, *edit)) == [(5, "name: new_dense")]


def test_a_renamed_step_is_told_whose_weights_it_would_get(compared):
    spec = "inputs: {x: [8]}\nlayers:\n  - Dense: {units: 8, use_bias: false}\n  - Dense: 8\n"
    [warning] = compared(spec, "  - Dense: {units: 8, use_bias: false}\n", "").findings
    assert "would get those of the former `dense`" in warning.notes[0]


RELU = "  - Dense: {units: 8, activation: relu}\n"


def test_an_unchanged_step_between_a_removed_and_an_added_one(compared):
    gelu = "  - Dense: {units: 8, activation: gelu}\n"
    spec = f"inputs: {{x: [8]}}\nlayers:\n{RELU}{gelu}"
    result = compared(spec, RELU + gelu, f"{gelu}  - Dense: 8\n")
    assert warnings(result) == [(3, "name: dense_1")]
    assert "they load, but into other steps" in str(result)


LOOP = "  - repeat: 2\n    do: [{Dense: 8}]\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        # Round 1 of the loop is `dense_1`, as the second step is.
        (f"  - Dense: 8\n{RELU}", LOOP, [(4, "name: new_dense")]),
        (LOOP, f"  - Dense: 8\n{RELU}", [(4, "name: new_dense_1")]),
        ("  - Dense: 8\n" * 2, LOOP, []),
        # No name keeps the weights of a step that enters a loop.
        (f"  - Dense: 8\n{RELU}", LOOP + RELU, [(5, "name: dense_1")]),
    ],
)
def test_the_rounds_of_a_loop_are_part_of_the_names(compared, old, new, expected):
    assert (
        warnings(compared(f"inputs: {{x: [8]}}\nlayers:\n{old}", old, new)) == expected
    )


def test_distant_edits_of_a_long_spec_stay_apart(compared):
    steps = "".join(f"  - Dense: {1 + n % 7}\n  - ReLU\n" for n in range(300))
    spec = f"inputs: {{x: [8]}}\nlayers:\n  - Dropout: 0.1\n{steps}  - Dense: 99\n"
    edit = "Dropout: 0.1", "Dropout: 0.2\n  - Dense: 50", "Dense: 99", "Dense: 98"
    [model] = compared(spec, *edit).models
    assert [each.kind for each in model.edits] == ["changed", "added", "changed"]


def test_the_copy_that_protects_a_mask_is_not_taken_for_its_step(compared):
    spec = """\
        inputs: {ids: {shape: [5], dtype: int32}}
        layers:
          - {Embedding: {input_dim: 9, output_dim: 4, mask_zero: true}, as: x}
          - MultiHeadAttention: {num_heads: 1, key_dim: 4}
            from: {query: x, value: x}
          - {Add: {}, from: [x, _], mask: keep}
    """
    [model] = compared(spec, ", mask: keep", "").models
    assert [(change.kind, change.type) for change in model.layers] == [
        ("removed", "Rescaling"),
    ]
    earlier = (
        "  - {MultiHeadAttention: {num_heads: 2, key_dim: 2}, from: [x, x], as: x}"
    )
    result = compared(spec, "as: x}\n", f"as: x}}\n{earlier}\n")
    assert warnings(result) == [(5, "name: multi_head_attention")]


def test_a_pinned_mode_is_a_change_of_its_layer(compared):
    [change] = compared(SPEC, *CHANGES["pinned mode"]).models[0].layers
    assert change.differences == (("training", "false", "true"),)


@pytest.mark.parametrize(
    "edit",
    [
        ("Dense: 2", "Dense: 8", "Dense: 8\n  - Drop", "Dense: 16\n  - Drop"),
        ("Dense: 2\n", "Dense: 2\n  - Dense: 2\n"),
        ("  - Dense: 8\n", "  - Dropout: 0.5\n  - Dense: 8\n"),
        ("Dense: 2", "{Dense: 2, name: head}"),
    ],
)
def test_no_warning_where_names_stay_with_their_weights(compared, edit):
    assert not compared(CHAIN, *edit).findings


def test_layers_ends_and_totals(project, compared):
    edit = "x: [8]", "x: [6]", "Dense: 2", "Dense: 3", "  - Dropout: 0.1\n", ""
    compared(f"{CHAIN}budget: {{params: 150}}\n", *edit)
    result = project.cli("diff", "old.yaml", "new.yaml", "--format", "json")
    [model] = json.loads(result.stdout)["models"]
    assert [(c["kind"], c["name"], c["file"], c["line"]) for c in model["layers"]] == [
        ("removed", "dropout", "old.yaml", 4),
        ("changed", "dense", "new.yaml", 3),
        ("changed", "dense_2", "new.yaml", 5),
    ]
    assert model["layers"][2]["differences"]["units"] == {"old": "2", "new": "3"}
    assert model["inputs"] == {
        "x": {"old": "(None, 8) float32", "new": "(None, 6) float32"}
    }
    assert model["outputs"]["output"]["new"] == "(None, 3) float32"
    sides = model["before"], model["after"]
    assert [(s["total_params"], s["macs"], s["fits"]) for s in sides] == [
        (162, 144, False),
        (155, 136, False),
    ]
    assert model["weights"]["fresh"] == [
        "dense/kernel",
        "dense_2/kernel",
        "dense_2/bias",
    ]


def test_other_parameters_show_the_layers_of_their_branch(project, compared):
    assert not compared(SPEC, "Dense: 7", "Dense: 8").models[0].layers
    result = project.cli("diff", "old.yaml", "new.yaml", "--set", "extra=true")
    assert "units 7 -> 8" in result.stdout


def test_errors_are_never_taken_for_no_change(project):
    project.write("old.yaml", CHAIN)
    project.write("new.yaml", CHAIN.replace("Dropout", "Dropot"))
    for format in ("text", "markdown"):
        result = project.cli(
            "diff", "old.yaml", "new.yaml", "--format", format, status=1
        )
        assert result.stdout.startswith("Specs with errors were not compared.")
        assert "new.yaml:4" in result.stderr
    project.write("library.yaml", "blocks: {A: {layers: [ReLU]}}")
    assert "library" in project.cli("diff", "old.yaml", "library.yaml", status=1).stderr
    project.cli("diff", "old.yaml", status=2)
    project.cli("diff", "old.yaml", "missing.yaml", status=2)


def test_users_text_stays_text_in_markdown(project):
    text = "```` <img src=x> @team [a](b) | \\n# h \\e[31m"
    spec = f'params: {{note: "TEXT"}}\n{CHAIN}'
    project.write("old.yaml", spec)
    project.write(name := "`*a*` <b>.yaml", spec.replace("TEXT", text))
    output = project.cli("diff", "old.yaml", name, "--format", "markdown").stdout
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(output)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    assert name in [child.content for child in inline if child.type == "code_inline"]
    assert not any("team" in child.content for child in inline)
    assert any("@team" in token.content for token in tokens if token.type == "fence")
    assert "\x1b" not in output


def test_markdown_fits_a_comment(project):
    for side, units in ("old", 1), ("new", 2):
        layers = f"  - Dense: {{units: {units}, name: a{'x' * 150}NUMBER}}\n"
        text = "".join(layers.replace("NUMBER", str(n)) for n in range(70))
        for number in range(6):
            project.write(
                f"{side}/m{number}.yaml", f"inputs: {{x: [1]}}\nlayers:\n{text}"
            )
    output = project.cli("diff", "old", "new", "--format", "markdown").stdout
    assert output.startswith("6 models changed.") and "left out, for length" in output
    assert len(output) < 65_536


def test_a_budget_with_a_target_shows_flash_and_ram(compared):
    spec = f"{CHAIN}budget: {{target: litert-micro, flash_bytes: 8KiB}}"
    result = compared(spec, "Dense: 2", "Dense: 900")
    [model] = result.models
    assert (
        model.before.figures["flash_bytes"] < 8192 < model.after.figures["flash_bytes"]
    )
    assert "the model does not fit; it did before" in str(result)
    [row] = [line for line in str(result).splitlines() if "Flash bytes" in line]
    assert row.endswith(" 8,192")
