"""Ways to damage generated code, as edits to its source written on single lines."""

import ast
import re
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Mutation(NamedTuple):
    kind: str
    pattern: str
    replacement: object  # As `re.sub` takes it.
    # Several, with spaces between them, get the same edit where the package has them.
    files: str = "subclass.py"
    # Text that the file must hold for the edit to change what the model does.
    needs: str = ""
    count: int = 1

    def applied(self, folder):
        """Return the damaged sources by file, or None if one has no place for the edit."""
        sources = {}
        for path in filter(Path.exists, map(folder.joinpath, self.files.split())):
            source = _on_single_lines(path.read_text("utf-8"))
            damaged = re.sub(self.pattern, self.replacement, source, count=self.count)
            if damaged == source or not re.search(self.needs, source):
                return None
            sources[path.name] = damaged
        return sources or None

    def write(self, folder, target=None):
        """Damage a copy of the package in `target`, or else the package itself."""
        damaged = self.applied(folder)
        assert damaged, f"{folder.name} has no place for: {self.kind}"
        target = shutil.copytree(folder, target) if target else folder
        for name, source in damaged.items():
            (target / name).write_text(source, "utf-8")
        return target


@cache
def _on_single_lines(source):
    return ast.unparse(ast.parse(source))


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


def _method(kind, source, needs=""):
    """Add a method, written on one line, to the subclass."""
    return Mutation(kind, "(?=def make_inputs)", f"{source}\n    ", needs=needs)


def _in_entry_method(kind, code):
    """Wrap each output of the subclass's last entry point in `code`."""
    wrapped = rf"keras.tree.map_structure(lambda t: {code.format('t')}, \2)"
    return Mutation(kind, r"(?s)(.*@entry_point.*?return )([^\n]*)", rf"\1{wrapped}")


_EVERY_STYLE = "functional.py subclass.py sequential.py"
_ONE_INPUT = r"return keras\.Input\("
_TRAINS = r"layers\.(Dropout|BatchNormalization)\("

