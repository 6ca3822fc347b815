import pytest

from codegen.namespace import Namespace, identifier


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("my-net v2", "my_net_v2"),
        ("_größe_", "größe_"),
        ("\ufb01t", "fit"),
        ("3d", "model_3d"),
        ("-_-", "model"),
    ],
)
def test_identifier(text, name):
    assert identifier(text, "model_") == name


def test_a_taken_name_gets_the_next_free_number():
    names = Namespace(["x", "x_2"])
    claimed = [names.claim("x"), names.claim("x"), names.claim("x", "y")]
    assert claimed == ["x_1", "x_3", "y"]


def test_keywords_are_taken_unless_allowed():
    assert Namespace().claim("in") == "in_1"
    assert Namespace(allows_keywords=True).claim("in") == "in"


def test_valid_names_keep_their_spelling():
    claimed = Namespace(["self"]).claim_all(["_a", "self", "a"])
    assert claimed == {"_a": "a_", "self": "self_", "a": "a"}
