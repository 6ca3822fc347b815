"""A model that cannot `fit` fails, and one that can is not refused for its targets."""

import keras
import pytest
from keras import ops

from codegen import api
from codegen.catalog import lookup
from codegen.verify.probes.targets import find_targets
from tests.verify.test_package import said, verify_fully

SOFTMAX = "{Dense: {units: 3, activation: softmax}}"


def boxes_loss(y_true, y_pred):
    """Takes targets of a shape that no output has."""
    return ops.sum(ops.reshape(y_true, (-1, 7, 5)), axis=(1, 2)) + y_pred[:, 0]


class BoxesLoss(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return boxes_loss(y_true, y_pred)


@pytest.fixture
def verified(project, tmp_path):
    settings = '[tool.keras-codegen]\nmodules = ["tests"]\n'
    (tmp_path / "pyproject.toml").write_text(settings, "utf-8")

    def verify(layers, compile="", shape="[4]", outputs=""):
        lines = [f"inputs: {{x: {shape}}}", f"layers: [{layers}]"]
        lines += [f"outputs: [{outputs}]"] * bool(outputs)
        lines += ["compile:", *(f"  {line}" for line in compile.split("; "))] * bool(
            compile
        )
        return verify_fully(project("net", "\n".join(lines)))

    return verify


@pytest.mark.parametrize(
    ("model", "line", "words"),
    [
        (
            (SOFTMAX, "loss: sparse_categorical_crossentropy; metrics: [AUC]"),
            5,
            "at the metric `AUC`",
        ),
        (
            (
                SOFTMAX,
                "loss: categorical_crossentropy; metrics: [{F1Score: {average: macro}}]",
                "[5, 4]",
            ),
            5,
            "FBetaScore expects 2D inputs",
        ),
        # With as many rows as classes, one-hot targets would broadcast.
        (
            (
                SOFTMAX,
                "loss: categorical_crossentropy; metrics: [sparse_categorical_accuracy]",
            ),
            5,
            "at the metric `sparse_categorical_accuracy`",
        ),
        ((SOFTMAX, "loss: ctc"), 4, "at the loss `ctc`"),
        ((SOFTMAX, "optimizer: adam"), 4, "No loss to compute"),
        ((SOFTMAX + ", {op: ops.stop_gradient(_)}", "loss: mse"), 4, "No gradients"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_compile_that_cannot_fit_fails(verified, model, line, words):
    outcome = verified(*model)
    assert (outcome.status, outcome.findings[0].place.line) == ("failed", line), said(
        outcome
    )
    assert words in said(outcome)


def test_a_layer_name_that_cannot_be_traced_fails_at_that_layer(verified):
    outcome = verified(
        "{Dense: 2}, {Dense: 2, name: my layer}, {op: 'ops.argmax(_, -1)'}"
    )
    assert (outcome.status, outcome.layer) == ("failed", "my layer")
    assert "is not a valid" in said(outcome)


HEADS = "abcde"


@pytest.mark.parametrize(
    "model",
    [
        ("{op: ops.tanh(_)}", "loss: mse"),
        ("{Dense: 9}, {op: 'ops.argmax(_, -1)'}",),
        ("{Dense: 5}", "loss: ctc", "[6, 4]"),
        (
            "{Dense: 9, as: scores}, {op: 'ops.argmax(_, -1)', as: label}",
            "loss: {scores: mse}; metrics: {label: [Accuracy]}",
            "[4]",
            "scores, label",
        ),
        (
            ", ".join(f"{{Dense: 3, from: x, as: {label}}}" for label in HEADS),
            "loss: {SparseCategoricalCrossentropy: {from_logits: true}}; metrics: [accuracy]",
            "[4]",
            ", ".join(HEADS),
        ),
    ],
    ids=["no weights", "integers", "ctc", "a metric on integers", "five sparse heads"],
)
def test_a_model_that_can_fit_is_not_refused(verified, model):
    outcome = verified(*model)
    assert (outcome.status, said(outcome)) == ("equivalent", "")


def test_a_loss_whose_targets_cannot_be_guessed_is_a_warning(verified):
    outcome = verified("{Dense: 3}", f"loss: {{{__name__}.BoxesLoss: {{}}}}")
    assert outcome.status == "equivalent"
    assert "`BoxesLoss` takes none of the made-up targets" in said(outcome)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (("{Dense: 3}, {op: _ + ops.sqrt(_ - _)}",), "the gradients are NaN"),
        (
            ("{Dense: 3, as: a}, {op: ops.sqrt(-1 - x * x), as: b}", "", "[4]", "a, b"),
            "output['b'] is NaN or infinite, so it was not compared",
        ),
    ],
    ids=["gradients", "one output"],
)
def test_what_is_nan_is_not_compared(verified, model, words):
    outcome = verified(*model)
    assert outcome.status == "inconclusive"
    assert words in said(outcome)


def refusals(shape, **arguments):
    model = keras.Sequential([keras.Input(shape), keras.layers.Identity()])
    model.compile(**arguments)
    outputs = keras.random.uniform((5, *shape), 0.01, 0.99, seed=0)
    return [one.name for one in find_targets(model, outputs)[1]]


def stock(family):
    """Return the names of Keras' classes that can be made without arguments."""
    return [
        one.name
        for one in lookup.signatures(family)
        if one.name[0].isupper()
        and one.name.lower() != family
        and not any(argument.required for argument in one.arguments.values())
    ]


@pytest.mark.parametrize("name", stock("loss"))
def test_every_loss_of_keras_gets_targets(name):
    shape = (6, 3) if name == "CTC" else (3,)
    assert refusals(shape, loss=getattr(keras.losses, name)()) == []


@pytest.mark.parametrize("name", stock("metric"))
def test_every_metric_of_keras_gets_targets(name):
    assert refusals((7,), metrics=[getattr(keras.metrics, name)()]) == []


def test_a_loss_that_fails_at_another_value_of_a_parameter_fails(project):
    spec = f"""
params: {{sparse: false}}
inputs: {{x: [3]}}
layers: [{SOFTMAX}]
compile:
  loss: ="sparse_categorical_crossentropy" if sparse else "categorical_crossentropy"
  metrics: [AUC]
"""
    project("net", spec)
    report = api.verify("specs")
    assert not report.ok
    assert "with sparse=true" in report.all_findings[0].message
