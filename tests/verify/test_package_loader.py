import keras

from tests.support import generated


def test_unloading_a_package_unregisters_its_classes(tmp_path):
    def registered():
        return [key for key in keras.saving.get_custom_objects() if "brief>" in key]

    with generated("{name: brief, inputs: {x: [2]}, layers: [Dense: 1]}", tmp_path):
        assert "brief>functional" in registered()
    assert registered() == []
