"""Maps each rule, as `folder.module.function`, to the layers or ops that it handles."""

from codegen.catalog.signature import Family


def _ranks(*patterns: str, ranks: str = "123") -> str:
    return " ".join(each.replace("#", rank) for each in patterns for rank in ranks)


RULES: dict[Family, dict[str, str]] = {
    "layer": {
        "layers.attention.attention": "Attention AdditiveAttention",
        "layers.attention.grouped_query": "GroupedQueryAttention",
        "layers.attention.multi_head": "MultiHeadAttention",
        "layers.convolution.adaptive_pooling": _ranks(
            "AdaptiveAveragePooling#D", "AdaptiveMaxPooling#D"
        ),
        "layers.convolution.convolution": _ranks("Conv#D"),
        "layers.convolution.depthwise": _ranks(
            "DepthwiseConv#D", "SeparableConv#D", ranks="12"
        ),
        "layers.convolution.global_pooling": _ranks(
            "GlobalAveragePooling#D", "GlobalMaxPooling#D"
        ),
        "layers.convolution.pooling": _ranks("AveragePooling#D", "MaxPooling#D"),
        "layers.convolution.transposed": _ranks("Conv#DTranspose"),
        "layers.dense.dense": "Dense TernaryDense",
        "layers.dense.einsum_dense": "EinsumDense",
        "layers.dense.embedding": "Embedding ReversibleEmbedding",
        "layers.elementwise.along_axes": "Softmax UnitNormalization",
        "layers.elementwise.dropout": "Dropout",
        "layers.elementwise.identity": "Identity",
        "layers.elementwise.prelu": "PReLU",
        "layers.elementwise.same_shape": """
            Activation ActivityRegularization AlphaDropout ELU GaussianDropout
            GaussianNoise LeakyReLU Masking ReLU Rescaling
        """,
        "layers.elementwise.spatial_dropout": _ranks("SpatialDropout#D"),
        "layers.categorical.category_encoding": "CategoryEncoding",
        "layers.categorical.discretization": "Discretization",
        "layers.categorical.hashed_crossing": "HashedCrossing",
        "layers.categorical.hashing": "Hashing",
        "layers.categorical.index_lookup": "IntegerLookup StringLookup",
        "layers.categorical.text_vectorization": "TextVectorization",
        "layers.merge.concatenate": "Concatenate",
        "layers.merge.dot": "Dot",
        "layers.merge.elementwise": "Add Average Maximum Minimum Multiply Subtract",
        "layers.normalization.batch_normalization": "BatchNormalization",
        "layers.normalization.group_normalization": "GroupNormalization",
        "layers.normalization.layer_normalization": "LayerNormalization",
        "layers.normalization.normalization": "Normalization",
        "layers.normalization.rms_normalization": "RMSNormalization",
        "layers.recurrent.bidirectional": "Bidirectional",
        "layers.recurrent.cell": "GRUCell LSTMCell SimpleRNNCell",
        "layers.recurrent.conv_lstm": _ranks("ConvLSTM#D"),
        "layers.recurrent.gated": "GRU LSTM SimpleRNN",
        "layers.recurrent.rnn": "RNN",
        "layers.recurrent.stacked_cells": "StackedRNNCells",
        "layers.reshape.cropping": _ranks("Cropping#D"),
        "layers.reshape.flatten": "Flatten",
        "layers.reshape.permute": "Permute",
        "layers.reshape.repeat_vector": "RepeatVector",
        "layers.reshape.reshape": "Reshape",
        "layers.reshape.upsampling": _ranks("UpSampling#D"),
        "layers.reshape.zero_padding": _ranks("ZeroPadding#D"),
        "layers.image_and_audio.augmentation": """
            AugMix AutoContrast ContrastLimitedAdaptiveHistogramEqualization CutMix
            Equalization MaxNumBoundingBoxes MixUp Mosaic RandAugment RandomBrightness
            RandomColorDegeneration RandomColorJitter RandomContrast
            RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur
            RandomGrayscale RandomHue RandomInvert RandomPerspective
            RandomPosterization RandomRotation RandomSaturation RandomSharpness
            RandomShear RandomTranslation RandomZoom Solarization
        """,
        "layers.image_and_audio.mel_spectrogram": "MelSpectrogram",
        "layers.image_and_audio.resizing": "CenterCrop RandomCrop Resizing",
        "layers.image_and_audio.stft_spectrogram": "STFTSpectrogram",
        "layers.wrappers.pipeline": "Pipeline",
        "layers.wrappers.spectral_normalization": "SpectralNormalization",
        "layers.wrappers.time_distributed": "TimeDistributed",
    },
    "application": {"layers.applications.application": "*"},
    "op": {
        "ops.manipulation.broadcast_to": "broadcast_to",
        "ops.manipulation.concatenate": "concatenate",
        "ops.manipulation.expand_dims": "expand_dims",
        "ops.manipulation.move_axes": "moveaxis swapaxes",
        "ops.manipulation.pad": "pad",
        "ops.manipulation.ravel": "ravel",
        "ops.manipulation.repeat": "repeat",
        "ops.manipulation.reshape": "reshape",
        "ops.manipulation.split": "split",
        "ops.manipulation.squeeze": "squeeze",
        "ops.manipulation.stack": "stack",
        "ops.manipulation.tile": "tile",
        "ops.manipulation.transpose": "transpose",
        "ops.manipulation.unstack": "unstack",
        "ops.images.extract_patches": "image.extract_patches",
        "ops.images.pool": "average_pool max_pool",
        "ops.images.resize": "image.resize",
        "ops.images.shuffle_pixels": "depth_to_space space_to_depth",
        "ops.indices.get_item": "get_item",
        "ops.indices.one_hot": "one_hot",
        "ops.indices.sort": "argsort sort",
        "ops.indices.take": "take",
        "ops.indices.take_along_axis": "take_along_axis",
        "ops.indices.top_k": "top_k",
        "ops.creation.arange": "arange",
        "ops.creation.converted": """
            array cast convert_to_tensor full_like ones_like saturate_cast zeros_like
        """,
        "ops.creation.filled": "full ones zeros",
        "ops.creation.linspace": "linspace",
        "ops.creation.matrix": "eye tri",
        "ops.creation.ndim": "ndim",
        "ops.creation.shape": "shape",
        "ops.math.accumulation": "cumprod cumsum",
        "ops.math.activation": """
            celu elu gelu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu
            log_sigmoid log_softmax normalize relu relu6 selu sigmoid silu soft_shrink
            softmax softplus softsign sparse_plus sparse_sigmoid sparsemax squareplus
            tanh_shrink threshold erf erfc erfinv rsqrt layer_normalization
            rms_normalization batch_normalization
        """,
        "ops.math.arithmetic": """
            abs absolute add clip floor_divide maximum minimum mod multiply negative power sign
            square subtract
        """,
        "ops.math.comparison": """
            equal greater greater_equal isclose isfinite isinf isnan less less_equal
            logical_and logical_not logical_or logical_xor not_equal
        """,
        "ops.math.floating": """
            arccos arccosh arcsin arcsinh arctan arctan2 arctanh ceil cos cosh divide
            divide_no_nan exp exp2 expm1 floor hypot log log10 log1p log2 logaddexp
            reciprocal sin sinh sqrt tan tanh true_divide
        """,
        "ops.math.glu": "glu",
        "ops.math.reduction": """
            all any argmax argmin count_nonzero logsumexp max mean median min norm prod
            std sum var
        """,
        "ops.math.unchanged": """
            copy flip nan_to_num roll round stop_gradient tril triu
        """,
        "ops.math.where": "where",
        "ops.linalg.attention": "dot_product_attention",
        "ops.linalg.einsum": "einsum",
        "ops.linalg.matmul": "matmul",
        "ops.linalg.outer": "outer",
        "ops.linalg.tensordot": "tensordot",
    },
    "random": {
        "ops.creation.categorical": "categorical",
        "ops.creation.filled": "beta binomial gamma normal randint truncated_normal uniform",
        "ops.math.unchanged": "dropout shuffle",
    },
}
