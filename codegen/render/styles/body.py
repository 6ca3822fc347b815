"""Turns a block's steps into statements. Each style writes layer calls its own way."""

import ast
from abc import ABC, abstractmethod

from codegen.catalog.signature import Signature
from codegen.expr.functions import FUNCTIONS
from codegen.expr.kinds import Kind
from codegen.namespace import Namespace
from codegen.program.nodes import (
    PREVIOUS,
    Assign,
    Block,
    Call,
    Check,
    Expression,
    For,
    If,
    Items,
    Let,
    Loss,
    Mask,
    Op,
    Producer,
    Step,
    Target,
    Use,
    Value,
)
from codegen.program.passes.reads import appended_lists, counter_of
from codegen.render.inputs import structured
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.traits import Maker, bound_by
from codegen.render.values import ValueWriter


class BodyWriter(ValueWriter, ABC):
    """Writes one function. It writes every step; dead code is removed afterwards."""

    def __init__(self, plan: Plan, block: Block) -> None:
        super().__init__(plan, block)
        self.names = Namespace([*self.locals.taken, *FUNCTIONS, "inputs"])
        self.inputs = [self.locals.variables[label] for label in block.inputs]
        # The variable that holds `_` now: a label if the last step gave one.
        self.previous = self.inputs[0]
        self._unlabelled = self.locals.variables[PREVIOUS]
        # For each loop around the present step, the variable that counts its rounds.
        self.rounds: list[str] = []
        # The counters of finished loops, which only other loops may use again.
        self.indices: set[str] = set()

    @abstractmethod
    def call(self, step: Call) -> list[ast.stmt]: ...

    @abstractmethod
    def use(self, step: Use) -> list[ast.stmt]: ...

    def new_variable(self, *candidates: str) -> str:
        free = [name for name in candidates if name not in self.indices]
        return self.names.claim(*free or [f"{candidates[-1]}_"])

    def variable(self, name: str) -> ast.expr:
        return py.name(self.previous) if name == PREVIOUS else super().variable(name)

    def body(self) -> list[ast.stmt]:
        """Return the block's statements, up to but without its `return`."""
        variables = self.locals.variables
        start: list[ast.stmt] = [
            py.assign(variables[parameter.name], self.parameter(parameter.name))
            for parameter in self.block.parameters
            if parameter.name in self.traits.reassigned
        ]
        start += [
            py.assign(variables[name], py.list_of([]))
            for name in dict.fromkeys(appended_lists(self.block.steps))
        ]
        return start + self.steps(self.block.steps)

    def result(self) -> ast.expr:
        outputs = {label: self.variable(label) for label in self.block.outputs}
        if self.is_model:
            return structured(outputs, self.plan.program.structure)
        return py.one_or_tuple(list(outputs.values()))

    def steps(self, steps: list[Step]) -> list[ast.stmt]:
        return [statement for step in steps for statement in self.step(step)]

    def step(self, step: Step) -> list[ast.stmt]:
        match step:
            case Call():
                return self.call(step)
            case Use():
                return self.use(step)
            case Op():
                return self.op(step)
            case Let():
                return self.let(step)
            case Loss():
                return self.loss(step)
            case Mask():
                return self.mask(step)
            case Assign():
                return self.assign(step)
            case Check():
                return self.check(step)
            case If():
                return self.branch(step)
            case For():
                return self.loop(step)
        raise NotImplementedError(type(step))

    def tensor(self, value: Value) -> ast.expr:
        return self.value(value)

    def op(self, step: Op) -> list[ast.stmt]:
        return self.bind(step.target, self.tensor(step.value))

    def let(self, step: Let) -> list[ast.stmt]:
        return [py.assign(self.variable(step.name), self._let_value(step))]

    def loss(self, step: Loss) -> list[ast.stmt]:
        loss = self.new_variable("loss", "extra_loss")
        # Under mixed precision, Keras cannot add a half-precision loss to the others.
        floatx = py.call("keras.config.floatx")
        add = ast.Expr(py.call("self.add_loss", py.call("ops.cast", loss, floatx)))
        return [py.assign(loss, self.tensor(step.value)), add]

    def mask(self, step: Mask) -> list[ast.stmt]:
        function = "with_mask_of" if step.is_kept else "with_mask"
        tensors = self.tensor(step.tensor), self.tensor(step.source)
        return self.bind(step.target, py.call(function, *tensors))

    def assign(self, step: Assign) -> list[ast.stmt]:
        raise NotImplementedError("only the `call` of a custom layer assigns a weight")

    def check(self, step: Check) -> list[ast.stmt]:
        computed = step.computed_message
        message = self.value(computed) if computed else py.constant(step.message)
        error = py.call("ValueError", message)
        failure = step.failure.tree
        match failure:
            # Only NaN fails both `a <= b` and `a > b`.
            case ast.UnaryOp(ast.Not(), ast.Compare(left, [order], [right])):
                opposite = py.OPPOSITE_ORDER.get(type(order))
                if opposite and self.plan.dtypes.integers.issuperset([left, right]):
                    failure = ast.Compare(left, [opposite()], [right])
        return [ast.If(self.expression(failure), [ast.Raise(error)], [])]

    def _let_value(self, step: Let) -> ast.expr:
        value = self.value(step.value)
        is_list = self.block.variables[step.name] is Kind.TENSORS
        # A copy, so that `append` to one name leaves the other alone.
        if is_list and not self._is_new_list(step.value):
            return py.call("list", value)
        return value

    def _is_new_list(self, value: Value) -> bool:
        match value:
            case Expression(ast.Subscript(ast.Name(name), ast.Slice())):
                return name in appended_lists(self.block.steps)
            case Expression(tree):
                return isinstance(tree, ast.List | ast.ListComp)
        return isinstance(value, Items) and not value.is_tuple

    def bind(self, target: Target, value: ast.expr) -> list[ast.stmt]:
        names = self.result_variables(target)
        self.previous = names[0]
        statements: list[ast.stmt] = [py.assign(py.one_or_tuple(names), value)]
        if target.append:
            statements.append(py.append(self.variable(target.append), names[0]))
        return statements

    def result_variables(self, target: Target) -> list[str]:
        return [self.locals.variables[label] for label in target.labels or [PREVIOUS]]

    def apply(self, layer: py.Code, step: Call | Use, **extra: py.Code) -> ast.Call:
        """Return the call of `layer` on the step's inputs, without `training`."""
        maker = step.origin.layer.maker
        keywords = {
            k: self.tensor(v) for k, v in step.inputs.items() if k != "training"
        }
        leading = []
        for position, key in enumerate(_input_names(maker)):
            is_plain = position == 0 or key == "value" or isinstance(maker, Block)
            if key not in keywords or not is_plain:
                break
            leading.append(keywords.pop(key))
        if isinstance(maker, Block):
            names = self.plan.locals[maker].variables
            keywords = {names[label]: value for label, value in keywords.items()}
        return py.call(layer, *leading, **keywords, **extra)

    def new_layer(self, step: Call, name: ast.expr) -> ast.Call:
        """Return what constructs the step's layer or class, without `trainable`."""
        layer = self.construct(step.layer)
        if "reads_its_name" in step.layer.flags:
            layer = py.call("renamed", layer, name)
        else:
            layer.keywords.append(ast.keyword("name", name))
        if step.dtype:
            layer.keywords.append(ast.keyword("dtype", self.value(step.dtype)))
        return py.call("tapped", layer, self.value(step.taps)) if step.taps else layer

    def freezing(self, layer: py.Code, trainable: Expression) -> list[ast.stmt]:
        """Assign only False. True would unfreeze the sublayers that the spec freezes."""
        freeze = py.assign(py.attribute(layer, "trainable"), py.constant(False))
        if isinstance(trainable.tree, ast.Constant):
            return [] if trainable.tree.value else [freeze]
        return [ast.If(py.opposite(self.value(trainable)), [freeze], [])]

    def layer_name(self, step: Call, prefix: py.Code | None = None) -> ast.expr:
        parts: list[str | ast.expr] = [py.name(prefix), "_"] if prefix else []
        if isinstance(step.name, Expression):
            name = self.value(step.name)
            return py.text([*parts, name]) if parts else name
        return py.text([*parts, step.name, *self.round_suffix()])

    def round_suffix(self) -> list[str | ast.expr]:
        """Return the parts of `_{i}_{j}`, for the loops around the present step."""
        return [part for index in self.rounds for part in ("_", py.name(index))]

    def condition(self, step: If) -> ast.expr:
        return self.test(step.condition)

    def branch(self, step: If) -> list[ast.stmt]:
        test, before = self.condition(step), self.previous
        after = self._variable_after([step], before)
        arms = []
        for steps in (step.then, step.otherwise):
            self.previous = before
            arms.append(self.steps(steps) + self._move_previous(after))
        return [ast.If(test, *arms)]

    def loop(self, step: For) -> list[ast.stmt]:
        target, over, index = self.header(step)
        holder = self._variable_after([step], self.previous)
        start = self._move_previous(holder)
        self.rounds.append(index)
        body = self.steps(step.body) + self._move_previous(holder)
        self.rounds.pop()
        if index not in self.locals.taken:
            self.names.taken.remove(index)
            self.indices.add(index)
        return [*start, py.loop(target, over, body)]

    def header(self, step: For) -> tuple[ast.expr, ast.expr, str]:
        """Return a loop's target and iterable, and the variable that counts rounds."""
        over = self.value(step.over)
        if step.variables is None:
            index = self.names.claim("i", "j", "k")
            return py.name(index), over, index
        target = self.expression(step.variables)
        if counter := counter_of(step):
            return target, over, self.locals.variables[counter]
        candidates = ["i", "j", "k"]
        if isinstance(target, ast.Name) and "i" in self.names.taken:
            candidates = [f"{target.id}_index" if target.id[1:] else "position"]
        index = self.names.claim(*candidates)
        return py.tuple_of([index, target]), py.call("enumerate", over), index

    def _move_previous(self, holder: str) -> list[ast.stmt]:
        """Copy `_` to the variable that holds it after a branch or a loop."""
        copy = py.assign(holder, self.previous)
        self.previous = holder
        return [copy]

    def _variable_after(self, steps: list[Step], holder: str) -> str:
        for step in steps:
            match step:
                case Producer():
                    holder = self.result_variables(step.target)[0]
                case If():
                    arms = (step.then, step.otherwise)
                    ends = {self._variable_after(arm, holder) for arm in arms}
                    holder = ends.pop() if len(ends) == 1 else self._unlabelled
                case For():
                    bound = {self.locals.variables[n] for n in bound_by([step])}
                    if (
                        holder in bound
                        or self._variable_after(step.body, holder) != holder
                    ):
                        holder = self._unlabelled
        return holder


def _input_names(maker: Maker) -> list[str]:
    if isinstance(maker, Block):
        return maker.required
    if isinstance(maker, Signature) and maker.call:
        return list(maker.call)
    return ["inputs"]
