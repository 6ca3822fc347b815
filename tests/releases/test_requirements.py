"""A Keras that lacks something is refused by name, and no other Keras is."""

import os
import subprocess
import sys
from pathlib import Path

import keras
import pytest

from codegen import api
from codegen.catalog import history, lookup
from codegen.catalog.releases import OLDEST, release_of, shown
from codegen.program.requirements import requirements
from tests.releases.installed import RELEASE
from tests.render.linters import assert_formatted, assert_lints
from tests.support import ROOT, compiled, generated, written

# Where the Makefile installs other releases.
RELEASES = Path(sys.prefix, "keras")
TOO_OLD = RELEASES / "3.9.2"

HEAD = "inputs: {x: [4, 4]}\n"
DENSE = "layers: [{Dense: 4}]\n"
GROUPED = (
    "GroupedQueryAttention: {head_dim: 2, num_query_heads: 2, num_key_value_heads: 1},"
    " from: [x, x]"
)
# Each spec's last line has what is new.
NEW = {
    "the layer `AdaptiveMaxPooling1D`": ("3.13", "layers: [{AdaptiveMaxPooling1D: 2}]"),
    "the layer `TernaryDense`": (
        "3.16",
        "layers: [{if: 1 > 0, then: [{TimeDistributed: {layer: {TernaryDense: 2}}}]}]",
    ),
    "the argument `use_gate` of `MultiHeadAttention`": (
        "3.14",
        "layers: [{MultiHeadAttention: {num_heads: 1, key_dim: 2, use_gate: true},"
        " from: [x, x]}]",
    ),
    "`ops.cbrt`": ("3.11", "layers: [{op: 1 + ops.cbrt(x)}]"),
    "`ops.numpy.hypot`": ("3.12", "layers: [{op: 'ops.numpy.hypot(x, x)'}]"),
    "the argument `upper` of `ops.cholesky`": (
        "3.12",
        "layers: [{op: 'ops.cholesky(x, True)'}]",
    ),
    "`ops.conv_transpose` without `strides`": (
        "3.11",
        "layers: [Scaled]\nblocks: {Scaled: {weights: {w: {shape: [2, 4, 4]}},"
        " layers: [{op: 'ops.conv_transpose(inputs, w)'}]}}",
    ),
    "the argument `input_axes` of `HeNormal`": (
        "3.15",
        "layers: [Scaled]\nblocks: {Scaled: {layers: [{op: _ * w}], weights: {w: {shape:"
        " [4, 4], initializer: {HeNormal: {input_axes: [0], output_axes: [1]}}}}}}",
    ),
    "the initializer `constant`": (
        "3.16",
        "layers: [Scaled]\nblocks: {Scaled: {layers: [{op: _ * w}],"
        " weights: {w: {shape: [4], initializer: constant}}}}",
    ),
    "the optimizer `ScheduleFreeAdamW`": (
        "3.14",
        DENSE + "compile: {optimizer: {ScheduleFreeAdamW: {}}, loss: mse}",
    ),
    "`ops.glu` (older releases compute it differently)": (
        "3.12",
        "layers: [{op: ops.glu(x)}, {Dense: 2}]",
    ),
    "`Attention` with a mask (older releases compute it differently)": (
        "3.12",
        "layers: [Masking, {Attention: , from: [_, _]}]",
    ),
    "the optimizer `lamb`": ("3.16", DENSE + "compile: {optimizer: lamb, loss: mse}"),
    "the optimizer `muon`": (
        "3.14",
        DENSE + "compile: {optimizer: =method, loss: mse}\nparams: {method: muon}",
    ),
}
each_new = pytest.mark.parametrize("subject", NEW)


@each_new
def test_what_is_new_is_found_at_its_place(subject, tmp_path):
    version, text = NEW[subject]
    need, *_ = requirements(compiled(HEAD + text, tmp_path))
    assert (need.release, need.subject) == (release_of(version), subject)
    assert need.place.line == len((HEAD + text).splitlines())


