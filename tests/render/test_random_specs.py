from itertools import count, islice

import black
import keras
import pytest

from codegen.program.interpret.walk import walk
from codegen.spec.text.yaml_writer import dump_spec
from codegen.verify.cases.coverage import parameter_cases
from codegen.verify.package import verify_package
from codegen.verify.package_loader import loaded_package
from tests.oracle.random_specs import random_case
from tests.render.linters import assert_lints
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


def spec_path(number, folder):
    """Write one of the random specs that the compiler must accept."""
    cases = map(random_case, count())
    accepted = (case.spec for case in cases if not case.may_be_refused)
    path = folder / "spec.yaml"
    path.write_text(dump_spec(next(islice(accepted, number, None))), encoding="utf-8")
    return path


@pytest.mark.parametrize("number", range(6))
def test_random_specs_generate_lint_and_verify(tmp_path, number):
    check(spec_path(number, tmp_path), tmp_path)


@pytest.mark.parametrize("number", range(12))
def test_random_specs_agree_in_mixed_precision(tmp_path, number):
    check_mixed_precision(spec_path(number, tmp_path), tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize("number", range(1_000))
def test_a_thousand_random_specs(tmp_path, number):
    check(spec_path(number, tmp_path), tmp_path)
