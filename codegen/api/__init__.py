"""Each command's operation, as a function that returns data.

Names load on first use, so that a caller pays only for the libraries it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from codegen.api.candidates import sweep as sweep
    from codegen.api.catalog import layers as layers
    from codegen.api.catalog import schema as schema
    from codegen.api.generation import check as check
    from codegen.api.generation import generate as generate
    from codegen.api.generation import init as init
    from codegen.api.generation import watch as watch
    from codegen.api.importer import import_model as import_model
    from codegen.api.importer import verify_against as verify_against
    from codegen.api.loading import load as load
    from codegen.api.reports import graph as graph
    from codegen.api.reports import summary as summary
    from codegen.api.resolved_spec import show as show
    from codegen.api.review import diff as diff
    from codegen.api.verification import assert_equivalent as assert_equivalent
    from codegen.api.verification import verify as verify

_MODULES = {
    "assert_equivalent": "verification",
    "check": "generation",
    "diff": "review",
    "generate": "generation",
    "graph": "reports",
    "import_model": "importer",
    "init": "generation",
    "layers": "catalog",
    "load": "loading",
    "schema": "catalog",
    "show": "resolved_spec",
    "summary": "reports",
    "sweep": "candidates",
    "verify": "verification",
    "verify_against": "importer",
    "watch": "generation",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(_MODULES)
