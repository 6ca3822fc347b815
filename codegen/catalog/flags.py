"""How Keras' layers and functions behave, where their signatures do not show it.

`update.py` copies the flags into the catalog's data, and the tests hold each to Keras.
"""

from fnmatch import fnmatchcase

from codegen.catalog.signature import Flag

# The arguments of a call that give a layer its mask, in place of its input's.
MASK_ARGUMENTS = frozenset(
    {"mask", "attention_mask", "key_mask", "query_mask", "value_mask"}
)

# By family and flag, patterns of names.
_FLAGGED: dict[str, dict[Flag, str]] = {
    "layer": {
        "gives_compute_dtype": """
            Dense EinsumDense Conv?D Conv?DTranspose DepthwiseConv?D SeparableConv?D
            *Embedding BatchNormalization GroupNormalization LayerNormalization
            GroupedQueryAttention MultiHeadAttention GRU LSTM SimpleRNN
            Rescaling
        """,
        "keeps_dtype": """
            *Pooling?D Cropping?D UpSampling?D ZeroPadding?D *Dropout* GaussianNoise
            *ELU *ReLU Activation ActivityRegularization Softmax
            RMSNormalization UnitNormalization
            Add Average Concatenate Dot Maximum Minimum Multiply Subtract
            Flatten Identity Masking Permute RepeatVector Reshape
        """,
        "makes_mask": "Masking",
        "passes_mask": """
            Activation ActivityRegularization *ELU *ReLU Softmax *Dropout* GaussianNoise
            Add Average Concatenate Dot Maximum Minimum Multiply Subtract
            Dense TernaryDense Identity Masking Rescaling *Attention GlobalAveragePooling1D
            Normalization BatchNormalization GroupNormalization LayerNormalization
            UnitNormalization Bidirectional *LSTM ConvLSTM?D GRU *RNN TimeDistributed
        """,
        "uses_mask": """
            *Attention BatchNormalization GlobalAveragePooling1D
            Bidirectional *LSTM ConvLSTM?D GRU *RNN
        """,
        "deletes_masks": "MultiHeadAttention",
        "may_return_input": """
            Activation ActivityRegularization *Dropout* GaussianNoise Identity
        """,
        "adds_loss": "ActivityRegularization",
        "updates_state": "BatchNormalization SpectralNormalization",
        "ignores_policy": "HashedCrossing Hashing",
        "ignores_training": "Dense EinsumDense",
        "trains_sublayers": "Pipeline",
        "builds_constants": "Normalization",
        "misses_sublayers": "ConvLSTM?D GroupedQueryAttention MultiHeadAttention",
    },
    "op": {
        "returns_list": """
            array_split dsplit eig eigh fft fft2 hsplit ifft2 lu_factor meshgrid moments
            qr rfft shape slogdet split stft svd top_k unstack vsplit
        """,
        "keeps_dtype": """
            abs absolute broadcast_to concatenate cos cumsum einsum elu erf exp
            expand_dims flip gelu hard_sigmoid hard_silu leaky_relu log log1p log_softmax
            max mean min moveaxis negative outer pad relu relu6 repeat reshape roll rsqrt
            sigmoid silu sin softmax softplus split sqrt square squeeze stack std
            stop_gradient sum swapaxes tanh tile transpose tril triu unstack var
            ones_like zeros_like
        """,
        "may_return_input": "cast convert_to_tensor",
        "keeps_integers": """
            abs broadcast_to concatenate cumsum expand_dims flip max min ones_like repeat
            reshape roll split squeeze stack sum swapaxes tile transpose unstack zeros_like
        """,
        "gives_indices": "argmax argmin argsort top_k",
        "gives_default_floats": "eye one_hot ones zeros",
        "picks_items": "take take_along_axis",
        "promotes": """
            add clip divide matmul maximum minimum mod multiply power subtract
            true_divide where
        """,
        "compares": "equal greater greater_equal less less_equal not_equal",
    },
    "application": {"reads_its_name": "ConvNeXt* EfficientNetV2*"},
    "random": {"draws_floats": "normal truncated_normal uniform"},
}


def flags_of(family: str, name: str) -> list[Flag]:
    short = name.rpartition(".")[2]
    return [
        flag
        for flag, patterns in _FLAGGED.get(family, {}).items()
        if any(fnmatchcase(short, pattern) for pattern in patterns.split())
    ]
