"""A budget with a target, and `summary --target`, without Keras."""

import json
import subprocess
import sys

import pytest

from codegen import api, limits
from codegen.findings import FindingsError
from codegen.micro.arena import Buffer, place_greedily
from tests.models.packages import PATHS
from tests.report.conftest import run as run

NET = """\
params: {width: 8}
inputs: {image: [16, 16, 3]}
layers:
  - Conv2D: {filters: =width, kernel_size: 3, activation: relu}
  - Conv2D: {filters: =2 * width, kernel_size: 3}
    name: wide
  - STEP
  - GlobalAveragePooling2D
  - Dense: 2
"""


def net(step="ReLU", budget=None):
    text = NET.replace("STEP", step)
    return (
        text
        if budget is None
        else f"{text}budget: {{target: litert-micro, {budget}}}\n"
    )


def data(run, text, *options):
    return json.loads(run("summary", text, "--format", "json", *options).output)


def test_without_a_target_nothing_is_added(run):
    assert "flash_bytes" not in data(run, net())
    assert "LiteRT" not in run("summary", net()).output
    assert api.summary("net.yaml").flash_bytes is None


def test_the_figures_of_a_chain(run):
    found = data(run, net(), "--target", "litert-micro")
    assert found["operators"] == ["CONV_2D", "FULLY_CONNECTED", "MEAN"]
    live = 14 * 14 * 8 + 12 * 12 * 16
    assert found["peak"] == {
        "name": "wide",
        "file": "net.yaml",
        "line": 5,
        "tensor_bytes": live,
    }
    assert live < found["arena_bytes"] == found["min_arena_bytes"] < live + 2500
    assert (found["measured"], found["obstacles"]) == (False, [])
    summary = api.summary("net.yaml", target="litert-micro")
    assert summary.flash_bytes == found["flash_bytes"] > summary.total_params
    [row] = [line for line in str(summary).splitlines() if line.endswith("peak")]
    assert row.startswith("wide (Conv2D)")


@pytest.mark.parametrize("command", ["generate", "check", "summary"])
@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            "Activation: gelu",
            "`activation` cannot run on the target: LiteRT Micro lacks GELU",
        ),
        ("ELU", "`elu` is not all int8: its ELU stays in float"),
        ("GroupNormalization: 2", "no rule for `GroupNormalization`"),
    ],
)
def test_an_obstacle_is_an_error_at_its_step(run, command, step, message):
    result = run(command, net(step, ""))
    assert result.exit_code == 1
    [error] = [line for line in result.output.splitlines() if "error" in line]
    assert "net.yaml:7:" in error and message in error


@pytest.mark.parametrize(
    ("key", "figure"),
    [("flash_bytes", "flash_bytes"), ("arena_bytes", "min_arena_bytes")],
)
def test_a_ceiling_holds_to_the_byte(run, key, figure):
    size = data(run, net(budget=""))[figure]
    assert run("generate", net(budget=f"{key}: {size}")).exit_code == 0
    assert (
        run("summary", net(budget=f"{key}: {size}"), "--set", "width=9").exit_code == 1
    )
    result = run("generate", net(budget=f"{key}: {size - 1}"))
    assert result.exit_code == 1
    assert f"about {size:,} bytes" in result.output
    assert "`wide` on line 5" in result.output


def test_the_arena_must_be_large_enough_to_start(run):
    text = "inputs: {x: [4]}\nlayers: [{repeat: 9, do: [Dense: 4]}]\n"
    found = data(run, text, "--target", "litert-micro")
    assert found["min_arena_bytes"] > found["arena_bytes"]
    budget = f"budget: {{target: litert-micro, arena_bytes: {found['arena_bytes']}}}"
    assert run("summary", text + budget).exit_code == 1


@pytest.mark.parametrize("budget", ["params: 2000", "arena_bytes: 8KiB"])
def test_an_inherited_budget_names_the_variant(run, tmp_path, budget):
    (tmp_path / "base.yaml").write_text(net(budget=budget))
    assert not api.summary("base.yaml").findings
    result = run("generate", "extends: base.yaml\nparams: {width: 64}")
    assert "base.yaml:10:" in result.output
    assert "in the model `net` of net.yaml" in result.output


def test_a_step_in_a_loop_is_one_error(run):
    found = data(run, net("{repeat: 3, do: [Activation: gelu]}", ""))
    assert (len(found["obstacles"]), len(found["findings"])) == (3, 1)
    assert found["flash_bytes"] and found["arena_bytes"] is None


