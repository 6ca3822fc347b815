"""`verify --against` moves each weight to its place, or says that it cannot."""

import importlib
import json
import sys
import zipfile

import h5py
import keras
import numpy as np
import pytest
from click.testing import CliRunner

from codegen import api
from codegen.cli.main import main
from codegen.findings import FindingsError
from codegen.verify.against.compare import compare
from codegen.verify.package_loader import loaded_package
from tests.importer.checks import against, assert_matches, generated, imported_spec
from tests.importer.saved import (
    arrays,
    functional,
    given,
    layer,
    sequential,
    write_h5,
    write_json,
)
from tests.releases.installed import RELEASE

X = arrays(0, x=(2, 3, 4))["x"]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def old_gate(x):
    return np.clip(0.2 * x + 0.5, 0, 1)


def named(prefix, weights, end=":0"):
    return {f"{prefix}{name}{end}": value for name, value in weights.items()}


def moved(spec, path, x, *, is_compared=False):
    """Return the outputs of the subclass, loaded from the weights that were saved."""
    outcome = against(spec, path, file := spec.with_name("net.weights.h5"))
    expected = "equivalent" if is_compared else "inconclusive"
    assert outcome.status == expected, outcome.findings
    assert is_compared or "outputs were not compared" in outcome.findings[0].message
    with loaded_package(generated(spec)) as package:
        model = package.subclass.build_model()
        model.load_weights(file)
        return keras.ops.convert_to_numpy(model(x))


def assert_moves(folder, path, x, expected, **options):
    actual = moved(imported_spec(folder, path), path, x, **options)
    np.testing.assert_allclose(actual, expected, atol=1e-5, rtol=1e-5)


def gates(letters):
    shapes = {"W": (4, 2), "U": (2, 2), "b": (2,)}
    weights = arrays(1, **{f"{p}_{g}": shapes[p] for g in letters for p in shapes})

    def at(gate, x, h):
        return (
            x @ weights[f"W_{gate}"] + h @ weights[f"U_{gate}"] + weights[f"b_{gate}"]
        )

    return weights, at


def test_keras_1_lstm(tmp_path):
    weights, at = gates("icfo")
    h = c = np.zeros((2, 2))
    for x in X.swapaxes(0, 1):
        c = old_gate(at("f", x, h)) * c + old_gate(at("i", x, h)) * np.tanh(
            at("c", x, h)
        )
        h = old_gate(at("o", x, h)) * np.tanh(c)
    saved = layer("LSTM", "lstm_1", output_dim=2, inner_activation="hard_sigmoid")
    model = sequential([3, 4], saved, version="1.2.2")
    assert_moves(
        tmp_path, write_h5(tmp_path, model, {"lstm_1": named("lstm_1_", weights)}), X, h
    )


def test_keras_1_gru(tmp_path):
    weights, at = gates("zrh")
    h = np.zeros((2, 2))
    for x in X.swapaxes(0, 1):
        z = old_gate(at("z", x, h))
        h = z * h + (1 - z) * np.tanh(at("h", x, old_gate(at("r", x, h)) * h))
    saved = layer("GRU", "gru_1", output_dim=2, inner_activation="hard_sigmoid")
    model = sequential([3, 4], saved, version="1.2.2")
    assert_moves(
        tmp_path, write_h5(tmp_path, model, {"gru_1": named("gru_1_", weights)}), X, h
    )


@pytest.mark.skipif(RELEASE < (3, 15), reason="no channels_first convolution on a CPU")
@pytest.mark.parametrize("is_theano", [False, True])
def test_keras_1_channels_first_kernels(tmp_path, is_theano):
    weights, image = arrays(2, W=(5, 2, 3, 4), b=(5,)), X[None]
    kernel = weights["W"][..., ::-1, ::-1] if is_theano else weights["W"]
    expected = np.einsum("nchw,fchw->nf", image, kernel) + weights["b"]
    saved = layer(
        "Convolution2D", "conv", nb_filter=5, nb_row=3, nb_col=4, dim_ordering="th"
    )
    model = sequential([2, 3, 4], saved, layer("Flatten", "flatten_1"), version="1.2.2")
    stored = {"conv": named("conv_", weights, "" if is_theano else ":0")}
    assert_moves(tmp_path, write_h5(tmp_path, model, stored), image, expected)


