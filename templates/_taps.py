"""Added to the `_support.py` of packages that tap a model, from the first comment on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import keras
from keras.src.models.functional import Functional

from ._support import _Index, _registered, _unnumbered

# ---- Tapping the inner layers of a model


def tapped(model: keras.Model, taps: str | Sequence[str]) -> keras.Model:
    """Return the part of a model that gives these layers' outputs: one, or a list."""
    if not isinstance(model, keras.Function | keras.Sequential):
        raise ValueError(
            f"`taps` needs a functional model, which {model.name!r} is not."
        )
    names = [taps] if isinstance(taps, str) else taps
    outputs = [model.get_layer(name).output for name in names]
    inputs = model.input if isinstance(model, keras.Function) else model.inputs[0]
    part = Tapped(inputs, outputs, name=model.name)
    part.gives_list = not isinstance(taps, str)
    part.number_as([*_places(model, part)])
    return part


def _places(whole: keras.Model, part: keras.Model) -> Iterator[list[Any]]:
    """Yield the part's layers in the whole's order, with the keys that each weight skips."""
    holder = keras.Layer(name="holder")
    holder.model = whole
    keys, kept = _Index(holder).keys, {layer.name for layer in part.layers}
    skipped = Counter[str]()
    for layer in whole.layers:
        own = (keys[id(weight)] for weight in layer.weights)
        stems = [[_unnumbered(key.address), _unnumbered(key.name)] for key in own]
        if layer.name in kept:
            yield [layer.name, [[skipped.pop(x, 0) for x in pair] for pair in stems]]
        else:
            skipped.update(stem for pair in stems for stem in pair)


@_registered
class Tapped(Functional):
    """A part of a model, whose weights have the keys that they have in the whole."""

    _layers: list[keras.Layer]
    gives_list = True

    def number_as(self, places: list[list[Any]]) -> None:
        order = {name: position for position, (name, _) in enumerate(places)}
        self._layers = sorted(self._layers, key=lambda x: order.get(x.name, -1))
        for name, skips in places:
            for weight, pair in zip(self.get_layer(name).weights, skips, strict=True):
                weight._skipped_addresses, weight._skipped_keys = pair

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Keras would give a list of one output as the output itself."""
        outputs = keras.tree.flatten(super().__call__(*args, **kwargs))
        return outputs if self.gives_list else outputs[0]

    def get_config(self) -> dict[str, Any]:
        def skips(weight: keras.Variable) -> list[int]:
            return [getattr(weight, f"_skipped_{x}", 0) for x in ("addresses", "keys")]

        places = [[layer.name, [*map(skips, layer.weights)]] for layer in self._layers]
        return {**super().get_config(), "places": places, "gives_list": self.gives_list}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        config = dict(config)
        places, gives_list = config.pop("places"), config.pop("gives_list")
        part = super().from_config(config, custom_objects)
        part.gives_list = gives_list
        part.number_as(places)
        return part