HARMFUL = [
    Mutation(
        "swapped inputs of a layer",
        r"(?s)(def call\((?:(?!def ).)*?(?:self\.|next\()concatenate[^\n=]*?\(\[)(\w+), ([\w\[\] -]+?)(\]\)|, )",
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
        r"return (self\.(?:dense\w*|classifier|conv))\((\w+)\)",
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
    _method("not built on loading", "def build_from_config(self, config): pass"),
    Mutation(
        "dtype policy not passed down",
        r"\w*default_policy\(owner\.dtype_policy\)",
        "nullcontext()",
        "_support.py",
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
        needs=r"x = self\.(stem|conv)\(image\)",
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
    # It keeps the parameter count, so that only the shapes show it.
    Mutation(
        "another shape in every style",
        r"layers\.(Flatten|GlobalAveragePooling2D)\(",
        lambda match: (
            f"{match[0]}keepdims=True, "
            if "2D" in match[0]
            else "layers.Reshape((1, -1), "
        ),
        _EVERY_STYLE,
        needs=r"(?s)\A(?!.*(Concatenate|keepdims))",
    ),
    Mutation(
        "another parameter count in every style",
        r"(layers\.Dense\((?:(?!use_bias=|name=).)*?)name=",
        r"\1use_bias=False, name=",
        _EVERY_STYLE,
        count=0,
    ),
    _method(
        "inputs in a list taken for a batch",
        "def conform(self, x): return keras.ops.stack(x) if type(x) is list else super().conform(x)",
        _ONE_INPUT,
    ),
    _method(
        "inputs by name refused",
        "def conform(self, x): return super().conform(x[0] if type(x) is dict else x)",
        _ONE_INPUT,
    ),
    _method(
        "`load_weights` ignores a .keras file",
        "def load_weights(self, path): str(path).endswith('.keras') or super().load_weights(path)",
        r"layers\.(Dense|Conv)",
    ),
    _method(
        "`keras.saving.load_weights` goes by position",
        "def load_own_variables(self, store): store.archive and super().load_own_variables(store)",
        r"\(InlineLayer\)",
    ),
    Mutation(
        "`copy_weights` ignores a file",
        r"return _support\.copy_from_file\(.*",
        "return None",
        "weights.py",
    ),
    Mutation(
        "a layer name that `fit` refuses, in every style",
        r"(layers\.Dense\([^\n]*?name=f?'[^']*)'",
        r"\1 layer'",
        _EVERY_STYLE,
        count=0,
    ),
    Mutation(
        "a metric that does not fit the outputs",
        r"model\.compile\(\*\*",
        "model.compile(**{'metrics': keras.tree.map_structure("
        "lambda _: [keras.metrics.AUC(multi_label=True, num_labels=99)], model.output)} | ",
        "training.py",
    ),
    Mutation(
        "a loop without rounds raises in one style",
        r"(?m)^( +)for \w+ in range\((?:self\.)?params\.depth\):",
        r"\g<1>1 / params.depth\n\g<0>",
        "functional.py",
        needs="layers.Embedding",
    ),
    Mutation(
        "entry point with a layer of its own for a shared one",
        r"shared\['(\w+)'\](?=\()",
        r"type(\g<0>).from_config(\g<0>.get_config())",
        "entry_points.py",
    ),
    Mutation(
        "entry point that returns a copy of the model's weights",
        r"return (shared\.as_model\(.*)",
        r"return keras.models.clone_model(\1)",
        "entry_points.py",
    ),
    Mutation(
        "entry point that works on one style only",
        r"( +)with layers_of",
        r"\1model.make_inputs\n\g<0>",
        "entry_points.py",
    ),
    _method(
        "entry point's method that fails after a reload",
        "def build_from_config(self, c): super().build_from_config(c); self.decode = None",
        "def decode",
    ),
    _in_entry_method("changed result of an entry point's method", "2 * {}"),
    _in_entry_method(
        "stopped gradient in an entry point's method", "keras.ops.stop_gradient({})"
    ),
    Mutation(
        "`training` dropped from an entry point's method",
        r"(?s)@entry_point.*",
        lambda match: match[0].replace(", training=training", ""),
        needs=r"layers\.Dropout|Centre",
    ),
    Mutation(
        "entry point's inputs not cast",
        r"@entry_point\(\w+_inputs\)",
        "",
        count=0,
        needs=r"def decode\(self, (z|grid):",
    ),
    Mutation(
        "wrong layer for a `use` with an expression",
        r"get_layer\(f'(\w+)_\{i\}'\)",
        r"get_layer('\1_0')",
    ),
    Mutation(
        "optional input not passed on", r", (cache|memory)=[^)]*?(?=\)|, training)", ""
    ),
    Mutation("`assign` left out", r"self\.\w+\.assign\(.*", "pass", "custom_layers.py"),
    Mutation(
        "`assign` in inference too",
        r"if training\b",
        "if True",
        "custom_layers.py",
        needs=r"\.assign\(",
    ),
    Mutation(
        "`assign` while frozen",
        r"self\.trainable(?=:)",
        "True",
        "custom_layers.py",
        needs=r"\.assign\(",
    ),
    Mutation(
        "block that reads `training` kept in inference",
        r"(self\.(?:centre|quantizer|\w*drop_?path\w*|stochastic\w*)\(\w+), training=training",
        r"\1, training=False",
    ),
    Mutation("`mask` left out", r"with_mask(?:_of)?\(", "(lambda x, _: x)("),
    Mutation(
        "cell run backwards",
        r"(RNN\([^\n]*)(name='\w+')",
        r"\1go_backwards=True, \2",
        needs="custom_layers",
    ),
    Mutation(
        "taps in another order",
        r"(?s)(tapped\(.*?)(\[[^\]]*\]|(?:self\.)?params\.taps)(?=[,)])",
        r"\1\2[::-1]",
    ),
    Mutation(
        "block's `dtype` left out",
        r"(Head\(.*?)dtype='mixed_float16',? ?",
        r"\1",
    ),
    Mutation(
        "function with another result",
        r"(?m)^    return (.*)",
        r"    return 2 * (\1)",
        "functions.py",
    ),
    # Where Keras would refuse the same values, only the message would change.
    Mutation(
        "`assert` left out",
        r"raise ValueError\('expected `width (% 2|>).*",
        "pass",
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
    Mutation("renamed attribute", r"self\.(\w*dense)\b", r"self.\1_layer", count=0),
    _argument("default spelt out", "Dense", "use_bias=True"),
]
