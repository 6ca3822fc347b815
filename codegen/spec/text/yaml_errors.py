"""Turns an error of the YAML parser into its likely cause and the fix."""

import re
from typing import Any

import yaml

from codegen import limits
from codegen.findings import Finding, quote
from codegen.spec.text.tree_builder import TOO_DEEP, SourceText

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
# Without a bound, a line of unclosed brackets would take quadratic time.
_MAX_OPEN_BRACKETS = 8
# In an indent or after a key, as in text copied from a web page.
_NO_BREAK_SPACE = re.compile(r"^[ -]*+(?:\w+:)?\xa0", re.MULTILINE)
_INDENT_HELP = "line it up with the keys or the `-` that it belongs with"
_QUOTE_HELP = "put the whole value in quotes"


def intended_end(text: str, start: int) -> int | None:
    """Return where an unquoted value inside brackets was meant to end, if on its line."""
    closers: list[str] = []
    line = text[start : start + limits.MAX_EXPRESSION_LENGTH].partition("\n")[0]
    for mark in re.finditer(r"""[(\[{]|[)\]}]|,|: | #|$|"[^"]*"|'[^']*'""", line):
        if mark[0] in _CLOSERS:
            closers.append(_CLOSERS[mark[0]])
            if len(closers) > _MAX_OPEN_BRACKETS:
                return None
        elif closers and mark[0] in _CLOSERS.values():
            if closers.pop() != mark[0]:
                return None
        elif not closers and mark[0][:1] not in ("'", '"'):
            return start + len(line[: mark.start()].rstrip())
    return None


def find_cut(text: str, error: Any) -> tuple[int, int] | None:
    """Return the span of the unquoted `a[0]` inside brackets that caused an error."""
    context = getattr(error, "context", None) or ""
    if "flow" not in context and "unexpected ':'" not in str(error):
        return None
    index = error.problem_mark.index
    first = max(text.rfind("\n", 0, index) + 1, index - limits.MAX_EXPRESSION_LENGTH)
    starts = re.compile(r"(?:^|[\[{,]|: ) *(?=[=\w(]|-\w)", re.MULTILINE)
    for match in starts.finditer(text, first, index + 1):
        start, end = match.end(), intended_end(text, match.end())
        if end and index < end and re.search(r"[\w)=]\[|\{\w|^=.*\[", text[start:end]):
            return start, end
    return None


def explain_cut(document: SourceText, start: int, end: int) -> Finding:
    text = document.text[start:end]
    place = document.place(start, end)
    if re.fullmatch(r"\([\w ,.-]*\)", text):
        help = f"write a list: {quote(f'[{text[1:-1]}]')}"
        return Finding(f"YAML has no tuples such as {quote(text)}", place, help)
    mark = "'" if '"' in text else '"'
    return Finding(
        f"inside `{{}}` or `[]`, YAML cuts {quote(text)} at a comma or a bracket",
        place,
        f"put it in quotes: {quote(mark + text + mark)}",
    )


def explain(document: SourceText, error: Any) -> Finding:
    if isinstance(error, yaml.reader.ReaderError):
        # Its position counts bytes.
        index = len(document.text.encode()[: error.position].decode(errors="ignore"))
        message = f"the file holds the control character U+{error.character:04X}"
        help = "remove it, or save the file as UTF-8 if it is not"
        return Finding(message, document.place(index, index + 1), help)
    if conflict := re.search(r"^<{7} ", document.text, re.MULTILINE):
        place = document.place(conflict.start())
        return Finding("the file has a merge conflict", place, "resolve it")
    _, end = document.line_at(error.problem_mark.index)
    if space := _NO_BREAK_SPACE.search(document.text, 0, end):
        message = "YAML does not treat a no-break space (U+00A0) as a space"
        place = document.place(space.end() - 1, space.end())
        return Finding(message, place, "replace it with a plain space")
    return _explain_unclosed(document, error) or _explain_line(document, error)


def _explain_unclosed(document: SourceText, error: Any) -> Finding | None:
    context, problem = error.context or "", error.problem
    if not error.context_mark:
        return None
    start = error.context_mark.index
    opener, place = document.text[start : start + 1], document.place(start, start + 1)
    if "quoted scalar" in context and "escape" in problem:
        help = "write `\\\\` for a backslash, or use single quotes"
        return Finding(
            "the text has a `\\` escape that YAML does not know", place, help
        )
    if "quoted scalar" in context:
        return Finding(
            "this quote is never closed", place, f"end the text with {opener}"
        )
    if "flow" in context and opener in ("[", "{") and "','" in problem:
        closer = _CLOSERS[opener]
        found = document.place(error.problem_mark.index, error.problem_mark.index + 1)
        if found.line == place.line:
            help = f"separate the entries with commas, and end them with `{closer}`"
            return Finding(f"expected `,` or `{closer}` here", found, help)
        help = f"add the `{closer}`, or a missing comma before line {found.line}"
        return Finding(f"this `{opener}` is never closed", place, help)
    if "simple key" in context:
        help = (
            "write `key: value` with a space after the colon, or start a step with `- `"
        )
        return Finding("this line has no `: `", document.place(start), help)
    return None


def _explain_line(document: SourceText, error: Any) -> Finding:
    text, problem, index = document.text, error.problem, error.problem_mark.index
    start, end = document.line_at(index)
    line = text[start:end]
    first = end - len(line.lstrip())
    here, whole = document.place(index, index + 1), document.place(first)
    if "\t" in text[start:first] or text[index : index + 1] == "\t":
        tab = text.index("\t", start)
        help = "replace the tab with spaces"
        return Finding(
            "YAML cannot indent with tabs", document.place(tab, tab + 1), help
        )
    if "nesting depth" in problem:  # The parser looks ahead of what the builder sees.
        return Finding(TOO_DEEP, here)
    if "mapping values are not allowed" in problem:
        if ": " in text[first:index]:
            help = f"{_QUOTE_HELP}, or start a new line for the next key"
            return Finding("an unquoted value cannot hold `: `", here, help)
        above = text[: max(start - 1, 0)].rstrip().rpartition("\n")[2]
        bare = re.fullmatch(r" *(- +|)([\w.]+) *(#.*)?", above)
        if bare and not line.lstrip().startswith("- "):
            message = f"{quote(bare[2])} on the line above has no colon, so no key can follow it"
            return Finding(message, whole, f"write {quote(bare[1] + bare[2] + ':')}")
        return Finding(
            "wrong indent: this line is indented too far", whole, _INDENT_HELP
        )
    if "block" in (error.context or "") + problem or "document start" in problem:
        if index == first:
            message = "wrong indent: this line does not line up with those above it"
            return Finding(message, whole, _INDENT_HELP)
        message = "YAML expects the value to end before this"
        return Finding(message, document.place(index), _QUOTE_HELP)
    if "cannot start any token" in problem:
        message = (
            f"an unquoted value cannot start with {quote(text[index : index + 1])}"
        )
        return Finding(message, here, _QUOTE_HELP)
    return Finding(f"this is not valid YAML: {problem}", here, None)
