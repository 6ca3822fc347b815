# Models that are held to the real converter and interpreter: an input's shape, then steps.
# Between them they use every rule.

dense:
  - [12]
  - Rescaling: 2.0
  - Dense: {units: 8, use_bias: false}
  - BatchNormalization
  - ReLU: {max_value: 6}
  - Dense: {units: 8, activation: relu}
  - BatchNormalization
  - Dropout: 0.1
  - AlphaDropout: 0.1
  - GaussianDropout: 0.1
  - GaussianNoise: 0.1
  - ActivityRegularization
  - Identity
  - Dense: {units: 8, activation: hard_sigmoid}
  - UnitNormalization
  - Dense: 8
  - PReLU
  - LeakyReLU
  - Activation: hard_silu
  - Dense: 1

# Which constants go into the layer before or after them, and which stay.
offsets:
  - [6, 6, 2]
  - Rescaling: {scale: 2, offset: -1}
  - Conv2D: {filters: 4, kernel_size: 3}
  - Flatten
  - op: _ + 0.5
  - Dense: {units: 4, use_bias: false}
  - Normalization: {mean: 1, variance: 2}
  - Dense: 2

subtraction_before_dense:
  - [4]
  - Normalization: {mean: 1, variance: 2, axis: null}
  - Dense: 4
  - op: _ - [1.0, 2.0, 3.0, 4.0]
  - Dense: 2

offset_before_padding:
  - [6, 6, 2]
  - Rescaling: {scale: 2, offset: -1}
  - Conv2D: {filters: 4, kernel_size: 3, padding: same}

signal:
  - [40, 3]
  - Conv1D: {filters: 8, kernel_size: 3, padding: causal, dilation_rate: 2, activation: relu}
    as: skip
  - DepthwiseConv1D: {kernel_size: 3, padding: same}
  - BatchNormalization
  - Add:
    from: [_, skip]
  - ReLU
  - SpatialDropout1D: 0.1
  - MaxPooling1D
  - SeparableConv1D: {filters: 6, kernel_size: 3, activation: silu}
  - ZeroPadding1D
  - AveragePooling1D: 2
  - Conv1DTranspose: {filters: 4, kernel_size: 3, strides: 2}
  - Cropping1D
  - {Permute: [2, 1], as: turned}
  - {GlobalMaxPooling1D: {}, as: most}
  - {GlobalAveragePooling1D: {}, from: turned}
  - {Subtract: {}, from: [most, _]}
  - Softmax

image:
  - [16, 16, 3]
  - RandomBrightness: 0.1
  - RandomContrast: 0.1
  - RandomFlip
  - RandomRotation: 0.1
  - RandomTranslation: {height_factor: 0.1, width_factor: 0.1}
  - RandomZoom: 0.1
  - Normalization
  - ZeroPadding2D
  - Conv2D: {filters: 8, kernel_size: 3, activation: tanh}
    as: skip
  - MaxPooling2D
  - DepthwiseConv2D: {kernel_size: 3, padding: same, depth_multiplier: 2}
  - SpatialDropout2D: 0.1
  - Conv2DTranspose: {filters: 4, kernel_size: 2, strides: 2, activation: relu}
  - {Concatenate: {}, from: [_, skip], as: joined}
  - GlobalAveragePooling2D
  - Dense: {units: 12, activation: sigmoid}
  - Reshape: [1, 1, 12]
  - {Multiply: {}, from: [joined, _]}
  - AveragePooling2D: 2
  - UpSampling2D: {interpolation: bilinear}
  - Cropping2D: 1
  - Resizing: {height: 6, width: 6, interpolation: nearest}
  - SeparableConv2D: {filters: 4, kernel_size: 3}
  - GlobalMaxPooling2D: {keepdims: true}
  - Flatten
  - Dense: {units: 3, activation: log_softmax}

recurrent:
  - [4, 3]
  - LSTM: {units: 6, unroll: true, return_sequences: true}
  - GRU: {units: 5, unroll: true, return_sequences: true}
  - SimpleRNN: {units: 4, unroll: true}
  - Dense: {units: 2, activation: {LeakyReLU: {}}}

long_gru: [[24, 6], {GRU: {units: 16, unroll: true}}, {Dense: 3}]
long_lstm: [[24, 6], {LSTM: {units: 16, unroll: true}}, {Dense: 3}]
long_rnn: [[24, 6], {SimpleRNN: {units: 16, unroll: true, return_sequences: true}}]
unbiased_gru: [[5, 3], {GRU: {units: 8, unroll: true, use_bias: false}}]

merges:
  - [10, 6]
  - {Dense: 6, as: a}
  - {Dense: 6, from: x, as: b}
  - {Dense: 6, from: x, as: c}
  - {Average: {}, from: [a, b]}
  - {Maximum: {}, from: [_, c]}
  - {Dense: 6, as: d}
  - {Dense: 6, from: x}
  - {Minimum: {}, from: [_, d]}

attention:
  - [12, 8]
  - LayerNormalization
  - MultiHeadAttention: {num_heads: 2, key_dim: 4}
    from: [_, _]
  - RMSNormalization
  - EinsumDense: {equation: "btc,chd->bthd", output_shape: [null, 2, 4], bias_axes: hd}
  - {op: "ops.unstack(_, axis=2)", as: [a, b]}
  - op: ops.einsum("bid,bjd->bij", a, b)
  - op: ops.matmul(ops.softmax(_), a)
  - ELU

