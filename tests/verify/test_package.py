"""One package, in this process: no false alarm, no empty pass, and no missed damage."""

from pathlib import Path

import pytest

from codegen.program.compiler import compile_spec
from codegen.program.interpret.walk import walk
from codegen.verify.package import verify_package
from codegen.verify.spec_facts import spec_facts
from tests.verify.mutations import HARMFUL, Mutation

AWKWARD = sorted((Path(__file__).parent / "specs").iterdir())
MUTATIONS = {mutation.kind: mutation for mutation in HARMFUL}
SMALL = """\
params: {num_classes: {type: int | None, default: 3}}
inputs: {image: [4, 4, 2]}
blocks:
  Unit:
    layers:
      - Conv2D: {filters: 2, kernel_size: 1, activation: relu, kernel_regularizer: {L2: 0.01}}
      - BatchNormalization
      - op: inputs + _
layers:
  - Conv2D: {filters: 2, kernel_size: 1}
  - Unit
  - Flatten
  - Dropout: 0.2
  - Dense: =num_classes
"""


def said(outcome):
    return "\n".join(
        text for one in outcome.findings for text in (one.message, *one.notes)
    )


def verify_fully(folder, params=None, name=None):
    """Run every check, with what the spec of that name says of the model."""
    spec = Path("specs", f"{name or folder.name}.yaml")
    program = compile_spec(spec, modules=["tests"]).program
    facts = spec_facts(program, walk(program, params or {}))
    return verify_package(folder, params, level="thorough", facts=facts)


@pytest.mark.parametrize("spec", AWKWARD, ids=lambda spec: spec.stem)
def test_no_false_alarm(project, spec):
    outcome = verify_fully(project(spec.stem, spec.read_text("utf-8")))
    assert outcome.status == "equivalent" and not outcome.findings, said(outcome)


@pytest.mark.parametrize(
    ("kind", "layer", "words"),
    [
        ("changed activation", "unit_conv2d", "from the same inputs"),
        ("changed epsilon", "unit_batch_normalization", "a difference of"),
        ("changed momentum", "unit_batch_normalization", "moving_mean` after the call"),
        ("changed initializer", "dense", "kernel_initializer={'HeNormal'"),
        ("changed dropout rate", "dropout", "in training"),
        ("skipped dropout", "dropout", "only the first model calls it here"),
        (
            "`training` true by default",
            "unit_batch_normalization",
            "without `training`",
        ),
        (
            "`training` dropped from the model's call",
            "unit_batch_normalization",
            "does not call it with `training=True`",
        ),
        ("lost regulariser", "unit_conv2d", "add different losses"),
        ("lost skip connection", "flatten", "since its inputs differ"),
        ("stopped gradient", "unit_batch_normalization", "the gradient of"),
        ("field missing from `get_config`", None, "fails to load from its .keras file"),
        ("dtype policy not passed down", "conv2d", "loses the dtype policy"),
        ("weights loaded by position", None, ".weights.h5 file of"),
        ("`copy_weights` skips a weight", "dense", "after `copy_weights`"),
        ("`named_weights` misses the biases", None, "must name each weight"),
        ("input not cast", None, "on inputs of uint8"),
        ("NumPy in `call`, which cannot be traced", None, "fails when traced"),
        ("another shape in every style", "flatten", "another shape than `summary`"),
        ("inputs in a list taken for a batch", None, "on inputs in a list"),
        ("inputs by name refused", None, "fails on inputs in a dict by name"),
        ("`load_weights` ignores a .keras file", "conv2d", "of the .keras file of"),
        (
            "`keras.saving.load_weights` goes by position",
            None,
            "`keras.saving.load_weights` of",
        ),
        ("`copy_weights` ignores a file", "conv2d", "after `copy_weights` of the"),
    ],
)
def test_damage_is_found_and_located(project, tmp_path, kind, layer, words):
    mutant = MUTATIONS[kind].write(project("small", SMALL), tmp_path / "mutant")
    outcome = verify_fully(mutant, {"num_classes": 4}, name="small")
    assert (outcome.status, outcome.layer) == ("failed", layer), said(outcome)
    assert words in said(outcome)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("Dense: {units: 1, activation: softmax}", "output is constant"),
        ("op: ops.sqrt(-1 - _ * _)", "output is NaN or infinite"),
    ],
)
def test_an_empty_comparison_is_no_pass(project, step, reason):
    folder = project("empty", f"inputs: {{x: [3]}}\nlayers:\n  - {step}")
    outcome = verify_package(folder, level="light")
    assert outcome.status == "inconclusive"
    assert reason in said(outcome)


