"""Prints the median time to save and to load ResNet50's weights, with Adam's state.

python weight_files.py REPEATS MODEL...

A model is a style of the generated package, or `plain` for Keras' own ResNet50.
"""

import json
import statistics
import sys
import time
from importlib import import_module
from typing import Any

import keras


def built(name: str) -> Any:
    if name == "plain":
        model = keras.applications.ResNet50(weights=None)
    else:
        model = import_module(f"generated.resnet50.{name}").build_model()
    assert model.count_params() == 25_636_712
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    return model


def main(repeats: str, *names: str) -> None:
    models = {name: built(name) for name in names}
    seconds: dict[str, dict[str, list[float]]] = {
        method: {name: [] for name in names}
        for method in ("save_weights", "load_weights")
    }
    for turn in range(int(repeats)):
        for name, model in models.items():
            model.optimizer.iterations.assign(turn + 1)
            for method, times in seconds.items():
                start = time.perf_counter()
                getattr(model, method)(f"{name}.weights.h5")
                times[name].append(time.perf_counter() - start)
                saved = int(model.optimizer.iterations)
                model.optimizer.iterations.assign(0)
            assert saved == turn + 1
    medians = {
        method: {name: statistics.median(each) for name, each in times.items()}
        for method, times in seconds.items()
    }
    print(json.dumps(medians))


if __name__ == "__main__":
    main(*sys.argv[1:])
