"""Parses expressions, and checks that they keep to the allowed subset of Python."""

import ast
import warnings
from collections.abc import Iterable
from typing import Any, NoReturn, TypeGuard

from codegen import limits
from codegen.expr.arguments import bind
from codegen.expr.errors import ExpressionError
from codegen.expr.functions import (
    FUNCTIONS,
    METHODS,
    TYPES,
    function_of,
    method_of,
    tested_types,
)
from codegen.expr.lazy_values import keep_lazy_values
from codegen.expr.names import NAMESPACES, dotted_name, operands
from codegen.findings import Finding, FindingsError, Place, did_you_mean, listing, quote

_ALLOWED = frozenset(
    {
        ast.Attribute,
        ast.BinOp,
        ast.BoolOp,
        ast.Call,
        ast.Compare,
        ast.Constant,
        ast.Dict,
        ast.FormattedValue,
        ast.GeneratorExp,
        ast.IfExp,
        ast.JoinedStr,
        ast.List,
        ast.ListComp,
        ast.Name,
        ast.Slice,
        ast.Starred,
        ast.Subscript,
        ast.Tuple,
        ast.UnaryOp,
    }
)
_REFUSED = {
    ast.DictComp: ("a dict comprehension", None),
    ast.Lambda: ("`lambda`", "write the computation itself, or make it a block"),
    ast.NamedExpr: ("`:=`", "name the value with a `let` step"),
    ast.Set: ("a set", "write a list: `[a, b]`"),
    ast.SetComp: ("a set", "write a list: `[a for a in b]`"),
}
_TOO_DEEP = f"the expression nests more than {limits.MAX_EXPRESSION_DEPTH} levels deep"


class Composed(str):
    """The text of an expression that a rule made from its own and an inherited one."""

    # Where each node of its tree was written, in the order of `ast.walk`.
    origins: list[Place]


def is_expression(value: Any) -> TypeGuard[str]:
    """Whether a written value is an expression: `=a` is, `==a` is the text `=a`."""
    return isinstance(value, str) and value[:1] == "=" and value[1:2] != "="


def unescape(value: Any) -> Any:
    """Return the value of a written scalar that is not an expression."""
    return value[1:] if isinstance(value, str) and value[:2] == "==" else value


def escape(value: Any) -> Any:
    """Return how a spec writes a literal scalar."""
    return f"={value}" if isinstance(value, str) and value[:1] == "=" else value


def as_written(value: Any) -> Any:
    """Return a computed value as the data that a spec would write for it."""
    if isinstance(value, list | tuple | range):
        return [as_written(item) for item in value]
    if isinstance(value, dict):
        return {str(key): as_written(item) for key, item in value.items()}
    return escape(value)


def parse_expression(text: str, place: Place, *, any_call: bool = False) -> ast.expr:
    """Parse a written expression, with or without its `=`. Names are not resolved.

    With `any_call`, the caller checks the calls of names that the language does not have.
    """
    source = _ExpressionText(text, place, "", "", any_call)
    tree = source.checked(source.parse("an expression"))
    if isinstance(text, Composed):
        for node, origin in zip(ast.walk(tree), text.origins, strict=False):
            if isinstance(node, ast.expr):
                pin(node, origin)
    return keep_lazy_values(tree)


def parse_loop(text: str, place: Place) -> tuple[ast.expr, ast.expr]:
    """Parse `i, (a, b) in pairs` into its variables and what they run over."""
    source = _ExpressionText(text, place, "for ", ": 0", any_call=True)
    match source.parse("a loop such as `i, stage in enumerate(stages)`"):
        case ast.For(target, over, [ast.Expr(ast.Constant(0))], []):
            source.check_variables(target)
            return source.checked(target), keep_lazy_values(
                source.checked(over), is_consumed=True
            )
    raise FindingsError(Finding("expected a loop such as `i in range(depth)`", place))


def unknown_call(callee: ast.expr, others: Iterable[str] = ()) -> ExpressionError:
    """Say that an expression cannot call this. It can call the `others` too."""
    name, known = dotted_name(callee) or "", sorted({*FUNCTIONS, *others})
    owner, _, rest = name.partition(".")
    help = did_you_mean(name.rpartition(".")[2], known) or (
        "call `ops.*`, `random.*` or one of: " + " ".join(known)
    )
    if owner == "keras" and rest.partition(".")[0] in NAMESPACES:
        help = f"write `{rest}`"
    called = quote(name or ast.unparse(callee))
    return ExpressionError(f"an expression cannot call {called}", help, callee)


