"""Which rule lowers which layer or function."""

from codegen.micro.rules import (
    activations,
    arithmetic,
    convolution,
    layout,
    normalization,
    products,
    recurrent,
)
from codegen.micro.rules.call import Rule

_LAYERS: dict[Rule, str] = {
    activations.activation: "Activation",
    activations.function: "ELU LeakyReLU",
    activations.prelu: "PReLU",
    activations.relu: "ReLU",
    activations.softmax: "Softmax",
    arithmetic.merge: "Add Average Maximum Minimum Multiply Subtract",
    convolution.convolution: "Conv1D Conv2D",
    convolution.depthwise: "DepthwiseConv1D DepthwiseConv2D",
    convolution.global_pooling: """
        GlobalAveragePooling1D GlobalAveragePooling2D GlobalMaxPooling1D
        GlobalMaxPooling2D
    """,
    convolution.pooling: "AveragePooling1D AveragePooling2D MaxPooling1D MaxPooling2D",
    convolution.separable: "SeparableConv1D SeparableConv2D",
    convolution.transposed: "Conv1DTranspose Conv2DTranspose",
    convolution.convolution_3d: "Conv3D",
    layout.concatenate: "Concatenate",
    layout.crop: "Cropping1D Cropping2D",
    layout.permute: "Permute",
    layout.repeat: "RepeatVector",
    layout.reshape: "Flatten Reshape",
    layout.resizing: "Resizing",
    layout.unchanged: """
        ActivityRegularization AlphaDropout Dropout GaussianDropout GaussianNoise
        Identity RandomBrightness RandomContrast RandomFlip RandomRotation
        RandomTranslation RandomZoom SpatialDropout1D SpatialDropout2D
    """,
    layout.upsampling: "UpSampling1D UpSampling2D",
    layout.zero_padding: "ZeroPadding1D ZeroPadding2D",
    normalization.batch_normalization: "BatchNormalization",
    normalization.layer_normalization: "LayerNormalization",
    normalization.normalization: "Normalization",
    normalization.rescaling: "Rescaling",
    normalization.rms_normalization: "RMSNormalization",
    normalization.unit_normalization: "UnitNormalization",
    products.dense: "Dense",
    products.einsum_dense: "EinsumDense",
    products.embedding: "Embedding",
    products.multi_head_attention: "MultiHeadAttention",
    recurrent.recurrent: "GRU LSTM SimpleRNN",
}

_FUNCTIONS: dict[Rule, str] = {
    activations.function: """
        abs absolute cos elu exp gelu glu hard_sigmoid hard_silu leaky_relu log
        log_softmax negative relu relu6 rsqrt sigmoid silu sin softplus softsign sqrt
        square tanh
    """,
    activations.softmax: "softmax",
    arithmetic.binary: "add divide maximum minimum multiply power subtract true_divide",
    arithmetic.clip: "clip",
    arithmetic.reduction: "max mean min sum",
    layout.concatenate: "concatenate",
    layout.get_item: "get_item",
    layout.pad: "pad",
    layout.reshape: "expand_dims reshape squeeze",
    layout.split: "split",
    layout.transpose: "transpose",
    layout.unchanged: "stop_gradient",
    layout.unstack: "unstack",
    normalization.variance: "std var",
    products.einsum: "einsum",
    products.matmul: "matmul",
}

RULES = {
    (family, name): rule
    for family, rules in (("layer", _LAYERS), ("op", _FUNCTIONS))
    for rule, names in rules.items()
    for name in names.split()
}
