"""Finds the specs in specs/, and builds their models in each style."""

import re

import pytest

from codegen.render.styles.names import STYLES
from tests.models.references import applications
from tests.support import SPECS

LIBRARIES = {"blocks"}
PATHS = {p.stem: p for p in sorted(SPECS.iterdir()) if p.stem not in LIBRARIES}
APPLICATIONS = [name for name in PATHS if hasattr(applications, name)]
SMALL_MODELS = [name for name in PATHS if name not in APPLICATIONS]


def sweeping(names, but):
    """Return `names` as a test's parameters, and leave all `but` a few to the sweep."""
    assert set(but) <= set(names)
    return [
        pytest.param(name, marks=() if name in but else pytest.mark.sweep)
        for name in names
    ]


def stated_count(name):
    """Return the number of parameters that a spec's text claims."""
    text = PATHS[name].read_text(encoding="utf-8")
    claim = re.search(r"([\d,]+) parameters", text)
    assert claim, f"{PATHS[name].name} should state its number of parameters"
    return int(claim[1].replace(",", ""))


def every_style(package, params=None):
    """Yield a new model in each style that the package has."""
    styles = [style for style in STYLES if hasattr(package, style)]
    assert {"functional", "subclass"} <= set(styles)
    for style in styles:
        yield getattr(package, style).build_model(params)