@each_new
def test_a_package_builds_or_names_what_keras_lacks(subject, tmp_path):
    version, text = NEW[subject]
    if release_of(version) <= RELEASE:
        with generated(HEAD + text, tmp_path) as package:
            model = package.subclass.build_model()
            assert getattr(package, "compile_model", lambda same: same)(model).built
        return
    with pytest.raises(ImportError) as caught, generated(HEAD + text, tmp_path):
        pass
    assert f"needs Keras {version} or later for {subject}" in str(caught.value)
    assert f"but {keras.__version__} is installed" in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        # Before Keras 3.16 it has only its other name.
        f"layers: [{{{GROUPED}}}]",
        f"layers: [{{{GROUPED}, trainable: false}}]",
        "layers: [{Attention: , from: [x, x]}]",
        "layers: [{GlobalAveragePooling1D: , from: {inputs: x, mask: 'x[..., 0] > 0'}}]",
        DENSE + "compile: {optimizer: Adam, loss: mse, metrics: [accuracy]}",
        DENSE + "compile: {optimizer: {Lamb: {name: lamb}}, loss: mse}",
        DENSE + "compile: {optimizer: =method, loss: mse}\n"
        "params: {method: {choices: [adam, muon], default: adam}}",
    ],
)
def test_what_every_release_has_gets_no_check(text, tmp_path):
    source = (written(HEAD + text, tmp_path) / "_support.py").read_text("utf-8")
    assert source.count("needs Keras") == 1
    with generated(HEAD + text, tmp_path) as package:
        model = package.functional.build_model()
        assert getattr(package, "compile_model", lambda same: same)(model).built


def test_the_check_names_all_that_needs_the_newest_release(tmp_path):
    steps = "[{op: ops.cbrt(x)}, {TernaryDense: 4}, {op: 'ops.lgamma(ops.cov(_))'}]"
    package = written(f"{HEAD}layers: {steps}", tmp_path)
    assert_formatted(package)
    assert_lints(package)
    check = (package / "_support.py").read_text("utf-8").rpartition("\nif ")[2]
    code = "if " + check.replace("keras.__version__", "'3.15.1'")
    with pytest.raises(ImportError) as caught:
        exec(code, {"__package__": "net", "_RELEASE": (3, 15)})
    assert str(caught.value) == (
        "net needs Keras 3.16 or later for the layer `TernaryDense`, `ops.lgamma` and"
        " `ops.cov`, but 3.15.1 is installed. Run `pip install --upgrade keras`."
    )


@pytest.mark.skipif(RELEASE >= (3, 12), reason="needs a Keras that lacks the layer")
def test_verify_locates_what_keras_lacks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = tmp_path / "tied.yaml"
    spec.write_text(
        "inputs: {x: {shape: [3], dtype: int32}}\n"
        "layers:\n  - ReversibleEmbedding: {input_dim: 5, output_dim: 2}\n"
    )
    api.generate(spec)
    [finding] = api.verify(spec, backends=keras.backend.backend()).findings
    assert finding.place[:3] == (spec, 3, 5)
    assert finding.message == (
        "the layer `ReversibleEmbedding` needs Keras 3.12 or later,"
        f" but {keras.__version__} is installed"
    )


@pytest.mark.skipif(not TOO_OLD.is_dir(), reason="`make test` installs Keras 3.9.2")
@pytest.mark.skipif(RELEASE == OLDEST, reason="the run on the newest release has it")
@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", "import net"],
        ["-m", "codegen", "verify", "net.yaml", "-o", "."],
        ["-c", "from codegen import api; api.assert_equivalent(None, None)"],
    ],
    ids=["package", "verify", "assert_equivalent"],
)
def test_a_keras_that_is_too_old_is_refused(arguments, tmp_path):
    written(HEAD + DENSE, tmp_path)
    path = os.pathsep.join([str(TOO_OLD), *sys.path])
    run = subprocess.run(
        [sys.executable, *arguments],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert run.returncode != 0
    words = f"needs Keras {shown(OLDEST)} or later, but 3.9.2 is installed"
    assert words in run.stdout + run.stderr


def test_the_pins_are_the_oldest_release():
    pins = (ROOT / "pyproject.toml").read_text("utf-8")
    assert pins.count('"keras>=') == pins.count(f'"keras>={shown(OLDEST)}"') > 0


def test_the_catalog_knows_all_that_this_release_lacks():
    lacking = set(history.lacking())
    newer = {
        (feature, key)
        for feature, added in lookup.additions().items()
        for key, version in added.items()
        if release_of(version) > RELEASE
    }
    assert lacking <= newer, "run `make catalog`"
    # What is lacking as a whole has no arguments to ask about.
    owners = {
        ("names", key.rpartition(".")[0] if feature == "arguments" else key)
        for feature, key in newer - lacking
    }
    assert owners <= lacking, "run `make catalog`"
