"""Finds the layers of which Keras would warn in vain that they destroy a mask."""

import re
from itertools import pairwise

from codegen.catalog.signature import Signature
from codegen.program.nodes import Block, Call, Foreign, Mask, Use
from codegen.render.plan import Plan


def needless_warnings(plan: Plan) -> list[str]:
    """Return a pattern for each layer that drops a mask, in a step that has `mask`."""
    patterns = set()
    for traits in plan.traits.values():
        for step, following in pairwise(traits.steps):
            if isinstance(step, Call | Use) and isinstance(following, Mask):
                patterns.add(_pattern(step.origin, plan))
    return sorted(filter(None, patterns))


def _pattern(step: Call, plan: Plan) -> str | None:
    match step.layer.maker:
        case Signature(name=kind, family="layer") if (
            "passes_mask" not in step.layer.flags
        ):
            pass
        case Block(is_layer=True) as block:
            kind = plan.names.classes[block]
        case Foreign():
            kind = ".*"
        case _:
            return None
    # Blocks put their names in front, and loops add their rounds.
    name = (
        f"(.*_)?{re.escape(step.name)}[_0-9]*" if isinstance(step.name, str) else ".*"
    )
    return f"Layer '{name}' .of type {kind}. was passed an input with a mask"