arithmetic:
  - [10, 8]
  - op: (x - ops.mean(x, axis=1, keepdims=True)) / ops.sqrt(ops.var(x, axis=1, keepdims=True) + 0.001)
  - op: ops.add(ops.multiply(_, 2), x) ** 2
  - op: ops.subtract(ops.abs(_ - 1), ops.absolute(x))
  - op: ops.clip(ops.true_divide(_, 3), -2, 2)
  - op: ops.maximum(ops.minimum(ops.silu(_), 0.9), 0.1) * ops.rsqrt(x * x + 1)
  - op: ops.sum(_, axis=1) + ops.max(x, axis=1) + ops.min(x, axis=1)
  - op: ops.log_softmax(ops.softsign(_))

layout:
  - [10, 8]
  - op: ops.transpose(ops.stop_gradient(x)[:, 2:], (0, 2, 1))
  - op: ops.pad(ops.glu(_), ((0, 0), (1, 1), (0, 0)))
  - {op: "ops.split(_, 2, axis=1)", as: [a, b]}
  - op: ops.concatenate([ops.relu(a), ops.tanh(b), ops.leaky_relu(a)], axis=-1)
  - op: ops.squeeze(ops.expand_dims(ops.reshape(_, (-1, 60)), 1), 1)
  - op: ops.hard_sigmoid(ops.hard_silu(_)) + ops.sigmoid(ops.relu6(_))

floats:
  - [8]
  - op: ops.sin(x) + ops.cos(x * 2)
  - op: ops.square(_) + ops.negative(x) * ops.elu(_ + 1)

patterns:
  - [8, 8, 2]
  - Conv2D: {filters: 2, kernel_size: 1}
  - op: _ * ops.relu6(_ + 3) / 6
  - op: ops.square(x - _) * [1.0, 2.0]
  - op: _ * ops.hard_sigmoid(_)

# Dilated convolutions that read one tensor, alike and not.
gated_signal:
  - [64, 6]
  - {Conv1D: {filters: 6, kernel_size: 3, dilation_rate: 4, padding: causal, activation: tanh}, as: a}
  - {Conv1D: {filters: 6, kernel_size: 3, dilation_rate: 4, padding: causal, activation: sigmoid}, from: x}
  - {op: a * _, as: gated}
  - {DepthwiseConv1D: {kernel_size: 3, dilation_rate: 3, padding: same}, as: b}
  - {SeparableConv1D: {filters: 6, kernel_size: 3, dilation_rate: 3, padding: same}, from: gated}
  - op: b + _

dilated_branches:
  - [20, 18, 4]
  - {Conv2D: {filters: 8, kernel_size: 3, dilation_rate: 2, padding: same, activation: relu}, as: a}
  - {DepthwiseConv2D: {kernel_size: 3, dilation_rate: 2, padding: same}, from: x, as: b}
  - {Conv2D: {filters: 8, kernel_size: 5, dilation_rate: 2, padding: same}, from: x}
  - {Concatenate: {}, from: [a, b, _]}

joined_twice:
  - [16, 16, 3]
  - Conv2D: {filters: 4, kernel_size: 1}
  - {Concatenate: {}, from: [x, _]}
  - Conv2D: {filters: 4, kernel_size: 1}
  - {Concatenate: {}, from: [x, _]}
  - Conv2D: {filters: 4, kernel_size: 1}
  - Permute: [2, 1, 3]
  - ReLU

computed_twice:
  - [16, 16, 4]
  - {MaxPooling2D: 2, as: a}
  - {MaxPooling2D: 2, from: x, as: b}
  - {MaxPooling2D: {pool_size: 3, strides: 2, padding: same}, from: x}
  - op: ops.tanh(a) * ops.tanh(b) + _

# What the help of an obstacle recommends.
alternatives:
  - [4, 4, 2]
  - op: ops.rsqrt(x * x + 1) * -1
  - Resizing: {height: 8, width: 8, interpolation: nearest}
  - UpSampling2D: {interpolation: bilinear}

shared: [[8], {Dense: 8, name: twice}, ReLU, {use: twice}, BatchNormalization]

# None of these runs.
patches:
  - [8, 8, 2]
  - op: ops.transpose(ops.reshape(x, (-1, 2, 4, 2, 4, 2)), (0, 1, 3, 2, 4, 5))
five_axes_normalised: [[2, 3, 4, 5], UnitNormalization]
five_axes_sliced: [[2, 3, 4, 5], {op: "x[:, 1:]"}]
gelu: [[8], {op: ops.gelu(x)}]
exponential: [[8], {op: ops.exp(x)}]
logarithm: [[8], {op: ops.log(x * x + 1)}]
softplus: [[8], {op: ops.softplus(x)}]
deviation: [[4, 8], {op: "ops.std(x, axis=1)"}]
cube: [[8], {op: "ops.power(x, 3)"}]
repeated: [[8], {RepeatVector: 3}]
upsampled_signal: [[8, 2], UpSampling1D]
upsampled_image: [[8, 8, 2], UpSampling2D]
volume: [[4, 4, 4, 2], {Conv3D: {filters: 2, kernel_size: 2}}]
embedding: [{shape: [5], dtype: int32}, {Embedding: {input_dim: 9, output_dim: 4}}]
many_joined:
  - [4]
  - {repeat: 11, do: [{Dense: 2, from: x, append: parts}]}
  - {Concatenate: {}, from: parts}
