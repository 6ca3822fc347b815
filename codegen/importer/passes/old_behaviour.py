"""Adds the steps with which today's layers compute what the saved ones did."""

from typing import NamedTuple

from codegen.findings import Finding, Place
from codegen.importer.config import differences
from codegen.importer.config.differences import KERAS_1, KERAS_2, Version
from codegen.importer.config.layers import with_defaults
from codegen.importer.graph import (
    Graph,
    GraphNode,
    GraphTensor,
    InputRef,
    Layer,
    all_graphs,
    inner_graph,
    layers_of,
)
from codegen.importer.passes.deleted_masks import with_deleted_masks
from codegen.importer.passes.mask_rules import attention_beside_masks
from codegen.importer.passes.old_masks import (
    drop_implied_masks,
    masked_custom_layers,
    with_ignored_masks,
    with_lost_masks,
    with_old_masks,
)
from codegen.importer.passes.theano_padding import differently_padded, pad_as_theano
from codegen.importer.readers.source import Source

# Keras 3 saves the mask among a call's arguments. Before, only the layer's code told.
_MASK_ADVICE = (
    "Its input has a mask, and the file does not say if it passed that on. If it did, "
    "as with `supports_masking`, an `op` loses it: give it to the layers that read it, "
    "as in `from: {sequences: _, mask: 'ops.not_equal(ids, 0)'}`"
)


class Restored(NamedTuple):
    # The graph that was given, or a new one that has its layers.
    graph: Graph
    # Whether today's Keras, loading the file itself, would mask or crop differently.
    is_outdated: bool


def with_old_behaviour(
    root: Graph, source: Source, warnings: list[Finding]
) -> Restored:
    """Raises `ValueError` if the model is too large with its nested ones opened."""

    def warn(message: str, help: str) -> None:
        warnings.append(Finding(message, Place(source.path), help, severity="warning"))

    # A JSON file of Keras 3 does not state its version, and is taken to be recent.
    is_known = source.release or source.version <= KERAS_2
    version = source.version if is_known else differences.ANY
    if version > KERAS_2:
        drop_implied_masks(root)
    else:
        for layer in masked_custom_layers(root, version):
            layer.todo = f"{layer.todo}. {_MASK_ADVICE}"
    if source.backend == "theano":
        pad_as_theano(root)
    elif version <= KERAS_1 and not source.backend and differently_padded(root):
        warn(
            "the file does not name its backend; `same` padding is taken as TensorFlow's",
            'if it was Theano, add "backend": "theano" at the top of the config',
        )
    has_crops = version <= differences.LAST_TO_RESIZE_CROPS and _resize_after_crops(
        root
    )
    is_dropping = source.release == differences.DROPS_RECURRENT_MASKS
    if version > KERAS_2 and (
        lost := with_ignored_masks(root, version, passes_on=not is_dropping)
    ):
        warn(
            "Keras 3 gives no mask to a recurrent layer that has an `initial_state`; "
            "`ops.copy` steps do the same in the spec",
            "remove them to have it ignore padding, which changes the outputs",
        )
        root = lost
    if is_dropping and (lost := with_lost_masks(root)):
        warn(
            f"Keras {source.release} drops the mask after a recurrent layer or wrapper; "
            "`ops.copy` steps do the same in the spec",
            "remove them to have later layers ignore padding, which changes the outputs",
        )
        root = lost
    if version > differences.LAST_TO_KEEP_ATTENDED_MASKS and (
        lost := with_deleted_masks(root)
    ):
        warn(
            "MultiHeadAttention deletes the masks of its inputs, so later layers that read "
            "them saw padding; `ops.copy` steps do the same in the spec",
            "remove them to have those layers ignore padding, which changes the outputs",
        )
        root = lost
    graph = _restore_masks(root, version)
    is_averaging = version <= differences.LAST_TO_AVERAGE_PADDED_STEPS and any(
        layer.arguments.get("dropout") for layer in attention_beside_masks(root)
    )
    if is_averaging and version > differences.LAST_TO_KEEP_ATTENDED_MASKS:
        warn(
            "attention with dropout gave padded steps the mean value, and gives them zeros now",
            "this matters only if a later layer ignores the mask; `verify --against --data` shows it",
        )
    return Restored(graph, has_crops or is_averaging or graph is not root)


def _restore_masks(root: Graph, version: Version) -> Graph:
    if version > differences.LAST_TO_KEEP_ATTENDED_MASKS:
        return root
    for outer in all_graphs(root):
        for layer in layers_of(outer.nodes):
            inner = None if layer.graph else inner_graph(layer)
            if inner and (new := with_old_masks(inner, version)):
                inner.nodes, inner.outputs = new.nodes, new.outputs
    return with_old_masks(root, version) or root


def _resize_after_crops(root: Graph) -> bool:
    """In inference RandomCrop used to resize, where it now passes the image through."""
    has_crops = False
    for graph in all_graphs(root):
        nodes = []
        for node in graph.nodes:
            nodes.append(node)
            crop = node.action
            if isinstance(crop, Layer) and crop.type == "RandomCrop" and not crop.todo:
                has_crops = True
                kept = {
                    k: crop.arguments[k] for k in ("height", "width", "data_format")
                }
                resizing = with_defaults("Resizing", crop_to_aspect_ratio=True, **kept)
                results, node.outputs = node.outputs, [GraphTensor()]
                nodes.append(
                    GraphNode(resizing, node.outputs, results, {"inputs": InputRef(0)})
                )
        graph.nodes = nodes
    return has_crops
