"""What every style's writer shares: the program, its names and what is known of it."""

from functools import cached_property

from codegen.catalog import lookup
from codegen.catalog.signature import Signature
from codegen.program.nodes import Block, Object, Program, all_values
from codegen.render.dtypes import DtypeAnalysis
from codegen.render.identifiers import Globals, Locals
from codegen.render.traits import LATE_BUILDERS, has_parts, traits_of


class Plan:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.traits = traits_of(program)
        self.dtypes = DtypeAnalysis(program)
        self.names = Globals(program, self.traits)
        self.locals = {
            block: Locals(traits, self.names, is_model=block is program.model)
            for block, traits in self.traits.items()
        }

    @cached_property
    def wrapped(self) -> set[Block]:
        """The blocks that stand among another layer's arguments."""
        return {
            layer.maker
            for traits in self.traits.values()
            for layer in set(traits.objects) - {call.layer for call in traits.calls}
            if isinstance(layer.maker, Block)
        }

    @cached_property
    def freezes_parts(self) -> bool:
        """Whether a frozen layer may hold parts that stay trainable unless told."""
        return any(
            call.trainable and has_parts(call.layer.maker)
            for traits in self.traits.values()
            for call in traits.calls
        )

    @cached_property
    def freezable(self) -> set[str]:
        """The `LATE_BUILDERS` that may be frozen."""
        frozen: set[Block | str] = set()
        for block, traits in reversed(self.traits.items()):
            layers = [call.layer for call in traits.calls if call.trainable]
            for layer in traits.objects if block in frozen else all_values(*layers):
                match layer:
                    case Object(Signature(name=name)):
                        frozen.add(name)
                    case Object(Block() as inner):
                        frozen.add(inner)
        return {name for name in LATE_BUILDERS if name in frozen}

    @cached_property
    def mended(self) -> set[str]:
        """The layers of Keras for which `helpers` has a subclass of the same name."""
        return {*self.freezable, "Equalization"} - self.names.taken

    @cached_property
    def renames_ops(self) -> bool:
        """Whether the name that Keras gives an op may be that of one of the layers."""
        inline = [each for each in self.traits.values() if not each.block.is_layer]
        if not any(each.has_ops for each in inline):
            return False
        calls = self.traits[self.program.model].calls
        if not all(isinstance(call.name, str) for call in calls):
            return True
        # A block's layers add to its name, as `log` makes `log_softmax`.
        ops = [name.rpartition(".")[2] for name in [*lookup.names("op"), "get_item"]]
        starts = {op.partition("_")[0] for op in ops}
        names = [(str(c.name), isinstance(c.layer.maker, Block)) for c in calls]
        names += [(each.name, False) for each in self.program.inputs]
        return any(
            (
                name.partition("_")[0] in starts
                if is_block
                else name.rstrip("_0123456789") in ops
            )
            for name, is_block in names
        )
