"""Runs a Keras 2 model on tf-keras. This is the whole program of a process of its own.

Each request on standard input is a method of `Server` and its arguments. Each reply is
an error's text or None, and the result.
"""

import os
import pickle
from functools import partial
from typing import Any

# The names of the nested models that hold a layer, and then its own.
Path = tuple[str, ...]


class Server:
    def __init__(self) -> None:
        import tensorflow
        import tf_keras

        self.tf, self.keras = tensorflow, tf_keras

    def open(self, config: dict[str, Any], file: str | None) -> bool:
        """Build the model, and return whether tf-keras could load the file's weights."""
        self.keras.backend.clear_session()
        self.model = self.keras.models.model_from_config(config)
        # Lists in and out, whatever the model took and gave.
        self.flat = self.keras.Model(self.model.inputs, self.model.outputs)
        if file is None:
            return False
        try:
            self.model.load_weights(file)
        except (OSError, KeyError, ValueError):
            return False
        return True

    def weights(self, paths: list[Path]) -> list[list[tuple[str, Any]]]:
        return [[(v.name, v.numpy()) for v in self._variables(path)] for path in paths]

    def assign(self, weights: dict[Path, list[Any]]) -> None:
        for path, values in weights.items():
            for variable, value in zip(self._variables(path), values, strict=True):
                variable.assign(value.astype(variable.dtype.as_numpy_dtype))
        for layer in self.model._flatten_layers():
            if isinstance(layer, self.keras.layers.Normalization):
                layer.finalize_state()

    def run(self, inputs: list[Any], watched: dict[str, Path]) -> tuple[Any, ...]:
        """Return the outputs, the added loss, and each call of a watched layer."""
        calls = []

        def record(name: str, call: Any, /, *args: Any, **kwargs: Any) -> Any:
            results = call(*args, **kwargs)
            calls.append((name, self._arrays([args, kwargs]), self._arrays(results)))
            return results

        layers = {name: self._layer(path) for name, path in watched.items()}
        for name, layer in layers.items():
            vars(layer)["call"] = partial(record, name, layer.call)
        try:
            self.flat.reset_states()
            outputs = self.flat([*map(self.tf.constant, inputs)], training=False)
        finally:
            for layer in layers.values():
                del vars(layer)["call"]
        # Keras 3 leaves out the penalties on frozen weights, which are constant.
        frozen = [x for x in self.model._flatten_layers() if not x.trainable]
        constant = [penalty() for layer in frozen for penalty in layer._callable_losses]
        loss = self._total(self.flat.losses) - self._total(constant)
        return self._arrays(outputs), loss, calls

    def _total(self, losses: list[Any]) -> float:
        return sum(float(self.tf.reduce_sum(one)) for one in losses)

    def _layer(self, path: Path) -> Any:
        layer = self.model
        for name in path:
            while not isinstance(layer, self.keras.Model):
                layer = layer.layer
            layer = layer.get_layer(name)
        return layer

    def _variables(self, path: Path) -> list[Any]:
        weights = self._layer(path).weights
        return [one for one in weights if isinstance(one, self.tf.Variable)]

    def _arrays(self, tensors: Any) -> list[Any]:
        return [
            x.numpy() for x in self.tf.nest.flatten(tensors) if self.tf.is_tensor(x)
        ]


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What TensorFlow prints must not pass for a reply.
    server = None
    while requests.peek():
        method, arguments = pickle.load(requests)
        reply: tuple[str | None, Any]
        try:
            server = server or Server()
            reply = None, getattr(server, method)(*arguments)
        except Exception as error:
            reply = f"{type(error).__name__}: {error}", None
        pickle.dump(reply, replies)
        replies.flush()
    os._exit(0)  # Unloading TensorFlow takes a second, and there is nothing to save.


if __name__ == "__main__":
    serve()