def test_cudnn_lstm(tmp_path):
    weights = arrays(3, kernel=(4, 8), recurrent_kernel=(2, 8), bias=(16,))
    # cuDNN reads each gate's numbers, in the order that they are stored, as (units, inputs).
    kernels = [one.reshape(2, 4) for one in np.hsplit(weights["kernel"], 4)]
    loops = np.hsplit(weights["recurrent_kernel"], 4)
    biases = weights["bias"].reshape(2, 4, 2).sum(0)
    h = c = np.zeros((2, 2))
    for x in X.swapaxes(0, 1):
        i, f, g, o = (x @ kernels[n].T + h @ loops[n].T + biases[n] for n in range(4))
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
    model = sequential([3, 4], layer("CuDNNLSTM", "fast", units=2))
    assert_moves(
        tmp_path, write_h5(tmp_path, model, {"fast": named("fast/", weights)}), X, h
    )


DENSE = {n: arrays(n, kernel=(4, 4), bias=(4,)) for n in (1, 2, 3)}


def dense(number, x):
    return x @ DENSE[number]["kernel"] + DENSE[number]["bias"]


def chain(**config):
    parts = [layer("Dense", f"dense_{n}", units=4, **config) for n in (1, 2)]
    return sequential([3, 4], *parts, version="2.15.0")


def stored(*numbers):
    return {f"dense_{n}": named(f"dense_{n}/", DENSE[n]) for n in numbers}


def test_hard_sigmoid_is_compared_as_it_was(tmp_path):
    path = write_h5(
        tmp_path, chain(activation="hard_sigmoid"), stored(1, 2), keras_version="2.15.0"
    )
    expected = old_gate(dense(2, old_gate(dense(1, X))))
    assert_moves(tmp_path, path, X, expected, is_compared=True)


