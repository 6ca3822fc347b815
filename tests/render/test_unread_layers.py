"""Where no guard can keep a layer from leading nowhere, every style refuses it."""

import json

import keras
import pytest

from tests.support import compiled, generated

HEAD = """
params: {p: true, n: 2, size: 4, index: 0}
inputs: {x: [=size]}
blocks:
  Mix:
    params: {both: bool}
    inputs: [a, b]
    layers: [op: a * 2, {if: both, then: [op: _ + b]}]
  Pair:
    layers: [{Dense: '=inputs.shape[-1]', as: a}, {Dense: 1, name: aux, from: inputs, as: b}]
    outputs: [a, b]
  Choosy:
    layers:
      - {Dense: 1, name: side, as: s}
      - op: inputs * 2
      - {if: '_.shape[-1] > 2', then: [op: _ + s]}
  Penalty: {layers: [loss: ops.mean(inputs), op: inputs * 2]}
layers:
"""
SIDE = "- {Dense: 1, name: side, as: s}\n- op: x\n"
WIDE = "- {if: '_.shape[-1] > 2', then: [op: _ + s]}"


@pytest.mark.parametrize(
    ("steps", "params", "unread"),
    [
        (SIDE + WIDE, {"size": 2}, "`side`"),
        (SIDE.replace("Dense: 1", "Penalty: ") + WIDE, {"size": 2}, "`side`"),
        (SIDE + "- {for: i in range(n), do: [{if: i == 1, then: [op: _ + s]}]}", {"n": 1}, "`side`"),
        (SIDE + "- {Mix: =p, from: [_, s]}", {"p": False}, "`side`"),
        ("- {Pair: , as: [a, b]}\n- {if: p, then: [op: a + b]}", {"p": False}, "`pair_aux`"),
        ("- {repeat: =n - 1, do: [{Dense: 1, from: x}]}", {"n": 3}, "`dense_0`"),
        ("- {repeat: =n, do: [{Dense: 1, from: x, append: all}]}\n- op: all[0] + all[1]", {"n": 3}, "`dense_2`"),
        ("- Choosy", {"size": 2}, "`choosy_side`"),
        ("- {Choosy: , name: c}\n- use: c", {"size": 2}, "`c_side`"),
        ("- {Choosy: , from: {inputs: x, training: false}}", {"size": 2}, "`choosy_side`"),
        (SIDE + "- op: '[s, _][index]'", {"index": 1}, "`side`"),
        (SIDE + """- op: '{"a": s, "b": _}["a" if p else "b"]'""", {"p": False}, "`side`"),
        (SIDE + "- {Concatenate: , from: '[x, _, s][:n + 1]'}", {"n": 1}, "`side`"),
        (SIDE + "- op: sum([_] + [s] * n)", {"n": 0}, "`side`"),
        (SIDE + "- op: _ + sum(s * i for i in range(n))", {"n": 0}, "`side`"),
        (SIDE + "- op: _ + sum(t for t in [s] for i in range(n))", {"n": 0}, "`side`"),
        (SIDE + "- op: (_ + s if p else _) * s.shape[-1]", {"p": False}, "`side`"),
        (SIDE + "- {for: 'pair in [[s, x]]', do: ['op': '_ + pair[index]']}", {"index": 1}, "`side`"),
        (SIDE + "- let: {both: '=[s, _]'}\n- op: both[index]", {"index": 1}, "`side`"),
    ],
)  # fmt: skip
def test_every_style_names_the_unread_layer(tmp_path, steps, params, unread):
    with generated(HEAD + steps, tmp_path) as package:
        for style in (package.functional, package.subclass):
            assert style.build_model().built
            with pytest.raises(ValueError) as raised:
                style.build_model(params)
            message = f"with these parameters nothing reads the result of {unread}"
            assert str(raised.value) == message


@pytest.mark.parametrize(
    "steps",
    [
        SIDE + "- {if: p, then: [op: _ + s]}",
        SIDE + "- {repeat: =n, do: [Dense: 1, {if: p, then: [op: _ + s]}]}",
        SIDE + "- op: _ + s if p else _",
        SIDE + "- op: _[:, :n] * s / s.shape[-1]",
        SIDE + "- op: '[s, _][index] + s + _'",
        SIDE + "- op: ops.split(_ + s, 2, axis=-1)[index]",
        SIDE + "- op: sum(t * 2 for t in [_, *[s] * 2])",
        SIDE + "- op: _ + sum(s * i for i in range(3))",
        "- {repeat: 2, do: [{Dense: 1, as: h}]}\n- op: x + h",
        "- {repeat: =n, do: [{Dense: 1, append: all}]}\n"
        "- {for: 'i, skip in zip(range(n), reversed(all))', do: [op: _ * i + skip]}",
    ],
)
def test_a_spec_whose_guards_suffice_has_no_check(tmp_path, steps):
    assert not compiled(HEAD + steps, tmp_path).may_leave_layers_unread


def test_a_saved_subclass_with_an_unread_layer_still_opens(tmp_path):
    with generated(HEAD + SIDE + WIDE, tmp_path) as package:
        config = keras.saving.serialize_keras_object(package.subclass.build_model())
        narrow = json.loads(json.dumps(config).replace("[null, 4]", "[null, 2]"))
        narrow["config"]["params"]["size"] = 2
        assert keras.saving.deserialize_keras_object(narrow).count_params() == 3
