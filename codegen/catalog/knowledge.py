"""Facts that Keras' signatures lack, which `update.py` adds to the catalog.

Tables of arguments are keyed by `owner.argument` patterns; the first match wins.
"""

from fnmatch import fnmatchcase
from typing import Any, TypeVar

T = TypeVar("T")

_OWN_LAYER = (
    "write a `keras.Layer` subclass, list its package under `modules` in the"
    " settings, and name it by its dotted path"
)
_BASE_CLASS = "it is only a base class; name one of its subclasses"
REFUSALS = {
    "Lambda": "it wraps Python code; write the computation as an `op` step, or as a block",
    "TFSMLayer": f"it loads a foreign SavedModel; {_OWN_LAYER}",
    "TorchModuleWrapper": f"it wraps PyTorch code; {_OWN_LAYER}",
    "JaxLayer": f"it wraps JAX code; {_OWN_LAYER}",
    "FlaxLayer": f"it wraps Flax code; {_OWN_LAYER}",
    "InputLayer": "a model's inputs go under the top-level `inputs` key",
    "Layer": "it is only a base class; a block with `weights` is a layer of your own",
    "Wrapper": "it is only a base class; use `TimeDistributed` or `SpectralNormalization`",
    "Constraint": _BASE_CLASS,
    "Initializer": _BASE_CLASS,
    "LearningRateSchedule": _BASE_CLASS,
    "Loss": _BASE_CLASS,
    "Metric": _BASE_CLASS,
    "Optimizer": _BASE_CLASS,
    "Regularizer": _BASE_CLASS,
}
NOT_A_MODEL = (
    "it returns no model; scale the inputs with `Rescaling` or `Normalization`"
)

# Built on TensorFlow's string and table operations.
TENSORFLOW_ONLY = (
    "HashedCrossing",
    "Hashing",
    "IntegerLookup",
    "StringLookup",
    "TextVectorization",
)

# `**kwargs` lets these through, but Keras then ignores or refuses them.
NOT_PASSED_ON = ("decay", "factor", "input_dim", "input_length", "input_shape")

_FAMILIES = {
    "*.activation": "activation",
    "*.*_activation": "activation",
    "*.*_constraint": "constraint",
    "*.*_initializer": "initializer",
    "*.*_regularizer": "regularizer",
    "*.layer": "layer",
    "*.backward_layer": "layer",
    "*.cell": "layer",
    "*.cells": "layer",
    "Pipeline.layers": "layer",
    "*.learning_rate": "schedule",
    "*.inner_optimizer": "optimizer",
}

_FILL_MODES = "constant nearest reflect wrap"
_ENCODINGS = "int one_hot multi_hot count"
_RESIZINGS = "bilinear nearest bicubic lanczos3 lanczos5 area"
_CHOICES = {
    "*.data_format": "channels_last channels_first",
    "Conv1D.padding": "valid same causal",
    "ZeroPadding*.padding": "",
    "*.padding": "valid same",
    "Attention.score_mode": "dot concat",
    "AdditiveAttention.score_mode": "dot concat",
    "Bidirectional.merge_mode": "concat sum mul ave",
    "*.use_cudnn": "auto",
    "CategoryEncoding.output_mode": "one_hot multi_hot count binary",
    "HashedCrossing.output_mode": "int one_hot",
    "Discretization.output_mode": _ENCODINGS,
    "Hashing.output_mode": _ENCODINGS,
    "*.output_mode": f"{_ENCODINGS} tf_idf binary tf-idf",
    "*.oov_method": "floormod farmhash",
    "*.standardize": "lower_and_strip_punctuation lower strip_punctuation",
    "TextVectorization.split": "whitespace character",
    "STFTSpectrogram.mode": "log magnitude psd real imag angle stft",
    "STFT*.scaling": "density spectrum",
    "RandomFlip.mode": "horizontal vertical horizontal_and_vertical",
    "UpSampling2D.interpolation": _RESIZINGS,
    "Resizing.interpolation": _RESIZINGS,
    "*.interpolation": "bilinear nearest",
    "RandomElasticTransform.fill_mode": f"{_FILL_MODES} mirror",
    "Random*.fill_mode": _FILL_MODES,
    "*.pooling": "avg max",
    "VarianceScaling.mode": "fan_in fan_out fan_avg",
    "OrthogonalRegularizer.mode": "rows columns",
    "*.reduction": "sum_over_batch_size sum mean mean_with_sample_weight none",
}
# Keras lower-cases these before it looks.
_ANY_CASE = {
    "Adaptive*.data_format": False,
    "*.data_format": True,
    "*Conv*.padding": True,
    "UpSampling2D.interpolation": True,
}

