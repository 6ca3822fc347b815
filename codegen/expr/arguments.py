"""Matches the arguments of a call to the parameters of one of the functions."""

import ast
from functools import cache


def bind(parameters: str, call: ast.Call) -> bool:
    """Return whether the arguments fit the parameters of a `def`, as Python decides it.

    A first argument that is given by keyword is moved to the first position, where the
    later stages look for it.
    """
    declared = _parsed(parameters)
    positional = [each.arg for each in (*declared.posonlyargs, *declared.args)]
    required = positional[: len(positional) - len(declared.defaults)]
    by_position = positional[: len(call.args)]
    by_keyword = [keyword.arg for keyword in call.keywords]
    nameable = {each.arg for each in (*declared.args, *declared.kwonlyargs)}
    if len(call.args) > len(positional) and not declared.vararg:
        return False
    if not nameable.difference(by_position).issuperset(by_keyword):
        return False
    if not {*by_position, *by_keyword}.issuperset(required):
        return False
    if positional and positional[0] in by_keyword:
        call.args.append(call.keywords.pop(by_keyword.index(positional[0])).value)
    return True


@cache
def _parsed(parameters: str) -> ast.arguments:
    [definition] = ast.parse(f"def function({parameters}): pass").body
    assert isinstance(definition, ast.FunctionDef)
    return definition.args
