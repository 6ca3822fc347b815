"""Maps each rule to the layers or ops that it handles."""

from codegen.catalog.rules.call import Rule
from codegen.catalog.rules.layers import (
    applications,
    attention,
    categorical,
    convolution,
    dense,
    elementwise,
    image_and_audio,
    merge,
    normalization,
    recurrent,
    reshape,
    wrappers,
)
from codegen.catalog.rules.ops import (
    creation,
    images,
    indices,
    linalg,
    manipulation,
    math,
    parts,
    rearrange,
)
from codegen.catalog.signature import Family


def _ranks(*patterns: str, ranks: str = "123") -> str:
    return " ".join(each.replace("#", rank) for each in patterns for rank in ranks)


RULES: dict[Family, dict[Rule, str]] = {
    "layer": {
        attention.attention: "Attention AdditiveAttention",
        attention.grouped_query: "GroupedQueryAttention",
        attention.multi_head: "MultiHeadAttention",
        convolution.adaptive_pooling: _ranks(
            "AdaptiveAveragePooling#D", "AdaptiveMaxPooling#D"
        ),
        convolution.convolution: _ranks("Conv#D"),
        convolution.depthwise: _ranks("DepthwiseConv#D", "SeparableConv#D", ranks="12"),
        convolution.global_pooling: _ranks(
            "GlobalAveragePooling#D", "GlobalMaxPooling#D"
        ),
        convolution.pooling: _ranks("AveragePooling#D", "MaxPooling#D"),
        convolution.transposed: _ranks("Conv#DTranspose"),
        dense.dense: "Dense TernaryDense",
        dense.einsum_dense: "EinsumDense",
        dense.embedding: "Embedding ReversibleEmbedding",
        elementwise.along_axes: "Softmax UnitNormalization",
        elementwise.dropout: "Dropout",
        elementwise.identity: "Identity",
        elementwise.prelu: "PReLU",
        elementwise.same_shape: """
            Activation ActivityRegularization AlphaDropout ELU GaussianDropout
            GaussianNoise LeakyReLU Masking ReLU Rescaling
        """,
        elementwise.spatial_dropout: _ranks("SpatialDropout#D"),
        categorical.category_encoding: "CategoryEncoding",
        categorical.discretization: "Discretization",
        categorical.hashed_crossing: "HashedCrossing",
        categorical.hashing: "Hashing",
        categorical.index_lookup: "IntegerLookup StringLookup",
        categorical.text_vectorization: "TextVectorization",
        merge.concatenate: "Concatenate",
        merge.dot: "Dot",
        merge.elementwise: "Add Average Maximum Minimum Multiply Subtract",
        normalization.batch_normalization: "BatchNormalization",
        normalization.group_normalization: "GroupNormalization",
        normalization.layer_normalization: "LayerNormalization",
        normalization.normalization: "Normalization",
        normalization.rms_normalization: "RMSNormalization",
        recurrent.bidirectional: "Bidirectional",
        recurrent.cell: "GRUCell LSTMCell SimpleRNNCell",
        recurrent.conv_lstm: _ranks("ConvLSTM#D"),
        recurrent.gated: "GRU LSTM SimpleRNN",
        recurrent.rnn: "RNN",
        recurrent.stacked_cells: "StackedRNNCells",
        reshape.cropping: _ranks("Cropping#D"),
        reshape.flatten: "Flatten",
        reshape.permute: "Permute",
        reshape.repeat_vector: "RepeatVector",
        reshape.reshape: "Reshape",
        reshape.upsampling: _ranks("UpSampling#D"),
        reshape.zero_padding: _ranks("ZeroPadding#D"),
        image_and_audio.augmentation: """
            AugMix AutoContrast ContrastLimitedAdaptiveHistogramEqualization CutMix
            Equalization MaxNumBoundingBoxes MixUp Mosaic RandAugment RandomBrightness
            RandomColorDegeneration RandomColorJitter RandomContrast
            RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur
            RandomGrayscale RandomHue RandomInvert RandomPerspective
            RandomPosterization RandomRotation RandomSaturation RandomSharpness
            RandomShear RandomTranslation RandomZoom Solarization
        """,
        image_and_audio.mel_spectrogram: "MelSpectrogram",
        image_and_audio.resizing: "CenterCrop RandomCrop Resizing",
        image_and_audio.stft_spectrogram: "STFTSpectrogram",
        wrappers.pipeline: "Pipeline",
        wrappers.spectral_normalization: "SpectralNormalization",
        wrappers.time_distributed: "TimeDistributed",
    },
    "application": {applications.application: "*"},
    "op": {
        manipulation.broadcast_to: "broadcast_to",
        manipulation.concatenate: "concatenate",
        manipulation.expand_dims: "expand_dims",
        manipulation.move_axes: "moveaxis swapaxes",
        manipulation.pad: "pad",
        manipulation.ravel: "ravel",
        manipulation.repeat: "repeat",
        manipulation.reshape: "reshape",
        manipulation.split: "split",
        manipulation.squeeze: "squeeze",
        manipulation.stack: "stack",
        manipulation.tile: "tile",
        manipulation.transpose: "transpose",
        manipulation.unstack: "unstack",
        rearrange.rearrange: "rearrange",
        parts.scatter: "scatter",
        parts.segments: "segment_max segment_sum",
        parts.slice_update: "slice_update",
        parts.sliced: "slice",
        images.extract_patches: "image.extract_patches",
        images.pool: "average_pool max_pool",
        images.resize: "image.resize",
        images.shuffle_pixels: "depth_to_space space_to_depth",
        indices.get_item: "get_item",
        indices.one_hot: "one_hot",
        indices.sort: "argsort sort",
        indices.take: "take",
        indices.take_along_axis: "take_along_axis",
        indices.top_k: "top_k",
        creation.arange: "arange",
        creation.converted: """
            array cast convert_to_tensor full_like ones_like saturate_cast zeros_like
        """,
        creation.dtype_of: "dtype",
        creation.grids: "meshgrid",
        creation.filled: "full ones zeros",
        creation.linspace: "linspace",
        creation.matrix: "eye tri",
        creation.ndim: "ndim",
        creation.shape: "shape",
        math.accumulation: "cumprod cumsum",
        math.activation: """
            celu elu gelu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu
            log_sigmoid log_softmax normalize relu relu6 selu sigmoid silu soft_shrink
            softmax softplus softsign sparse_plus sparse_sigmoid sparsemax squareplus
            tanh_shrink threshold erf erfc erfinv rsqrt layer_normalization
            rms_normalization batch_normalization
        """,
        math.arithmetic: """
            abs absolute add clip floor_divide maximum minimum mod multiply negative power sign
            square subtract
        """,
        math.comparison: """
            equal greater greater_equal isclose isfinite isinf isnan less less_equal
            logical_and logical_not logical_or logical_xor not_equal
        """,
        math.floating: """
            arccos arccosh arcsin arcsinh arctan arctan2 arctanh ceil cos cosh divide
            divide_no_nan exp exp2 expm1 floor hypot log log10 log1p log2 logaddexp
            reciprocal sin sinh sqrt tan tanh true_divide
        """,
        math.glu: "glu",
        math.moments: "moments",
        math.reduction: """
            all any argmax argmin count_nonzero logsumexp max mean median min norm prod
            std sum var
        """,
        math.unchanged: """
            copy flip nan_to_num roll round scatter_update stop_gradient tril triu
        """,
        math.where: "where",
        linalg.attention: "dot_product_attention",
        linalg.einsum: "einsum",
        linalg.matmul: "matmul",
        linalg.outer: "outer",
        linalg.tensordot: "tensordot",
    },
    "random": {
        creation.categorical: "categorical",
        creation.filled: "beta binomial gamma normal randint truncated_normal uniform",
        math.unchanged: "dropout shuffle",
    },
}
