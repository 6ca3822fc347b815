"""Finds what went wrong under the errors that Keras wraps around it."""

import re


def root_cause(error: BaseException) -> BaseException:
    """Keras wraps an error once for each object that it was loading or calling."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def plain_text(error: BaseException) -> str:
    """Return the message on one line, without Keras' bold text and its list of arguments."""
    text = str(error).partition("Arguments received by")[0]
    return " ".join(re.sub(r"\x1b\[\d+m", "", text).split())
