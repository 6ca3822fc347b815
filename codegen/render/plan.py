"""What every style's writer shares: the program, its names and what is known of it."""

from functools import cached_property

from codegen.program.nodes import Block, Program
from codegen.program.passes.dtypes import DtypeAnalysis, function_body
from codegen.program.passes.sharing import shape_readers, shared_blocks
from codegen.render.identifiers import Globals, Locals, declared_values
from codegen.render.op_names import may_clash
from codegen.render.patched_layers import PatchedLayer, patched_layers
from codegen.render.traits import traits_of


class Plan:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.function_bodies = {each: function_body(each) for each in program.functions}
        self.traits = traits_of(program, self.function_bodies.values())
        self.dtypes = DtypeAnalysis(program)
        self.shared = shared_blocks(program)
        self.shape_readers = shape_readers(program)
        self.names = Globals(program, self.traits)
        # The blocks that read the model's parameters.
        self.models = {program.model, *(each.body for each in program.entry_points)}
        declared = declared_values(program)
        self.locals = {
            block: Locals(traits, self.names, declared, is_model=block in self.models)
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
    def remasked(self) -> set[Block]:
        """The blocks that a step with `mask` calls."""
        makers = (c.layer.maker for each in self.traits.values() for c in each.remasked)
        return {maker for maker in makers if isinstance(maker, Block)}

    @cached_property
    def patched(self) -> dict[str, PatchedLayer]:
        """The layers of Keras for which `_support.py` has a subclass of the same name."""
        layers = patched_layers(self.traits)
        return {each.name: each for each in layers if each.name not in self.names.taken}

    @cached_property
    def renames_ops(self) -> bool:
        """Whether the name that Keras gives an op may be that of one of the layers."""
        return may_clash(self.program, self.traits)
