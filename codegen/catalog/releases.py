"""Which release of Keras first had each name in the catalog."""

from typing import Literal

from codegen.catalog import lookup
from codegen.catalog.signature import Family, Signature

Release = tuple[int, int]
# A class or function, an argument, an argument's default, or a string such as "relu".
Feature = Literal["names", "arguments", "defaults", "strings"]

OLDEST: Release = (3, 10)


def release_of(version: str) -> Release:
    major, minor = version.split(".")[:2]
    return int(major), int(minor)


def shown(release: Release) -> str:
    return f"{release[0]}.{release[1]}"


def since(feature: Feature, family: Family, *names: str) -> Release:
    """Return the first supported release that has it. An argument follows its owner."""
    version = lookup.additions()[feature].get(".".join((family, *names)))
    return release_of(version) if version else OLDEST


def oldest_name(signature: Signature) -> str:
    """Return the name that most releases know it by; its own, if that is one."""
    names = (signature.name, *signature.aliases)
    return min(names, key=lambda name: since("names", signature.family, name))


def oldest_path(signature: Signature) -> str:
    """Return where it lives under `keras`, by its `oldest_name`."""
    return signature.path.removesuffix(signature.name) + oldest_name(signature)