_INTEGERS = """
    units filters groups depth_multiplier num_heads key_dim value_dim head_dim
    num_query_heads num_key_value_heads sliding_window input_dim output_dim n height
    width num_tokens num_bins max_tokens num_oov_indices output_sequence_length
    lora_rank power_iterations frame_length frame_step fft_length sequence_stride
    sequence_length num_mel_bins bins num_ops num_chains chain_depth classes
    max_number
"""
_SIZES = """
    kernel_size strides dilation_rate pool_size output_padding output_size size
    cropping axis axes shared_axes attention_axes output_shape ngrams salt
"""
_NUMBERS = """
    rate stddev dropout recurrent_dropout momentum renorm_momentum epsilon
    negative_slope max_value threshold l1 l2 sampling_rate
"""
_LISTS = "target_shape dims value_range noise_shape bin_boundaries input_shape"
_TYPES = {
    "ZeroPadding*.padding": "integer array",
    "BatchNormalization.axis": "integer",
    "Concatenate.axis": "integer",
    "GroupNormalization.axis": "integer",
    "UpSampling1D.size": "integer",
    "ELU.alpha": "number array",
    "RandomGrayscale.factor": "number",
    "RandomPerspective.scale": "number",
    "Random*.scale": "number array",
    "Random*.sigma": "number array",
    "Mosaic.offset": "number array",
    "StringLookup.*_token": "string",
    "IntegerLookup.*_token": "integer",
    "*.vocabulary": "array string",
    "*.idf_weights": "array",
    "LeakyReLU.alpha": "number",
    "*.use_cudnn": "string boolean",
    "*.name": "string",
    "*.equation": "string",
    "*.bias_axes": "string",
    "*.*factor": "number array",
    **{f"*.{name}": "integer" for name in _INTEGERS.split()},
    **{f"*.{name}": "integer array" for name in _SIZES.split()},
    **{f"*.{name}": "number" for name in _NUMBERS.split()},
    **{f"*.{name}": "array" for name in _LISTS.split()},
}
# They take null, though their default is something else.
_NULLABLE = dict.fromkeys(
    [
        "*.merge_mode",
        "*.name",
        "*.reduction",
        "*.scaling",
        "*.split",
        "*.standardize",
        "*.l?",
        "*.oov_token",
        "RandomBrightness.factor",
        "RandomRotation.factor",
        "Normalization.axis",
        "Softmax.axis",
    ],
    True,
)

_COUNTS = """
    units filters groups depth_multiplier num_heads key_dim value_dim head_dim
    num_query_heads num_key_value_heads sliding_window input_dim output_dim n height
    width num_tokens power_iterations frame_length frame_step sequence_stride
    num_mel_bins kernel_size strides dilation_rate pool_size output_size size
"""
_RANGES: dict[str, tuple[float | None, float | None]] = {
    "*Dropout*.rate": (0, 1),
    "GaussianNoise.stddev": (0, 1),
    "BatchNormalization.momentum": (0, 1),
    "GroupNormalization.groups": (-1, None),
    "*ReLU.max_value": (0, None),
    "*ReLU.negative_slope": (0, None),
    "LeakyReLU.alpha": (0, None),
    "*.threshold": (0, None),
    "*.max_tokens": (2, None),
    "*.num_oov_indices": (0, None),
    "Discretization.num_bins": (0, None),
    "*.num_bins": (1, None),
    "RandomPosterization.factor": (1, 8),
    "RandomBrightness.factor": (-1, 1),
    "RandomColorDegeneration.factor": (-1, 1),
    "RandomRotation.factor": (-1, 1),
    "RandomSaturation.factor": (-1, 1),
    "*.factor": (0, 1),
    "*.brightness_factor": (-1, 1),
    "*.saturation_factor": (-1, 1),
    "*.height_factor": (-1, 1),
    "*.width_factor": (-1, 1),
    "*.*_factor": (0, 1),
    "Random*.scale": (0, 1),
    "Random*.sigma": (0, 1),
    "Mosaic.offset": (0, 1),
    "MultiHeadAttention.dropout": (0, 1),
    "GroupedQueryAttention.dropout": (0, 1),
    "*.l?": (0, None),
    "*.output_sequence_length": (0, None),
    **{f"*.{name}": (1, None) for name in _COUNTS.split()},
}


def about_argument(
    family: str, owner: str, name: str, row: dict[str, Any]
) -> dict[str, Any]:
    """Return the fields of an `Argument` to add to `row`, which has its default."""
    key = f"{owner}.{name}"
    if family in ("activation", "op", "random"):
        return {"types": ["integer"]} if key == "round.decimals" else {}
    if taken := _match(_FAMILIES, key):
        return {"family": taken}
    choices = (_match(_CHOICES, key) or "").split()
    # Other families use these names for other things, such as a list of `axis`.
    listed = _match(_TYPES, key) if family in ("layer", "application") else None
    if isinstance(row.get("default"), bool):
        types = ["boolean"]
    else:
        types = (listed or ("string" if choices else "")).split()
    if types and (row.get("default", ...) is None or _match(_NULLABLE, key)):
        types.append("null")
    any_case = bool(choices) and _match(_ANY_CASE, key)
    fields = {"choices": choices, "types": types, "any_case": any_case}
    known: dict[str, Any] = {field: value for field, value in fields.items() if value}
    if listed and (ends := _match(_RANGES, key)):
        named = zip(("minimum", "maximum"), ends, strict=True)
        known |= {field: end for field, end in named if end is not None}
    return known


def _match(table: dict[str, T], key: str) -> T | None:
    return next((table[each] for each in table if fnmatchcase(key, each)), None)
