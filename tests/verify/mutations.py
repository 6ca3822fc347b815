"""Ways to damage generated code, as edits to its source written on single lines."""

import ast
import re
import shutil
from typing import NamedTuple


class Mutation(NamedTuple):
    kind: str
    pattern: str
    replacement: object  # As `re.sub` takes it.
    file: str = "subclass.py"
    # Text that the file must hold for the edit to change what the model does.
    needs: str = ""
    count: int = 1

    def applied(self, folder):
        """Return the damaged source, or None if the package has no place for it."""
        if not (folder / self.file).exists():
            return None
        source = ast.unparse(ast.parse((folder / self.file).read_text("utf-8")))
        damaged = re.sub(self.pattern, self.replacement, source, count=self.count)
        return damaged if damaged != source and re.search(self.needs, source) else None

    def write(self, folder, target):
        damaged = self.applied(folder)
        assert damaged, f"{folder.name} has no place for: {self.kind}"
        shutil.copytree(folder, target)
        (target / self.file).write_text(damaged, "utf-8")
        return target


def _argument(kind, layers, argument):
    pattern = rf"(layers\.(?:{layers})\((?:(?!{argument.split('=')[0]}=).)*?)name="
    return Mutation(kind, pattern, rf"\1{argument}, name=")


def _around_input(kind, code, needs):
    pattern = r"(?s)(def call\(.*? = )(self\.conform\(\w+\))"
    return Mutation(kind, pattern, rf"\1(lambda t: {code})(\2)", needs=needs)


def _stock_methods(kind, names, needs=""):
    """Put the methods of a plain `keras.Model` in place of the base class's."""
    lines = "".join(f"{name} = keras.Model.{name}\n    " for name in names.split())
    return Mutation(kind, "(?=def make_inputs)", lines, needs=needs)


_TRAINS = r"layers\.(Dropout|BatchNormalization)\("

HARMFUL = [
    Mutation(
        "swapped inputs of a layer",
        r"(?s)(def call\((?:(?!def ).)*?self\.concatenate[^\n=]*?\(\[)(\w+), ([\w\[\] -]+?)(\]\)|, )",
        r"\1\3, \2\4",
    ),
    Mutation(
        "swapped inputs of the model",
        r"(?s)(def call\(.*?)inputs\['(title|color)'\](.*?)inputs\['(\w+)'\]",
        r"\1inputs['\4']\3inputs['\2']",
    ),
    Mutation(
        "changed activation", r"activation='(relu|gelu)'", "activation='leaky_relu'"
    ),
    _argument("changed epsilon", "(?:Batch|Layer)Normalization", "epsilon=0.0011"),
    _argument("changed momentum", "BatchNormalization", "momentum=0.9"),
    _argument("changed initializer", "Dense", "kernel_initializer='he_normal'"),
    _argument("added constraint", "Dense|Conv2D", "kernel_constraint='non_neg'"),
    _argument("added activity loss", "Dense", "activity_regularizer='l2'"),
    Mutation("changed dropout rate", r"layers\.Dropout\(", "layers.Dropout(0.01 + "),
    Mutation("skipped dropout", r"self\.dropout\((\w+), training=training\)", r"\1"),
    Mutation(
        "`training` dropped from the model's call",
        r"(?s)\(GeneratedModel\):.*",
        lambda match: re.sub(r", training(: [^)]*|=training)", "", match[0]),
        needs=_TRAINS,
    ),
    Mutation(
        "`training` pinned to false",
        r"(self\.(?:dropout|norm|batch_normalization)\(\w+), training=training",
        r"\1, training=False",
    ),
    Mutation(
        "`training` true by default",
        r"(?s)(\(GeneratedModel\):.*?training: bool \| None=)None",
        r"\1True",
        needs=_TRAINS,
    ),
    Mutation(
        "unshared layer",
        r"(?s)(self\.(encoder|embedding) = ([^\n]*?)name='\w+'([^\n]*))"
        r"(.*self\.\2\(.*)self\.\2\(",
        r"\1; self.twin = \3name='twin'\4\5self.twin(",
    ),
    Mutation("lost regulariser", r"kernel_regularizer=[\w.]+\([^)]*\), ", ""),
    Mutation("thawed backbone", "trainable = False", "trainable = True"),
    _argument("frozen layer", "Dense|Conv2D", "trainable=False"),
    Mutation("lost skip connection", r"\b(inputs|sequence) \+ (x|attended)\b", r"\2"),
    Mutation(
        "lost mask", r", (mask=valid|use_causal_mask=True|attention_mask=.*?\))", ""
    ),
    Mutation(
        "stopped gradient",
        r"return (self\.(?:dense\w*|classifier|conv2d))\((\w+)\)",
        r"return \1(keras.ops.stop_gradient(\2))",
        needs=r"(?s)(layers\.(Dense|Conv2D)\(.*){2}",
    ),
    Mutation(
        "wrong branch that the defaults do not take",
        r"( +)if (self\.)?params\.num_classes is not None:",
        r"\1if \2params.num_classes is None:\n\1 self.classifier = layers.Softmax()"
        r"\n\1else:",
    ),
    Mutation(
        "default written in for a parameter",
        r"(layers\.Dense\()(?:self\.)?params\.(num_classes|units|hidden|departments)",
        r"\1type(self.params)().\2",
    ),
    _stock_methods("field missing from `get_config`", "get_config", r"params\.\w"),
    Mutation(
        "custom layer's field missing from `get_config`",
        r"(\*\*super\(\)\.get_config\(\)), '\w+': self\.\w+",
        r"\1",
        "custom_layers.py",
    ),
    Mutation(
        "not built on loading",
        "(?=def make_inputs)",
        "def build_from_config(self, config): pass\n    ",
    ),
    Mutation(
        "dtype policy not passed down",
        r"with defaults_from\(self\)",
        "if True",
        count=0,
    ),
    _stock_methods(
        "weights loaded by position",
        "load_weights load_own_variables save_own_variables",
        needs=r"\(InlineLayer\)",
    ),
    Mutation(
        "`copy_weights` skips a weight",
        r"for \(?key, weight\)? in wanted:",
        "for key, weight in wanted[:-1]:",
        "_support.py",
    ),
    Mutation(
        "`named_weights` misses the biases",
        r"_support\.named_weights\(model\)",
        r"{k: w for k, w in \g<0>.items() if w.name != 'bias'}",
        "weights.py",
    ),
    Mutation(
        "input not cast",
        r"self\.conform\(image\)",
        "image",
        needs=r"x = self\.(stem|conv2d)\(image\)",
    ),
    _around_input(
        "long sequences cut short",
        "t[:, :12]",
        r"return keras\.Input\(\(None,\), dtype='int32'",
    ),
    _around_input(
        "NumPy in `call`, which cannot be traced",
        "keras.ops.convert_to_numpy(t) if training else t",
        r"return keras\.Input\((?!.*dtype=)",
    ),
    Mutation(
        "changed activation in the functional style",
        r"activation='(relu|gelu)'",
        "activation='silu'",
        "functional.py",
    ),
]

# These change the text alone, so an alarm would be false.
HARMLESS = [
    Mutation("commuted sum", r"\b(inputs|sequence) \+ (x|attended)\b", r"\2 + \1"),
    # After a call that pins `training`, Keras would pass that value on instead.
    Mutation(
        "`training` left to Keras to pass on",
        ", training=training",
        "",
        needs=r"(?s)\A(?!.*training=False)",
        count=0,
    ),
    Mutation("renamed attribute", r"self\.dense\b", "self.affine", count=0),
    _argument("default spelt out", "Dense", "use_bias=True"),
]
