"""Which release of Keras first had each name in the catalog, and gave its results."""

from fnmatch import fnmatchcase
from typing import Literal

from codegen.catalog import lookup
from codegen.catalog.signature import Family, Signature

Release = tuple[int, int]
# A class or function, an argument, an argument's default, or a string such as "relu".
Feature = Literal["names", "arguments", "defaults", "strings"]

OLDEST: Release = (3, 10)

# Earlier releases have these, but give other results, which `make sweep-releases` shows.
# An argument follows its owner, and the first pattern that matches wins.
_CHANGED: dict[Feature, dict[str, Release]] = {
    "names": {
        # Its loss was not divided by the batch size.
        "layer.ActivityRegularization": (3, 14),
        # It made a cycle in a functional model.
        "layer.RandomGrayscale": (3, 11),
        # It declared the shape of its input.
        "op.glu": (3, 12),
        "op.nn.glu": (3, 12),
        # Its defaults were others.
        "optimizer.Muon": (3, 13),
    },
    "arguments": {
        "layer.*.activity_regularizer": (3, 14),
        # It declared the shape of its input.
        "layer.Discretization.output_mode": (3, 14),
        # A layer did not pass on a mask that it was given. These pass none on.
        "layer.Global*.mask": OLDEST,
        "layer.*.mask": (3, 11),
    },
}
# Before this release, they applied a mask along the wrong axes.
MASKED_ATTENTION = dict.fromkeys(("AdditiveAttention", "Attention"), (3, 12))


def release_of(version: str) -> Release:
    major, minor = version.split(".")[:2]
    return int(major), int(minor)


def shown(release: Release) -> str:
    return f"{release[0]}.{release[1]}"


def since(feature: Feature, family: Family, *names: str) -> Release:
    """Return the first supported release that has it. An argument follows its owner."""
    version = lookup.additions()[feature].get(".".join((family, *names)))
    return release_of(version) if version else OLDEST


def last_change(feature: Feature, family: Family, *names: str) -> Release:
    """Return the first supported release whose results for it are those of the newest."""
    key, changed = ".".join((family, *names)), _CHANGED.get(feature, {})
    return next((changed[each] for each in changed if fnmatchcase(key, each)), OLDEST)


def oldest_name(signature: Signature) -> str:
    """Return the name that most releases know it by; its own, if that is one."""
    names = (signature.name, *signature.aliases)
    return min(names, key=lambda name: since("names", signature.family, name))


def oldest_path(signature: Signature) -> str:
    """Return where it lives under `keras`, by its `oldest_name`."""
    return signature.path.removesuffix(signature.name) + oldest_name(signature)
