"""What every style's writer shares: the program, its names and what is known of it."""

from functools import cached_property

from codegen.catalog import lookup
from codegen.program.nodes import Block, Program
from codegen.program.passes.dtypes import DtypeAnalysis
from codegen.program.passes.sharing import shape_readers, shared_blocks
from codegen.render.identifiers import Globals, Locals
from codegen.render.patched_layers import PatchedLayer, patched_layers
from codegen.render.traits import traits_of


class Plan:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.traits = traits_of(program)
        self.dtypes = DtypeAnalysis(program)
        self.shared = shared_blocks(program)
        self.shape_readers = shape_readers(program)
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
    def patched(self) -> dict[str, PatchedLayer]:
        """The layers of Keras for which `_support.py` has a subclass of the same name."""
        layers = patched_layers(self.traits)
        return {each.name: each for each in layers if each.name not in self.names.taken}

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
