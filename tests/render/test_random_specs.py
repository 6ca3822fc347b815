import json
import tempfile
from pathlib import Path

import black
import keras
import pytest
from hypothesis import Phase, given, note, seed, settings

from codegen.program.interpret.walk import walk
from codegen.spec.text.yaml_writer import dump_spec
from codegen.verify.cases.coverage import parameter_cases
from codegen.verify.package import verify_package
from codegen.verify.package_loader import loaded_package
from tests.render.linters import assert_lints
from tests.render.random_specs import random_specs
from tests.support import compiled, written


def check(path, folder):
    program, package = compiled(path, folder), written(path, folder)

    assert_lints(package)
    for module in package.glob("*.py"):
        source = module.read_text(encoding="utf-8")
        assert black.format_str(source, mode=black.Mode()) == source

    outcome = verify_package(package)
    assert outcome.status == "equivalent", outcome.findings
    for params in parameter_cases(program).cases[:2]:
        outcome = verify_package(package, params, level="light")
        assert outcome.status == "equivalent", (params, outcome.findings)

    trace = walk(program, {})
    with loaded_package(package) as loaded:
        model = loaded.functional.build_model()
    assert trace.total("params") == (model.count_params(), True)
    trainable = sum(weight.numpy().size for weight in model.trainable_weights)
    assert trace.total("trainable_params").known == trainable
    shapes = [flow.shape for flows in trace.outputs.values() for flow in flows]
    assert sorted(shapes, key=len) == sorted((x.shape for x in model.outputs), key=len)


def check_mixed_precision(path, folder):
    """Operators stay operators only where dtypes cannot mix, which this puts to the test."""
    keras.config.set_dtype_policy("mixed_float16")
    try:
        outcome = verify_package(written(path, folder), level="light")
    finally:
        keras.config.set_dtype_policy("float32")
    assert outcome.status == "equivalent", outcome.findings


def check_specs(count, number, check=check):
    """Check `count` different specs. Shrinking would take Keras too long."""
    seen = set()

    @seed(number)
    @settings(max_examples=count * 4, phases=[Phase.generate])
    @given(random_specs())
    def run(spec):
        # Hypothesis starts with the plainest spec, and varies each one a few times.
        outline = json.dumps([spec["inputs"], [min(step) for step in spec["layers"]]])
        if len(seen) < count and outline not in seen:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "spec.yaml")
                path.write_text(dump_spec(spec), encoding="utf-8")
                note(dump_spec(spec))
                check(path, path.parent)
            seen.add(outline)

    run()
    assert len(seen) == count


def test_random_specs_generate_lint_and_verify():
    check_specs(6, 0)


def test_random_specs_agree_in_mixed_precision():
    check_specs(12, 0, check_mixed_precision)


@pytest.mark.sweep
@pytest.mark.parametrize("number", range(1, 41))
def test_a_thousand_random_specs(number):
    check_specs(25, number)
