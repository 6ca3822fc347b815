"""KerasHub's backbones, which `make sweep-keras-hub` installs with a Keras that runs them."""

import pytest
import yaml

from codegen import api
from tests.importer.tracing.checks import assert_same_outputs, sample_for

pytestmark = pytest.mark.sweep

MOST_LINES = 119
TEXT = {"vocabulary_size": 50, "hidden_dim": 16, "intermediate_dim": 32}
BACKBONES = {
    "BertBackbone": TEXT | {"num_heads": 2, "max_sequence_length": 20},
    "GPT2Backbone": TEXT | {"num_heads": 2, "max_sequence_length": 20},
    "LlamaBackbone": TEXT | {"num_query_heads": 4, "num_key_value_heads": 2},
    "ViTBackbone": {
        "image_shape": (16, 16, 3),
        "patch_size": 4,
        "num_heads": 2,
        "hidden_dim": 16,
        "mlp_dim": 32,
    },
}


@pytest.mark.parametrize("depth", [1, 2, 12])
@pytest.mark.parametrize("name", BACKBONES)
def test_a_backbone(name, depth):
    import keras_hub

    model = getattr(keras_hub.models, name)(num_layers=depth, **BACKBONES[name])
    imported = api.import_model(model)
    assert imported.ok, imported.text
    assert imported.text.count("\n") <= MOST_LINES
    spec = yaml.safe_load(imported.text)
    assert_same_outputs(model, spec, sample_for(spec))
