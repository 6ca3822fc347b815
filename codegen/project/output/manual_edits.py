"""Shows the user what they changed in a generated file."""

from collections.abc import Iterator
from itertools import islice

from codegen.findings import Finding, Place
from codegen.project.git.repository import repositories_around, tracked_path
from codegen.project.output.changes import Change
from codegen.project.output.header import as_text, is_edited, read_header
from codegen.project.output.merges import has_conflict, repeat_merge, sides
from codegen.wording import first_lines

_MAX_DIFF_LINES = 60


def edit_finding(change: Change, command: str) -> Finding:
    """Report an edited file, with the edit and the command that discards it."""
    if change.new is None:
        message = "this file is no longer generated, but it was edited, so it is kept"
        help = f"move it away, or delete it with `{command}`"
    else:
        message = "this generated file was edited, so its package is not updated"
        help = f"make the change in the spec, and discard the edit with `{command}`"
    if has_conflict(change.old or ""):
        message = (
            "this generated file has conflict markers and may also hold an edit,"
            " so it is kept"
        )
    return Finding(message, Place(change.path), help, _diff_notes(change))


def _diff_notes(change: Change) -> tuple[str, ...]:
    title = "the edit"
    edited = change.old or ""
    original: str | None
    if has_conflict(edited) and (merge := repeat_merge(change.path)):
        pairs = zip(sides(merge.result), sides(edited), strict=True)
        differing = ((old, new) for old, new in pairs if old and new and old != new)
        original, edited = next(differing, (merge.result, edited))
    elif (original := _original(change, edited)) is None:
        title, original = "the difference from what the spec now gives", change.new
    if original is None:
        return ()
    # Drop the two lines that name the file.
    lines = Change(change.path, original, edited).diff().split("\n")[2:-1]
    return (f"{title}:\n{first_lines(lines, _MAX_DIFF_LINES)}",)


def _original(change: Change, edited: str) -> str | None:
    """Find the text before the edit: an unedited one with the same header."""
    header = read_header(edited)
    for text in _other_versions(change):
        if read_header(text) == header and not is_edited(text):
            return text
    return None


def _other_versions(change: Change) -> Iterator[str]:
    """Yield the file as the spec now gives it, as staged, and as last committed."""
    yield change.new or ""
    path = tracked_path(change.path)
    for repository in islice(repositories_around(path), 1):
        for revision in (":0", "HEAD"):
            yield as_text(repository.read(revision, path) or b"")
