"""The TensorFlow ops that only compute: none touches files, the network or Python.

A saved graph runs only if all of its ops are listed here.
"""

_CONTROL = """
    Assert Case CheckNumerics DisableCopyOnRead EnsureShape FakeParam Identity IdentityN
    If NoOp OptionalFromValue OptionalGetValue OptionalHasValue OptionalNone
    PartitionedCall PlaceholderWithDefault PreventGradient Snapshot
    StatefulPartitionedCall StatelessCase StatelessIf StatelessWhile StopGradient While
"""
_STATE = """
    AssignAddVariableOp AssignSubVariableOp AssignVariableOp HashTableV2
    InitializeTableV2 LookupTableExportV2 LookupTableFindV2 LookupTableImportV2
    LookupTableInsertV2 LookupTableSizeV2 MutableHashTableV2 ReadVariableOp
    ResourceGather ResourceGatherNd VariableShape
"""
_ARRAYS = """
    BatchToSpaceND Bitcast BroadcastArgs BroadcastTo Cast ConcatV2 Const DepthToSpace
    Diag DiagPart DynamicPartition DynamicStitch ExpandDims ExtractImagePatches
    ExtractVolumePatches FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars
    FakeQuantWithMinMaxVarsPerChannel Fill GatherNd GatherV2 InvertPermutation ListDiff
    LowerBound MatrixBandPart MatrixDiagPartV3 MatrixDiagV3 MatrixSetDiagV3 MirrorPad
    OneHot OnesLike Pack Pad PadV2 Range Rank Reshape ReverseSequence ReverseV2 Roll
    ScatterNd Select SelectV2 Shape ShapeN Size Slice SpaceToBatchND SpaceToDepth Split
    SplitV Squeeze StridedSlice TensorScatterAdd TensorScatterUpdate Tile Transpose
    Unique UniqueWithCounts Unpack UpperBound Where ZerosLike
    EmptyTensorList TensorListConcatV2 TensorListElementShape TensorListFromTensor
    TensorListGather TensorListGetItem TensorListLength TensorListPopBack
    TensorListPushBack TensorListReserve TensorListSetItem TensorListStack
    RaggedBincount RaggedCross RaggedGather RaggedRange RaggedTensorFromVariant
    RaggedTensorToSparse RaggedTensorToTensor RaggedTensorToVariant SparseBincount
    SparseCross SparseCrossHashed SparseCrossV2 SparseFillEmptyRows SparseReshape
    SparseSegmentMean SparseSegmentSum SparseTensorDenseMatMul SparseToDense
"""
_MATH = """
    Abs Acos Acosh Add AddN AddV2 All Angle Any ArgMax ArgMin Asin Asinh Atan Atan2 Atanh
    BatchMatMul BatchMatMulV2 BatchMatMulV3 Bincount BitwiseAnd BitwiseOr BitwiseXor
    Bucketize Ceil Cholesky ClipByValue Complex ComplexAbs Conj Cos Cosh Cross Cumprod
    Cumsum CumulativeLogsumexp DenseBincount Digamma Div DivNoNan Einsum Equal Erf Erfc
    Exp Expm1 FFT FFT2D Floor FloorDiv FloorMod Greater GreaterEqual IFFT IFFT2D IRFFT
    IRFFT2D Imag Invert IsFinite IsInf IsNan LeftShift Less LessEqual Lgamma LinSpace Log
    Log1p LogicalAnd LogicalNot LogicalOr MatMul MatrixDeterminant MatrixInverse
    MatrixSolve MatrixTriangularSolve Max Maximum Mean Min Minimum Mod Mul MulNoNan Neg
    NotEqual Pow Prod Qr RFFT RFFT2D Real RealDiv Reciprocal RightShift Rint Round Rsqrt
    SegmentMax SegmentMean SegmentMin SegmentSum SelfAdjointEigV2 Sigmoid Sign Sin Sinh
    Sqrt Square SquaredDifference Sub Sum Svd Tan Tanh TruncateDiv UnsortedSegmentMax
    UnsortedSegmentMin UnsortedSegmentSum Xdivy Xlog1py Xlogy
"""
_NETWORKS = """
    AvgPool AvgPool3D BiasAdd Conv Conv2D Conv2DBackpropInput Conv3D
    Conv3DBackpropInputV2 DepthwiseConv2dNative Dilation2D Elu FusedBatchNormV3 L2Loss
    LRN LeakyRelu LogSoftmax MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax Relu Relu6 Selu
    Softmax SoftmaxCrossEntropyWithLogits Softplus Softsign
    SparseSoftmaxCrossEntropyWithLogits TopKV2
"""
_IMAGES = """
    AdjustContrastv2 AdjustHue AdjustSaturation CombinedNonMaxSuppression CropAndResize
    HSVToRGB ImageProjectiveTransformV3 NonMaxSuppressionV3 NonMaxSuppressionV4
    NonMaxSuppressionV5 RGBToHSV ResizeArea ResizeBicubic ResizeBilinear
    ResizeNearestNeighbor ScaleAndTranslate
"""
_TEXT = """
    AsString ReduceJoin RegexFullMatch RegexReplace StaticRegexFullMatch
    StaticRegexReplace StringFormat StringJoin StringLength StringLower StringNGrams
    StringSplitV2 StringStrip StringToHashBucketFast StringToHashBucketStrong
    StringToNumber StringUpper Substr UnicodeDecode UnicodeEncode
"""
_RANDOM = """
    Multinomial RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt
    RngReadAndSkip StatelessRandomGetKeyCounter StatelessRandomNormalV2
    StatelessRandomUniformFullIntV2 StatelessRandomUniformIntV2 StatelessRandomUniformV2
    StatelessTruncatedNormalV2 TruncatedNormal
"""

COMPUTING_OPS = frozenset(
    op
    for group in (_CONTROL, _STATE, _ARRAYS, _MATH, _NETWORKS, _IMAGES, _TEXT, _RANDOM)
    for op in group.split()
)
