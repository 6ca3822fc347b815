import numpy as np
import pytest
from keras.src.backend.common.masking import get_keras_mask
from numpy.testing import assert_allclose

from codegen.program.nodes import Call, all_steps
from tests.support import compiled, generated

pytestmark = pytest.mark.filterwarnings("ignore:.*does not support masking")

MHA = "MultiHeadAttention: {num_heads: 2, key_dim: 2}"
ATTEND = f"{{{MHA}, from: [_, _]}}"
HEAD = """
params: {p: false, n: 2}
inputs:
  tokens: {shape: [null], dtype: int32}
blocks:
  MaybeDense:
    params: {on: bool}
    layers: [{if: on, then: [Dense: 4]}]
layers:
- {Embedding: {input_dim: 9, output_dim: 4, mask_zero: true}, as: e, append: all}
"""
# The second branch is the longer, so that a functional model runs it first.
TAIL = """
- {GlobalAveragePooling1D: , as: attended}
- {GlobalAveragePooling1D: , from: e}
- Dense: 4
- Dense: 4
- {Dense: 4, as: pooled}
outputs: [attended, pooled]
"""


@pytest.mark.parametrize(
    "steps",
    [
        f"- {{if: p, then: [Dense: 4], else: [{ATTEND}]}}",
        f"- {{if: p, then: [Dense: 4]}}\n- {ATTEND}",
        f"- {{repeat: =n - 2, do: [Dense: 4]}}\n- {ATTEND}",
        f"- {{repeat: =n, do: [{ATTEND}]}}",
        f"- Dropout: 0.5\n- {ATTEND}",
        f"- op: ops.cast(_, 'float32')\n- {ATTEND}",
        f"- MaybeDense: =p\n- {ATTEND}",
        f"- let: {{same: =e}}\n- {{{MHA}, from: [same, same]}}",
        f"- {{{MHA}, from: ['all[0]', 'all[0]']}}",
        f"- {{for: each in all, do: [{{{MHA}, from: [each, each]}}]}}",
    ],
)
def test_a_parallel_branch_keeps_its_mask(tmp_path, steps):
    with generated(HEAD + steps + TAIL, tmp_path) as package:
        for style in (package.functional, package.subclass):
            model = style.build_model()
            short, padded = (model(np.array([x])) for x in ([1, 2], [1, 2, 0, 0]))
            assert_allclose(padded["pooled"], short["pooled"], atol=1e-6)


@pytest.mark.parametrize(
    ("steps", "copies"),
    [
        (f"- {ATTEND}\n- {{Add: , from: [e, _]}}", 0),
        (f"- {{if: p, then: [{ATTEND}]}}\n- {{Add: , from: [e, _]}}", 0),
        (f"- {{repeat: =n, do: [{ATTEND}, {{Add: , from: [e, _], as: e}}]}}", 0),
        (f"- {{repeat: =n, do: [{ATTEND}]}}\n- GlobalAveragePooling1D", 0),
        (f"- {{if: p, then: [{ATTEND}]}}\n- {ATTEND}\n- GRU: 2", 0),
        (
            f"- {{repeat: 2, do: [{{{MHA}, from: [e, e], append: out}}]}}\n- op: sum(out)",
            1,
        ),
    ],
)
def test_readers_that_run_in_one_order_need_no_copy(tmp_path, steps, copies):
    calls = all_steps(compiled(HEAD + steps, tmp_path).model.steps)
    assert sum(isinstance(c, Call) and "masked_copy" in c.name for c in calls) == copies


@pytest.mark.parametrize(
    "steps",
    [
        f"- {{repeat: =n, do: [{{{MHA}, from: [_, e]}}]}}",
        f"- {{{MHA}, from: [_, e]}}\n- {{{MHA}, from: [_, e]}}",
        "- {repeat: =n, do: [{Cross: , from: [_, e]}]}",
        f"- {{{MHA}, from: [_, e]}}\n- {{Attention: , from: [_, e]}}",
    ],
)
def test_every_later_layer_gets_the_mask_of_a_memory(tmp_path, steps):
    cross = f"  Cross: {{optional: memory, layers: [{{{MHA}, from: [_, memory]}}]}}\n"
    head = HEAD.replace("blocks:\n", "blocks:\n" + cross)
    query = "- GlobalAveragePooling1D\n- RepeatVector: 3\n"
    with generated(head + query + steps, tmp_path) as package:
        for style in (package.functional, package.subclass):
            model = style.build_model()
            short, padded = (model(np.array([x])) for x in ([1, 2], [1, 2, 0, 0]))
            assert_allclose(padded, short, atol=1e-6)


def test_copies_in_and_after_a_loop_get_names_of_their_own(tmp_path):
    attend = f"{{{MHA}, from: [e, e], append: out}}"
    steps = f"- {{repeat: 2, do: [{attend}]}}\n- {attend}\n- op: sum(out)"
    calls = all_steps(compiled(HEAD + steps, tmp_path).model.steps)
    names = [c.name for c in calls if isinstance(c, Call) and "copy" in c.name]
    assert names == ["masked_copy_1", "masked_copy_2"]


def test_an_output_keeps_its_mask_for_the_loss(tmp_path):
    spec = f"{HEAD}- {{{MHA}, from: [e, e], as: attended}}\noutputs: [e, attended]"
    with generated(spec, tmp_path) as package:
        for style in (package.functional, package.subclass):
            outputs = style.build_model()(np.array([[1, 2, 0]]))
            assert list(get_keras_mask(outputs["e"])[0]) == [True, True, False]
