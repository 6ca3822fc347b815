"""Trains packages on two logical CPU devices, and prints what happened as JSON.

Devices are fixed when a backend starts, so this runs in a process of its own.
"""

import json
import sys
from contextlib import nullcontext
from pathlib import Path

import keras

from codegen.render.styles.names import DEFAULT_STYLES
from codegen.verify.package_loader import loaded_package
from tests.models.tasks import losses, prepared, task_for

# In the others, random draws or batch statistics depend on how a batch is split.
SPLIT_EXACTLY = ("gpt", "ticket_router")


def mirrored_strategy():
    import tensorflow as tf

    halves = [tf.config.LogicalDeviceConfiguration()] * 2
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, halves)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    return strategy.scope, lambda value: len(strategy.experimental_local_results(value))


def data_parallel():
    import jax

    jax.config.update("jax_num_cpu_devices", 2)
    distribution = keras.distribution.DataParallel()
    return distribution.scope, lambda value: len(value.devices())


def train(package, task, style, scope, start):
    with scope():
        model = prepared(package, style, task)
        if start.name in SPLIT_EXACTLY:
            # Adam squares each row of a sparse gradient on its own, so splits matter.
            model.compile(keras.optimizers.SGD(0.2), model.loss)
        package.copy_weights(start, model)
        return model, losses(model, task, steps=4)


def main(folders):
    on_jax = keras.backend.backend() == "jax"
    scope, count_copies = data_parallel() if on_jax else mirrored_strategy()
    results = {}
    for folder in folders:
        keras.utils.set_random_seed(0)
        task = task_for(folder.name)
        result = results[folder.name] = {}
        with loaded_package(folder) as package:
            start = package.functional.build_model(task.params)
            for style in DEFAULT_STYLES:
                model, history = train(package, task, style, scope, start)
                copies = {count_copies(weight.value) for weight in model.weights}
                result[style] = {"losses": history, "copies": sorted(copies)}
            if start.name in SPLIT_EXACTLY:
                _, result["alone"] = train(
                    package, task, "functional", nullcontext, start
                )
    print(json.dumps(results))


if __name__ == "__main__":
    main(map(Path, sys.argv[1:]))