@pytest.mark.parametrize("length", ["null", "6"])
def test_padding_that_leaks_is_a_warning(project, length):
    spec = f"""\
inputs:
  tokens: {{shape: [{length}], dtype: int32}}
layers:
  - Embedding: {{input_dim: 9, output_dim: 4, mask_zero: true}}
  - Conv1D: {{filters: 2, kernel_size: 1}}
  - GlobalAveragePooling1D
"""
    outcome = verify_package(project("leaky", spec), level="light")
    assert outcome.status == "equivalent", said(outcome)
    assert said(outcome).startswith("padding changes output by ")


def test_a_shared_layers_statistics_may_depend_on_the_order(project, tmp_path):
    spec = (AWKWARD[0].parent / "shared_out_of_order.yaml").read_text("utf-8")
    spec = spec.replace("{Dropout: 0.5}", "BatchNormalization")
    outcome = verify_package(folder := project("shared", spec))
    assert outcome.status == "equivalent", said(outcome)
    assert "`noisy_batch_normalization` in different orders" in said(outcome)

    mutant = MUTATIONS["changed momentum"].write(folder, tmp_path / "mutant")
    assert "moving_mean` after the step" in said(verify_package(mutant))


def test_the_code_on_disk_is_run_and_left_alone(project):
    folder = project("small", SMALL).rename("keras")
    files = sorted(folder.iterdir())
    assert verify_package(folder, level="light").params == 119
    source = folder / "subclass.py"
    source.write_text(source.read_text("utf-8").replace("0.2", "0.3"), "utf-8")
    assert verify_package(folder, level="light").layer == "dropout"
    assert sorted(folder.iterdir()) == files


def test_a_fault_that_every_style_shares_is_no_skip(project):
    folder = project("custom_layer")
    source = folder / "custom_layers.py"
    text = source.read_text("utf-8").replace("def call(", "def misspelt(")
    source.write_text(text, "utf-8")
    outcome = verify_package(folder)
    assert outcome.status == "inconclusive"
    assert said(outcome).startswith("every style fails to build")


def test_the_specs_own_losses_are_compared(project):
    folder = project("listed", (AWKWARD[0].parent / "listed.yaml").read_text("utf-8"))
    source = folder / "training.py"
    loss = '("mae" if hasattr(model, "conform") else "mse")'
    source.write_text(source.read_text("utf-8").replace('"mse"', loss), "utf-8")
    assert "differ after `compile_model`" in said(verify_package(folder))


@pytest.mark.parametrize(
    ("files", "error", "words"),
    [
        ("subclass.py", "ValueError('other')", "with different errors"),
        ("functional.py subclass.py", "KeyError('h')", "not with a `ValueError`"),
    ],
)
def test_an_edge_is_refused_alike_in_every_style(project, files, error, words):
    steps = "[{repeat: =n, do: [{Dense: 3, as: h}]}, {op: x + h}]"
    folder = project(
        "rounds", f"{{params: {{n: 2}}, inputs: {{x: [3]}}, layers: {steps}}}"
    )
    assert verify_package(folder, {"n": 0}, level="edge").status == "equivalent"
    Mutation("", "raise ValueError.*", f"raise {error}", files).write(folder)
    outcome = verify_package(folder, {"n": 0}, level="edge")
    assert outcome.status == "failed"
    assert words in said(outcome)


def test_keras_may_refuse_an_edge_in_its_own_way(project):
    steps = "[{Normalization: {mean: =means, variance: =means}}]"
    spec = f"{{params: {{means: [1.0, 2.0]}}, inputs: {{x: [2]}}, layers: {steps}}}"
    outcome = verify_package(project("means", spec), {"means": []}, level="edge")
    assert (outcome.status, outcome.params) == ("equivalent", None)