@pytest.mark.parametrize(
    "step",
    [
        "GroupNormalization: 2",
        "{Conv2D: {filters: 2, kernel_size: 1, data_format: channels_first}}",
        "{Dense: {units: 2, dtype: mixed_float16}}",
        "{Dropout: 0.1, from: {inputs: _, training: true}}",
        'op: "ops.var(_[:, None], axis=1)"',
        "op: ops.cumsum(_, axis=1)",
        "op: ops.reshape(_, (-1, 6, 6, 16))",
        "op: ops.concatenate([_, _], axis=0)",
    ],
)
def test_what_no_rule_covers_is_unknown(run, step):
    found = data(run, net(step), "--target", "litert-micro")
    assert found["flash_bytes"] is found["arena_bytes"] is found["operators"] is None
    assert (found["obstacles"][0]["kind"], found["obstacles"][0]["line"]) == (
        "unknown",
        7,
    )
    assert "--measure" in run("summary", net(step), "--target", "litert-micro").output


def test_a_budget_that_needs_measuring_says_where_to_put_it(run):
    text = net("TimeDistributed: {layer: {Dense: 2}}", "flash_bytes: 1MiB")
    assert "move the target and its limits to a variant" in run("generate", text).output


def test_only_what_runs_in_inference_counts(run):
    block = """\
blocks:
  Noisy:
    layers:
      - loss: ops.mean(ops.cumsum(inputs, axis=1))
      - if: training
        then: [{op: _ + random.normal(ops.shape(_))}]
"""
    found = data(run, net("Noisy", "") + block)
    assert found["operators"] == ["CONV_2D", "FULLY_CONNECTED", "MEAN"]


@pytest.mark.parametrize(
    ("condition", "kinds"), [("training", []), ("true", ["unknown"])]
)
def test_a_weight_that_changes_in_inference_has_no_estimate(run, condition, kinds):
    block = f"""\
blocks:
  Total:
    weights: {{total: {{shape: [], trainable: false}}}}
    layers:
      - if: {condition}
        then: [assign: {{total: total + ops.sum(inputs)}}]
      - op: inputs + total
"""
    found = data(run, net("Total") + block, "--target", "litert-micro")
    assert [each["kind"] for each in found["obstacles"]] == kinds


def test_a_free_axis_is_blamed_alone():
    [obstacle] = api.summary(PATHS["tcn"], target="litert-micro").footprint.obstacles
    assert (obstacle.step, obstacle.kind) == ("signal", "unknown")
    with pytest.raises(FindingsError, match="axis of any length"):
        api.summary(PATHS["tcn"], measure=True)


@pytest.mark.parametrize(
    ("shape", "step", "help"),
    [
        ("[9, 2]", "GRU: 4", "give it `unroll: true`"),
        ("[100000000, 2]", "GRU: {units: 4, unroll: true}", "over 3,000 operators"),
        (
            "{shape: [9], dtype: uint8}",
            "Rescaling: 0.1",
            "declare the input as float32",
        ),
    ],
)
def test_an_unknown_step_says_what_to_do(run, shape, step, help):
    text = f"inputs: {{x: {shape}}}\nlayers: [{step}]"
    assert help in run("summary", text, "--target", "litert-micro").output


def test_too_many_operators(run):
    step = f"{{repeat: {limits.MAX_MICRO_OPERATORS}, do: [Activation: tanh]}}"
    [obstacle] = data(run, net(step), "--target", "litert-micro")["obstacles"]
    assert "over 3,000 operators" in obstacle["message"]


def test_echoing_a_summary_shows_its_table():
    summary = api.summary(PATHS["resnet50"], target="litert-micro")
    assert repr(summary) == str(summary)


def test_an_unknown_target():
    with pytest.raises(FindingsError, match="unknown target `micro`"):
        api.summary(PATHS["cnn"], target="micro")


@pytest.mark.parametrize("name", PATHS)
def test_a_spec_has_figures_or_a_reason(name):
    footprint = api.summary(PATHS[name], target="litert-micro").footprint
    kinds = {obstacle.kind for obstacle in footprint.obstacles}
    assert (footprint.flash_bytes is None) == ("unknown" in kinds)
    assert (footprint.arena_bytes is None) == bool(kinds - {"float"})


def test_greedy_placement_can_leave_a_gap():
    # At most 96 bytes are live at once, but the last buffer placed finds no gap.
    buffers = [Buffer(64, 0, 0), Buffer(32, 0, 1), Buffer(32, 1, 2), Buffer(48, 2, 2)]
    assert place_greedily(buffers) == 112


def test_estimating_imports_no_keras():
    code = f"""
import sys
from codegen import api
assert api.summary({str(PATHS["small_resnet"])!r}, target="litert-micro").arena_bytes
assert not {{"keras", "tensorflow", "numpy", "tflite_micro"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("key", ["ram_bytes", "ram", "sram_bytes"])
def test_ram_is_called_the_arena(run, key):
    result = run("summary", net(budget=f"{key}: 8KiB"))
    assert f"has no key `{key}`" in result.output
    assert "did you mean `arena_bytes`?" in result.output
