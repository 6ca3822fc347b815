"""Drops the imports that a rendered module does not use, so templates can list all."""

import ast
import re
from functools import lru_cache
from typing import NamedTuple

# What a section of imports leaves when all of it is dropped.
_GAP = re.compile(r"\n{3,}(?=from |import )")


class Module(NamedTuple):
    source: str
    # The names that it still imports from the package's `_support`.
    support_names: set[str]
    # The modules of its own package that it imports, or imports from.
    siblings: set[str]


@lru_cache(maxsize=64)  # Most packages have the same `weights.py`.
def without_unused_imports(source: str) -> Module:
    tree = ast.parse(source)
    mentions = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    used = {n.id for n in mentions if isinstance(n.ctx, ast.Load) or n.id == "__all__"}
    lines = source.split("\n")
    support_names: set[str] = set()
    siblings: set[str] = set()
    for statement in reversed(tree.body):
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        module = getattr(statement, "module", None)
        written = lines[statement.lineno - 1 : statement.end_lineno]
        kept = [alias for alias in statement.names if _bound(alias) in used]
        is_wanted = module == "__future__" or "noqa" in written[0] or "__all__" in used
        if not is_wanted and len(kept) < len(statement.names):
            statement.names = kept
            rewritten = [ast.unparse(statement)] if kept else []
            lines[statement.lineno - 1 : statement.end_lineno] = rewritten
        names = [alias.name for alias in statement.names]
        if names and getattr(statement, "level", 0) == 1:
            siblings.update([module] if module else names)
            support_names.update(names if module == "_support" else ())
    return Module(_GAP.sub("\n\n", "\n".join(lines)), support_names, siblings)


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]
