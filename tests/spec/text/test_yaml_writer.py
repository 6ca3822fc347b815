import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from codegen.spec.text.yaml_writer import Commented, dump_spec
from tests.spec.helpers import read

AWKWARD = st.sampled_from(
    [*" \n\t'\"\\#:,-?[]{}()&*!|>%@`=~.01e_\x85\u2028", "<<", "no", "None", "---", "a"]
)
TEXT = st.text(max_size=8) | st.lists(AWKWARD, max_size=4).map("".join)
KEYS = TEXT | st.sampled_from(["layers", "blocks", "params", "then"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
    max_leaves=25,
)


@settings(max_examples=250)
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_it_reads_back_the_same_in_both_yaml_versions(data):
    text = dump_spec(data)
    assert repr(read(text).plain()) == repr(data)
    assert yaml.safe_load(text) == data


def test_layout():
    conv = {"filters": "=sizes[0]", "kernel_size": (3, 3)}
    steps = [
        {"Conv2D": conv, "name": "stem"},
        Commented({"Add": None, "from": ["a", "_"]}, "Two\nlines."),
        {"repeat": 2, "do": ["ReLU", {"op": 'ops.cast(_[:, 0], "int32")'}]},
        {"StringLookup": {"vocabulary": ["abcdefghijklmnopqrstuvwxyz"] * 4}},
    ]
    data = {"name": "net", "inputs": {"x": [None, 4]}, "layers": steps}
    word = "abcdefghijklmnopqrstuvwxyz"
    assert dump_spec(Commented(data, "A net.")).splitlines() == [
        "# A net.",
        "name: net",
        "",
        "inputs:",
        "  x: [null, 4]",
        "",
        "layers:",
        '  - Conv2D: {filters: "=sizes[0]", kernel_size: [3, 3]}',
        "    name: stem",
        "  # Two",
        "  # lines.",
        "  - Add:",
        "    from: [a, _]",
        "  - repeat: 2",
        "    do:",
        "      - ReLU",
        '      - op: ops.cast(_[:, 0], "int32")',
        "  - StringLookup:",
        f"      vocabulary: [{word}, {word},",
        f"          {word}, {word}]",
    ]