def place_of(node: ast.AST, place: Place) -> Place:
    """Narrow the place of an expression to one of the nodes parsed from it."""
    origin: Place | None = getattr(node, "origin", None)
    if origin:
        return origin
    start, end = getattr(node, "col_offset", 0), getattr(node, "end_col_offset", 0)
    if not end or end > place.length:
        return place
    return place._replace(column=place.column + start, length=end - start)


def pin(node: ast.AST, place: Place) -> None:
    """Make `place_of` give this place, even after the node is put into another expression."""
    vars(node)["origin"] = place


class _ExpressionText:
    """The text of one expression. It maps offsets in the parsed code to places in the file."""

    def __init__(
        self, text: str, place: Place, prefix: str, suffix: str, any_call: bool
    ) -> None:
        self.any_call = any_call
        body = text.removeprefix("=").lstrip()
        self.place = place
        self.is_exact = len(text) == place.length
        self.shift = len(text) - len(body) - len(prefix)
        # An expression may run over several lines of the file.
        self.body = body.replace("\r", " ").replace("\n", " ").rstrip()
        self.code = prefix + self.body + suffix
        self.is_statement = bool(prefix)
        if "#" in body.rstrip().rpartition("\n")[0]:  # It would hide the later lines.
            self.refuse("an expression of several lines cannot contain a comment")

    def parse(self, expected: str) -> Any:
        if len(self.body) > limits.MAX_EXPRESSION_LENGTH:
            self.refuse(
                f"the expression is over {limits.MAX_EXPRESSION_LENGTH:,} characters long",
                help="split it with `let` or `op` steps",
            )
        if not self.body:
            self.refuse(f"expected {expected}, got nothing")
        try:
            with warnings.catch_warnings(action="error"):
                if self.is_statement:
                    return ast.parse(self.code).body[0]
                return ast.parse(self.code, mode="eval").body
        except (RecursionError, MemoryError):
            self.refuse(_TOO_DEEP)
        except (SyntaxError, ValueError) as error:
            cause = str(getattr(error, "msg", error)).partition(". ")[0]
            self.refuse(
                f"expected {expected}, got {quote(self.body)}: {cause}",
                help=self._advise(),
            )

    def _advise(self) -> str | None:
        if sum(map(self.body.count, "([")) > sum(map(self.body.count, ")]")):
            return "close the bracket; inside `{}` or `[]`, put an expression that has a comma in quotes"
        for word, meant in (("&&", "and"), ("||", "or"), ("?", "a if c else b")):
            if word in self.body:
                return f"expressions are Python: write `{meant}`"
        return None

    def refuse(
        self, message: str, node: ast.AST | None = None, help: str | None = None
    ) -> NoReturn:
        place = place_of(node, self.place) if node else self.place
        raise FindingsError(Finding(message, place, help)) from None

    def checked(self, tree: ast.expr) -> ast.expr:
        self._check(tree, None, 1, None)
        return tree

    def _relocate(self, node: ast.expr) -> None:
        """Turn its byte offsets in the code into character offsets in the place."""
        start, end = node.col_offset, node.end_col_offset or 0
        if not self.code.isascii():
            data = self.code.encode()
            start, end = (len(data[:at].decode(errors="ignore")) for at in (start, end))
        node.col_offset = start + self.shift if self.is_exact else 0
        node.end_col_offset = end + self.shift if self.is_exact else 0

    def _check(
        self,
        node: ast.expr,
        parent: ast.expr | None,
        depth: int,
        f_string: ast.expr | None,
    ) -> None:
        if depth > limits.MAX_EXPRESSION_DEPTH:
            self.refuse(_TOO_DEEP, help="split it with `let` or `op` steps")
        if f_string:  # Python versions disagree on the offsets inside one.
            ast.copy_location(node, f_string)
        else:
            self._relocate(node)
        if type(node) not in _ALLOWED:
            what, help = _REFUSED.get(type(node), (quote(self.body), None))
            self.refuse(f"an expression cannot contain {what}", node, help)
        if isinstance(node, ast.JoinedStr):
            self._check_f_string(node)
            f_string = node
        depth += len(getattr(node, "generators", ()))
        for child in operands(node):
            self._check(child, node, depth + 1, f_string)
        self._check_form(node, parent)

    def _check_f_string(self, node: ast.JoinedStr) -> None:
        """Accept only what every supported Python reads and writes alike."""
        for part in node.values:
            if not isinstance(part, ast.FormattedValue):
                continue
            if part.conversion != -1 or part.format_spec:
                message = "an f-string takes no format spec or conversion"
                self.refuse(message, node, 'write plain fields: `f"stage{i}"`')
            if any(map(_is_text, ast.walk(part.value))):
                message = "an f-string cannot contain text inside its `{}`"
                self.refuse(message, node, "name that value with a `let` step")

    def _check_form(self, node: ast.expr, parent: ast.expr | None) -> None:
        match node:
            case ast.Constant(bytes() | complex()):
                self.refuse(
                    "an expression cannot contain bytes or complex numbers", node
                )
            case ast.Constant(int(number)):
                if number.bit_length() > limits.MAX_INTEGER_BITS:
                    bits = f"{limits.MAX_INTEGER_BITS:,} bits"
                    self.refuse(f"the number has more than {bits}", node)
            case ast.Constant(str(text)):
                if any("\ud800" <= letter <= "\udfff" for letter in text):
                    self.refuse("the text contains half of a surrogate pair", node)
            case ast.Constant(value) if value is Ellipsis:
                if not isinstance(parent, ast.Subscript | ast.Tuple):
                    self.refuse("`...` belongs in an index, as in `x[..., 0]`", node)
            case ast.Name(name) if name.startswith("__"):
                self.refuse(f"an expression cannot read {quote(name)}", node)
            case ast.Attribute(attr=name) if name.startswith("_"):
                self.refuse(f"an expression cannot read {quote('.' + name)}", node)
            case ast.Starred() if not isinstance(parent, ast.List | ast.Tuple):
                self.refuse("`*` unpacks only into a list or a tuple", node)
            case ast.Dict(keys) if None in keys:
                self.refuse("an expression cannot unpack with `**`", node)
            case ast.Call():
                self._check_call(node)
            case ast.Compare():
                self._check_identity(node)
            case ast.ListComp(_, clauses) | ast.GeneratorExp(_, clauses):
                for clause in clauses:
                    if clause.is_async:
                        self.refuse("an expression cannot contain `async`", node)
                    self.check_variables(clause.target)

    def _check_call(self, node: ast.Call) -> None:
        name = dotted_name(node.func) or ""
        owner, dot, _ = name.partition(".")
        function, method = function_of(node), method_of(node)
        is_keras = bool(dot) and owner in NAMESPACES
        if not (function or method or is_keras or (name and self.any_call)):
            error = unknown_call(node.func)
            self.refuse(error.message, error.node, error.help)
        keywords = [keyword.arg for keyword in node.keywords]
        if None in keywords:
            self.refuse("an expression cannot unpack with `**`", node)
        if len(set(keywords)) < len(keywords):
            self.refuse(f"`{name}` is given one argument twice", node)
        if method:
            name, parameters = method.attr, METHODS[method.attr]
        elif function:
            parameters = function.parameters
        else:
            return
        if not bind(parameters, node):
            help = f"it is called as `{name}({parameters})`"
            self.refuse(f"`{name}` does not take these arguments", node, help)
        if types := tested_types(node):
            self._check_types(types)

    def _check_types(self, types: ast.expr) -> None:
        match types:
            case ast.Name(name) if name in TYPES:
                pass
            case ast.BinOp(left, ast.BitOr(), right) if not any(
                isinstance(side, ast.Tuple) for side in (left, right)
            ):
                self._check_types(left)
                self._check_types(right)
            case ast.Tuple(items):
                for item in items:
                    self._check_types(item)
            case _:
                help = f"it tests for {listing(TYPES)}; for null, write `is None`"
                message = f"`isinstance` cannot test for {quote(ast.unparse(types))}"
                self.refuse(message, types, help)

    def _check_identity(self, node: ast.Compare) -> None:
        sides = [node.left, *node.comparators]
        for operator, *pair in zip(node.ops, sides, sides[1:], strict=False):
            if isinstance(operator, ast.Is | ast.IsNot) and not any(
                isinstance(side, ast.Constant) and isinstance(side.value, bool | None)
                for side in pair
            ):
                message = "`is` compares only with `None`, `True` or `False`"
                self.refuse(
                    message, node, "write `None` for null, or compare with `==`"
                )

    def check_variables(self, target: ast.expr) -> None:
        if isinstance(target, ast.Tuple | ast.List) and target.elts:
            for item in target.elts:
                self.check_variables(item)
        elif not isinstance(target, ast.Name):
            self.refuse("a loop's variables must be plain names")


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
