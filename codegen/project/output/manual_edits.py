"""Telling somebody what they changed in a generated file."""

from codegen.findings import Finding, Place
from codegen.project.output.changes import Change
from codegen.project.output.git import recorded_versions
from codegen.project.output.header import as_text, is_edited, read_header

_MOST_LINES = 60


def edit_finding(change: Change, command: str) -> Finding:
    """Report an edited file, with the edit and the command that discards it."""
    if change.new is None:
        message = "this file is no longer generated, but it was edited, so it is kept"
        help = f"move it away, or delete it with `{command}`"
    else:
        message = "this generated file was edited, so its package is kept as it is"
        help = f"make the change in the spec, and discard the edit with `{command}`"
    return Finding(message, Place(change.path), help, _shown_edit(change))


def _shown_edit(change: Change) -> tuple[str, ...]:
    edited = change.old or ""
    title, original = "the edit", _original(change, edited)
    if original is None:
        title, original = "the file against what the spec now gives", change.new
    if original is None:
        return ()
    # Without the two lines that name the file.
    lines = Change(change.path, original, edited).diff().split("\n")[2:-1]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES} more lines"]
    return ("\n".join([f"{title}:", *lines]),)


def _original(change: Change, edited: str) -> str | None:
    """Find the text that was edited: the one with the same header."""
    header = read_header(edited)
    if change.new and read_header(change.new) == header:
        return change.new
    for text in map(as_text, recorded_versions(change.path)):
        if read_header(text) == header and not is_edited(text):
            return text
    return None
