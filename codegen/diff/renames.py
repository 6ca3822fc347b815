"""Finds which old spec each new spec is, also after its file was moved."""

from collections.abc import Callable, Hashable, Iterator
from pathlib import Path

from codegen.diff.fingerprint import fingerprint
from codegen.diff.versions import Version

# The share of their lines that two files must have in common to count as one, renamed.
_SIMILAR = 0.5


def paired_versions(
    before: dict[Path, Version], after: dict[Path, Version]
) -> Iterator[tuple[Version | None, Version | None]]:
    """Pair by file, and then a file that was moved: by its model's name, its model or its text."""
    yield from ((before[key], after[key]) for key in after if key in before)
    old = [version for key, version in before.items() if key not in after]
    new = [version for key, version in after.items() if key not in before]
    identities: list[Callable[[Version], Hashable]] = [
        lambda version: version.program.name,
        lambda version: fingerprint(version.program),
    ]
    for identity in identities:
        waiting = {identity(version): version for version in old}
        unpaired = []
        for version in new:
            if waiting and (earlier := waiting.pop(identity(version), None)):
                old.remove(earlier)
                yield earlier, version
            else:
                unpaired.append(version)
        new = unpaired
    lines = {
        each: set(map(bytes.strip, each.source.splitlines())) for each in (*old, *new)
    }
    scored = (
        (2 * len(lines[a] & lines[b]) / (len(lines[a]) + len(lines[b])), a, b)
        for a in old
        for b in new
    )
    similar = [each for each in scored if each[0] > _SIMILAR]
    for _, earlier, later in sorted(similar, key=lambda each: -each[0]):
        if earlier in old and later in new:
            old.remove(earlier)
            new.remove(later)
            yield earlier, later
    yield from ((version, None) for version in old)
    yield from ((None, version) for version in new)