def test_a_keras_file_from_windows(tmp_path):
    with h5py.File(weights := tmp_path / "model.weights.h5", "w") as file:
        for number, group in enumerate(["layers\\dense", "layers\\dense_1"], 1):
            for index, value in enumerate(DENSE[number].values()):
                file[f"{group}/vars/{index}"] = value
    with zipfile.ZipFile(path := tmp_path / "model.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(chain()))
        archive.write(weights, weights.name)
    assert_moves(tmp_path, path, X, dense(2, dense(1, X)), is_compared=True)


def test_tensorflow_js_shards(tmp_path):
    weights = {k[:-2]: v for group in stored(1, 2).values() for k, v in group.items()}
    (tmp_path / "shard").write_bytes(
        b"".join(one.tobytes() for one in weights.values())
    )
    listed = [
        {"name": k, "shape": v.shape, "dtype": "float32"} for k, v in weights.items()
    ]
    manifest = [{"paths": ["shard"], "weights": listed}]
    path = write_json(tmp_path, {"modelTopology": chain(), "weightsManifest": manifest})
    assert_moves(tmp_path, path, X, dense(2, dense(1, X)), is_compared=True)
    del listed[0]["shape"]
    path = write_json(tmp_path, {"modelTopology": chain(), "weightsManifest": manifest})
    with pytest.raises(FindingsError, match="`shape` is missing"):
        against(imported_spec(tmp_path, path), path)


def test_a_config_and_a_file_of_weights_only(tmp_path):
    spec = imported_spec(tmp_path, write_json(tmp_path, chain()))
    path = write_h5(tmp_path, None, stored(1, 2), keras_version="2.2.4")
    np.testing.assert_allclose(moved(spec, path, X), dense(2, dense(1, X)), atol=1e-5)


def gated(folder):
    """Two layers of one shape read one tensor, in a file that Keras must not open."""
    model = functional(
        given("x", 3, 4),
        layer("Dense", "dense_2", "x", units=4, activation="tanh"),
        layer("Dense", "dense_1", "x", units=4, activation="sigmoid"),
        layer("Multiply", "multiply", "dense_2", "dense_1"),
        layer("Lambda", "halve", "multiply", function=["4wEAAAA=", None, None]),
        layer("Dense", "dense_3", "halve", units=4),
    )
    expected = dense(3, np.tanh(dense(2, X)) * sigmoid(dense(1, X)) / 2)
    return write_h5(folder, model, stored(1, 2, 3)), expected


SWAPPED = """\
inputs: {x: [3, 4]}
layers:
  - {Dense: {units: 4, activation: sigmoid}, as: gate}
  - {Dense: {units: 4, activation: tanh}, from: x}
  - {Multiply: null, from: [gate, _]}
  - op: _ / 2
  - Dense: 4
"""
REWRITTEN = """\
inputs: {x: [3, 4]}
layers:
  - {Dense: 4, as: gate}
  - {Dense: 4, from: x}
  - op: ops.sigmoid(gate) * ops.tanh(_) / 2
  - Dense: 4
"""


@pytest.mark.parametrize(
    "text", [SWAPPED, REWRITTEN.replace("as: gate", "as: gate, name: dense_1")]
)
def test_a_tidied_spec_is_paired_by_place_or_by_name(tmp_path, text):
    path, expected = gated(tmp_path)
    (spec := tmp_path / "net.yaml").write_text(text)
    np.testing.assert_allclose(moved(spec, path, X), expected, atol=1e-5)


def test_layers_that_could_be_either_are_not_paired(tmp_path):
    (spec := tmp_path / "net.yaml").write_text(REWRITTEN)
    with pytest.raises(FindingsError, match="no certain partner") as raised:
        against(spec, gated(tmp_path)[0], tmp_path / "net.weights.h5")
    assert raised.value.findings[0].notes[0] == "in the original: `dense_2`, `dense_1`"
    assert not (tmp_path / "net.weights.h5").exists()


def test_stale_code_gets_no_weights_that_cannot_be_checked(tmp_path):
    (spec := tmp_path / "net.yaml").write_text(SWAPPED)
    folder = generated(spec)
    spec.write_text(SWAPPED.replace("_ / 2", "_ / 3"))
    path, file = gated(tmp_path)[0], tmp_path / "net.weights.h5"
    report = api.verify_against(spec, path, output=folder.parent, save_weights=file)
    assert "not what the spec gives now" in report.all_findings[0].message
    assert not report.ok
    assert not file.exists()


def test_a_difference_names_its_layer_and_saves_nothing(tmp_path):
    path = write_h5(tmp_path, chain(), stored(1, 2), keras_version="2.15.0")
    (spec := tmp_path / "net.yaml").write_text(
        "inputs: {x: [3, 4]}\nlayers: [Dense: 4, {Dense: {units: 4, activation: elu}, name: last}]"
    )
    outcome = against(spec, path, tmp_path / "net.weights.h5")
    assert (outcome.status, outcome.layer) == ("failed", "last")
    assert not (tmp_path / "net.weights.h5").exists()


def test_a_file_without_weights_has_none_to_save(tmp_path):
    spec = imported_spec(tmp_path, path := write_json(tmp_path, chain()))
    assert_matches(spec, path)
    with pytest.raises(FindingsError, match="no weights to save"):
        against(spec, path, tmp_path / "net.weights.h5")


def test_no_module_that_a_file_names_is_imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "keras_cv.py").write_text("raise SystemExit('imported')")
    spec = imported_spec(tmp_path, write_json(tmp_path, model := chain()))
    model["config"][0]["module"] = "keras_cv"
    outcome = against(spec, write_json(tmp_path, model))
    assert outcome.status == "inconclusive"
    assert "names the module `keras_cv`" in outcome.findings[0].message


