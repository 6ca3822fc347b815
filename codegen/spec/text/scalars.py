"""What an unquoted YAML scalar means: YAML 1.2, and Python's `None` and `10_000`."""

import re

WORDS: dict[str, bool | float | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL", "None"), None),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), float("nan")),
    **{
        sign + word: float(sign + "inf")
        for sign in ("", "+", "-")
        for word in (".inf", ".Inf", ".INF")
    },
}

_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
# The group that matches says which kind of number it is.
NUMBER = re.compile(
    rf"(?P<decimal>[-+]?{_DIGITS})|(?P<prefixed>0o[0-7]+|0x[0-9a-fA-F]+)"
    rf"|(?P<float>[-+]?(?:\.[0-9]+|{_DIGITS}(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
)

# `units:64` is one text to YAML, though a key and a value were meant.
TIGHT_COLON = re.compile(r"[A-Za-z_][\w.]*:[^ \n/]")
