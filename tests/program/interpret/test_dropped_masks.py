"""A dropped mask is reported at its step, and only where something would have used it."""

import pytest

START = """\
inputs:
  tokens: {shape: [LENGTH], dtype: int32}
blocks:
  Noise:
    layers:
      - if: training
        then:
          - op: inputs + random.normal(ops.shape(inputs))
  Mean:
    layers:
      - op: ops.sum(inputs * ops.cast(inputs.mask, "float32")[..., None], axis=1)
layers:
  - Embedding: {input_dim: 9, output_dim: 4, mask_zero: true}
    as: x
"""
FIRST = START.count("\n") + 1
SAME = "Conv1D: {filters: 4, kernel_size: 3, padding: same}"
ATTEND = "MultiHeadAttention: {num_heads: 1, key_dim: 2}, from: [x, x]"
POOL = "GlobalAveragePooling1D: {}"
MAX = "GlobalMaxPooling1D: {}"
FILLED = "ops.where((tokens != 0)[..., None], _, -1e9)"
FILL = f"op: '{FILLED}'"


@pytest.fixture(params=["null", "12"])
def findings(request, compile_text):
    def findings(*steps):
        lines = "".join(f"  - {{{step}}}\n" for step in steps)
        return compile_text(START.replace("LENGTH", request.param) + lines).findings

    return findings


@pytest.mark.parametrize(
    ("steps", "at", "words"),
    [
        ([SAME, "Dense: 4", "LSTM: 2"], 0, "Conv1D drops the mask that LSTM on line"),
        (["op: ops.gelu(_) * 2", POOL], 0, "this expression drops the mask"),
        (["RMSNormalization: {}", "Dense: 3"], 0, "that the loss would use"),
        ([SAME, "op: x + _", POOL], 1, "this expression drops"),
        ([SAME, f"{SAME}, mask: keep", POOL], 0, "Conv1D drops"),
        ([ATTEND, "Add: {}, from: [x, _]", POOL], 1, "Add drops"),
        (
            [
                ATTEND,
                "Dense: 4, as: h",
                "if: 1 > 2, then: [{op: x * 2, as: x}]",
                "Attention: {}, from: [h, x]",
            ],
            0,
            "deletes the mask of its input",
        ),
        (
            [
                "Embedding: {input_dim: 9, output_dim: 4}, from: tokens",
                "Concatenate: {}, from: [x, _]",
                POOL,
            ],
            1,
            "Concatenate drops",
        ),
        ([SAME, "Mean: {}"], 0, "that `.mask` on line"),
        (["Noise: {}", POOL], 8 - FIRST, "this expression drops"),
    ],
)
def test_a_needed_mask_is_reported_where_it_is_dropped(findings, steps, at, words):
    [finding] = findings(*steps)
    assert (finding.severity, finding.place.line) == ("warning", FIRST + at)
    assert words in finding.message
    assert "`mask: tokens != 0`" in finding.help


@pytest.mark.parametrize(
    "steps",
    [
        ["LSTM: {units: 2, return_sequences: true}", "LayerNormalization: {}"],
        [f"{SAME}, mask: keep", POOL],
        [SAME, "op: _ * 2, mask: tokens != 0", POOL],
        [SAME, f"{POOL}, from: {{inputs: _, mask: tokens != 0}}"],
        [SAME, FILL, MAX, "Dense: 2"],
        [f"{FILL}, mask: keep", "ReLU: {}", MAX],
        ["LSTM: {units: 2, return_sequences: true}", "Dense: 2", MAX],
        ["op: 'ops.mean(_, axis=-1)'"],
        ["op: '_ - ops.max(_, 1, True)'", "op: '_[:, 0]'"],
        ["op: 'ops.max(ops.where(_ > 0, _, -9), axis=1)'"],
        ["Mean: {}"],
        ["Conv1D: {filters: 4, kernel_size: 3}", "LSTM: 2"],
        ["MaxPooling1D: 2", "LSTM: 2"],
        ["GRU: 4", "GRU: 4, from: {sequences: x, initial_state: _}"],
        ["op: '_[:, 1:]'", POOL],
        ["op: 'ops.cast(_, \"float32\")'", POOL],
        [f"{ATTEND}, mask: keep", "op: x + _, mask: keep", POOL],
        ["Dense: 4", "Add: {}, from: [x, _]", POOL],
        ["Noise: {}, mask: keep", POOL],
        ["LSTM: 2", "RepeatVector: 12", "LSTM: 2"],
    ],
)
def test_there_is_no_warning_without_a_loss_of_a_mask(findings, steps):
    assert findings(*steps) == []


@pytest.mark.parametrize(
    ("steps", "name", "advice"),
    [
        ([MAX], "GlobalMaxPooling1D", FILLED),
        ([SAME, "ReLU: {}", MAX], "GlobalMaxPooling1D", FILLED),
        ([FILL, SAME, MAX], "GlobalMaxPooling1D", FILLED),
        ([f"{ATTEND}, mask: keep", "op: 'ops.max(_, -2)'"], "ops.max", FILLED),
        (
            ["GRU: {units: 2, return_sequences: true}", "op: 'ops.mean(_, axis=1)'"],
            "ops.mean",
            "GlobalAveragePooling1D",
        ),
    ],
)
def test_a_reduction_over_the_padding_is_reported(findings, steps, name, advice):
    [finding] = findings(*steps)
    assert (finding.severity, finding.place.line) == ("warning", FIRST + len(steps) - 1)
    assert finding.message.startswith(f"{name} ignores masks")
    assert advice in finding.help


def test_the_warning_names_the_later_steps_that_drop_the_mask_too(findings):
    [finding] = findings(SAME, "ReLU: {}", "op: _ * 2", POOL)
    assert finding.notes == (f"later steps drop it too: line {FIRST + 2}",)


@pytest.mark.parametrize("step", ["MaxPooling1D: 2", "op: '_[:, 1:]'"])
def test_a_mask_cannot_be_kept_over_another_length(findings, step):
    [finding] = findings(f"{step}, mask: keep", POOL)
    assert (finding.severity, finding.place.line) == ("error", FIRST)


@pytest.mark.parametrize(
    "steps",
    [
        ["op: x + 1, mask: x != 0", "Dense: 4", "GRU: 4"],
        ["op: x + 1, mask: x != 0", ATTEND.replace("x, x", "_, _")],
        [f"{POOL}, from: {{inputs: _, mask: x != 0}}"],
    ],
)
def test_a_layer_that_uses_a_mask_refuses_one_with_the_feature_axis(findings, steps):
    [finding] = findings(*steps)
    assert (finding.severity, finding.place.line) == ("error", FIRST)
    assert "`ops.any(x != 0, axis=-1)`" in finding.help


def test_null_is_no_way_to_drop_a_mask(findings):
    [finding] = findings("Identity: null, mask: None", POOL)
    assert finding.severity == "error"
    assert "`op: ops.copy(_)`" in finding.help