def test_weights_are_not_read_from_other_files(tmp_path):
    path = write_h5(tmp_path, chain(), stored(1, 2))
    with h5py.File(path, "a") as file:
        file["model_weights/more"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "/")
    with pytest.raises(FindingsError, match="links to data elsewhere"):
        against(imported_spec(tmp_path, path), path)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_h5(tmp_path, chain(), stored(1, 2), keras_version="2.15.0")
    for words in (
        "import model.h5 -o specs/net.yaml",
        "generate",
        "verify specs/net.yaml --against model.h5 --save-weights out/net.weights.h5",
    ):
        result = CliRunner().invoke(main, words.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert "largest difference" in result.output
    (saved := tmp_path / "out" / "net.weights.h5").write_text("precious")
    result = CliRunner().invoke(main, words.split())
    assert result.exit_code == 1
    assert "--force" in result.output
    assert saved.read_text() == "precious"
    with pytest.raises(FindingsError, match=r"end in `\.weights\.h5`"):
        api.verify_against("specs/net.yaml", "model.h5", save_weights="net.h5")


def test_a_mask_reaches_every_recurrent_layer_as_it_did(tmp_path):
    model = functional(
        given("x", None, 4),
        layer("Masking", "masking", "x", mask_value=0.0),
        layer("SimpleRNN", "low", "masking", units=4, return_sequences=True),
        layer("SimpleRNN", "high", "low", units=4),
    )
    shapes = {"kernel": (4, 4), "recurrent_kernel": (4, 4), "bias": (4,)}
    weights = {"low": arrays(4, **shapes), "high": arrays(5, **shapes)}
    states = dict.fromkeys(weights, np.zeros((2, 4)))
    for x in X.swapaxes(0, 1):
        for name, (kernel, loop, bias) in ((n, w.values()) for n, w in weights.items()):
            x = states[name] = np.tanh(x @ kernel + states[name] @ loop + bias)
    path = write_h5(tmp_path, model, {n: named(f"{n}/", w) for n, w in weights.items()})
    padded = np.pad(X, [(0, 0), (0, 2), (0, 0)])
    assert_moves(tmp_path, path, padded, states["high"], is_compared=True)


OWN_LAYER = """\
import keras

class Shift(keras.Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape[-1:], name="gain")
        self.offset = self.add_weight(shape[-1:], name="offset")

    def call(self, x):
        return x * self.gain + self.offset
"""
OWN_BLOCK = """\
inputs: {x: [3, 4]}
blocks:
  Shift:
    weights: {offset: {shape: [4]}, gain: {shape: [4]}}
    layers: [op: inputs * gain + offset]
layers: [Shift, Dense: 4]
"""


def with_own_layer(folder):
    weights = arrays(6, gain=(4,), offset=(4,))
    parts = layer("Shift", "shift"), layer("Dense", "dense_1", units=4)
    model = sequential([3, 4], *parts, version="2.15.0")
    path = write_h5(folder, model, {"shift": named("shift/", weights)} | stored(1))
    return path, dense(1, X * weights["gain"] + weights["offset"])


def test_a_custom_layer_written_as_a_block_gets_its_weights_by_name(tmp_path):
    path, expected = with_own_layer(tmp_path)
    (spec := tmp_path / "net.yaml").write_text(OWN_BLOCK)
    np.testing.assert_allclose(moved(spec, path, X), expected, atol=1e-5)
    spec.write_text(OWN_BLOCK.replace("gain", "factor").replace("offset", "bias"))
    with pytest.raises(FindingsError, match="cannot be told apart"):
        against(spec, path)


@pytest.fixture
def shifts(tmp_path, monkeypatch):
    """A project that has the module `shifts`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "shifts.py").write_text(OWN_LAYER)
    (tmp_path / "pyproject.toml").write_text(
        '[tool.keras-codegen]\nmodules = ["shifts"]'
    )
    yield importlib.import_module("shifts")
    del sys.modules["shifts"]


def test_a_mapped_custom_layer_lets_an_original_of_keras_3_run(tmp_path, shifts):
    parts = [keras.Input((3, 4)), shifts.Shift(), keras.layers.Dense(2)]
    keras.Sequential(parts).save(path := tmp_path / "model.keras")
    (todo,) = api.import_model(path).findings
    assert "--custom Shift=my_package.Shift" in todo.message
    spec = imported_spec(tmp_path, path, custom={"Shift": "shifts.Shift"})
    outcome = compare(spec, ["shifts"], generated(spec), {}, path, None)
    assert (outcome.status, outcome.findings) == ("equivalent", ())


def test_a_ported_class_of_keras_2_is_proven_by_recorded_outputs(tmp_path, shifts):
    path, expected = with_own_layer(tmp_path)
    spec = imported_spec(tmp_path, path, custom={"Shift": "shifts.Shift"})
    arguments = spec, ["shifts"], generated(spec), {}, path, None
    (finding,) = compare(*arguments).findings
    assert "`numpy.savez(FILE, x0=x, y0=model.predict(x))`" in finding.help
    np.savez(data := tmp_path / "data.npz", x0=X, y0=expected)
    assert compare(*arguments, data=data).status == "equivalent"
