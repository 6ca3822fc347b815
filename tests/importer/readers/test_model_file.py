"""Each form of file is read, and each other file is told what it is."""

import json
import sys
import zipfile

import h5py
import pytest
import yaml

from codegen import api, limits
from codegen.findings import FindingsError
from tests.importer.saved import functional, given, layer, sequential, write_h5

MODEL = sequential([4], layer("Dense", "dense_1", units=3, activation="relu"))
TEXT = json.dumps(MODEL, indent=1)
SPEC = {
    "inputs": {"features": [4]},
    "layers": [{"Dense": {"units": 3, "activation": "relu"}}],
}


def imported(path):
    return yaml.safe_load(api.import_model(path).text)


def archive(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in members.items():
            file.writestr(f"{name}.json", text)
    return path


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        b"\n\n" + TEXT.encode(),
        json.dumps(TEXT).encode(),
        json.dumps({"modelTopology": MODEL}).encode(),
        json.dumps({"modelTopology": {"model_config": MODEL}}).encode(),
        yaml.safe_dump(MODEL).encode(),
    ],
    ids=[
        "json",
        "bom",
        "utf-16",
        "blank-lines",
        "twice-encoded",
        "tfjs",
        "tfjs-converted",
        "yaml",
    ],
)
def test_text_forms_are_told_by_content(tmp_path, content):
    (path := tmp_path / "model.txt").write_bytes(content)
    assert imported(path) == SPEC


def test_binary_forms(tmp_path):
    assert imported(write_h5(tmp_path, MODEL, {})) == SPEC
    assert imported(archive(tmp_path / "model.keras", config=TEXT)) == SPEC
    (tmp_path / "config.json").write_text(TEXT)
    assert imported(tmp_path) == SPEC


def test_python_tags_are_data(tmp_path):
    mark = tmp_path / "ran"
    (path := tmp_path / "model.yaml").write_text(f"""\
class_name: Sequential
note: !!python/object/apply:os.mkdir ['{mark}']
config:
- class_name: LeakyReLU
  config:
    batch_input_shape: !!python/tuple [null, !!python/long '4']
    name: !!python/unicode gate
    alpha: !!python/object/apply:numpy.core.multiarray.scalar
    - !!python/object/apply:numpy.dtype {{args: [f4, 0, 1], state: !!python/tuple [3]}}
    - !!binary zcxMPg==
""")
    assert imported(path) == {
        "inputs": {"features": [4]},
        "layers": [{"LeakyReLU": {"negative_slope": 0.2}, "name": "gate"}],
    }
    assert not mark.exists()


def _edited(edit):
    model = functional(given("a", 4), layer("Dense", "b", "a", units=1))
    edit(model["config"])
    return json.dumps(model)


_BOMB = "a0: &a0 [0, 0]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
)
BAD = {
    "empty": "",
    "cut short": TEXT[:90],
    "nested too deeply": "[" * 100_000,
    "nested over 100": "a: " + "[" * 500 + "]" * 500,
    "values": _BOMB,
    "LFS pointer": "version https://git-lfs.github.com/spec/v1\n",
    "pickle": b"\x80\x04K\x01.",
    "LiteRT": b"\x1c\0\0\0TFL3",
    "archive is damaged": b"PK\x03\x04 and no more",
    "file is damaged": b"\x89HDF\r\n\x1a\n and no more",
    "neither JSON nor valid YAML": b"\xff\x00\x01",
    "not a Keras model": '{"a": 1}',
    "graph model": '{"modelTopology": {"node": []}}',
    "spec already": "inputs: {a: [1]}\nlayers: [Flatten]",
    "Keras 0.x": '{"name": "Sequential", "layers": []}',
    "subclassed model": '{"class_name": "Mine", "config": {"units": 3}}',
    "no layers": '{"class_name": "Sequential", "config": []}',
    "no such layer": _edited(lambda c: c["layers"].pop(0)),
    "`output_layers` is missing": _edited(lambda c: c.pop("output_layers")),
    "cycle": _edited(lambda c: c["layers"][1].update(inbound_nodes=[[["b", 0, 0]]])),
    "do not follow": _edited(lambda c: c.update(input_layers=[])),
    "10,000 results": _edited(lambda c: c.update(output_layers=[["b", 0, 10**12]])),
}


@pytest.mark.parametrize("cause", BAD)
def test_other_files_are_told_what_they_are(tmp_path, cause):
    content = BAD[cause]
    path = tmp_path / "model"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(FindingsError) as raised:
        api.import_model(path, tmp_path / "net.yaml")
    (finding,) = raised.value.findings
    assert cause in finding.message
    assert finding.place.path == path
    assert not (tmp_path / "net.yaml").exists()


def test_weights_only(tmp_path):
    with h5py.File(new := tmp_path / "model.weights.h5", "w") as file:
        file["layers/dense/vars/0"] = [1.0]
    for path in (new, write_h5(tmp_path, None, {"dense": {"kernel:0": [1.0]}})):
        with pytest.raises(FindingsError, match="weights only"):
            api.import_model(path)


def test_an_archive_is_not_unpacked_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONFIG_BYTES", 2**20)
    path = archive(tmp_path / "model.keras", config=TEXT + " " * 2**21)
    with pytest.raises(FindingsError, match="over the limit of 1 MB"):
        api.import_model(path)


def test_without_h5py_it_says_what_to_install(tmp_path, monkeypatch):
    path = write_h5(tmp_path, MODEL, {})
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(FindingsError) as raised:
        api.import_model(path)
    assert "pip install h5py" in raised.value.findings[0].help
