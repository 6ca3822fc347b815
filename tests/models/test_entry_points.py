"""The entry points of the specs give what the whole model does."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from codegen.verify.probes.random_weights import randomise
from tests.models.packages import every_style


@pytest.fixture
def entry_points(tmp_path):
    """Yield each style, and then each reloaded, with its entry points of these names."""

    def each(package, *names):
        for model in every_style(package):
            randomise(model)
            model.save(tmp_path / "model.keras")
            for source in model, keras.saving.load_model(tmp_path / "model.keras"):
                yield model, *(getattr(package, f"{n}_model")(source) for n in names)
            if hasattr(model, names[0]):
                yield model, *(getattr(model, name) for name in names)

    return each


@pytest.mark.parametrize("prompt", [1, 3])
def test_llama_decodes_token_by_token(load, entry_points, prompt):
    tokens = np.array([[5, 17, 63, 0, 8], [9, 9, 2, 40, 1]], "int32")
    for model, decode in entry_points(load("llama"), "decode"):
        cache, logits = np.zeros((2, 2, 2, 0, 2, 4), "float32"), []
        for piece in np.split(tokens, range(prompt, 5), axis=1):
            outputs = decode({"tokens": piece, "cache": cache})
            cache = np.array(outputs["new_cache"])
            logits.append(outputs["logits"])
        assert cache.shape == (2, 2, 2, 5, 2, 4)
        assert_allclose(np.concatenate(logits, axis=1), model(tokens), atol=1e-5)


def test_the_translator_decodes_what_it_encoded(load, entry_points):
    source = np.array([[5, 17, 0, 0], [9, 9, 2, 30]], "int32")
    target = np.array([[1, 4, 7], [1, 8, 0]], "int32")
    for model, encode, decode in entry_points(load("translator"), "encode", "decode"):
        texts = {"source": source, "target": target}
        logits = decode(texts | {"memory": np.array(encode(source))})
        assert_allclose(logits, model(texts), atol=1e-5)


def test_the_vq_vae_decodes_any_grid_of_codes(load, entry_points):
    images = 3 * np.random.default_rng(0).standard_normal((2, 16, 16, 1), np.float32)
    for model, encode, decode in entry_points(load("vq_vae"), "encode", "decode"):
        codes = np.array(encode(images))
        assert len(np.unique(codes)) > 2
        assert_allclose(decode(codes), model(images), atol=1e-5)
        assert decode(np.arange(6).reshape(1, 2, 3)).shape == (1, 8, 12, 1)
