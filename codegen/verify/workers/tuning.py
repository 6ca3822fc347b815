"""Sets up a process that runs many small operations, each only a few times.

The defaults of Python and TensorFlow suit long training runs. None of this changes
what an operation computes.
"""

import functools
import gc
import sys
import typing


def prepare_worker(threads: int) -> None:
    import keras

    gc.set_threshold(200_000)
    if keras.backend.backend() == "tensorflow":
        _prepare_tensorflow(threads)


def _prepare_tensorflow(threads: int) -> None:
    import tensorflow as tf
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.eager import context

    if sys.version_info < (3, 12):
        # Each `tf.is_tensor` would list a protocol's members again.
        members = vars(typing)["_get_protocol_attrs"]
        vars(typing)["_get_protocol_attrs"] = functools.cache(members)
    tf.debugging.disable_traceback_filtering()
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    # Optimizing a graph takes longer than running it once.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    context.ensure_initialized()
    # TensorFlow would compile a graph for each operation and each set of its attributes.
    pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(context.context()._handle, False)
