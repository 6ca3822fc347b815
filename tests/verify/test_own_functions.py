from tests.verify.mutations import Mutation
from tests.verify.test_package import said, verify_fully

SPEC = """\
inputs: {x: [3]}
layers:
  - Dense: {units: 3, activation: tests.verify.own_functions.snake}
  - op: tests.verify.own_functions.rotate(_)
  - Dense: 2
compile: {loss: mse, metrics: [tests.verify.own_functions.closeness]}
"""


def test_own_functions_pass_and_a_swap_of_them_does_not(project, tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.keras-codegen]\nmodules = ["tests"]'
    )
    outcome = verify_fully(folder := project("own", SPEC))
    assert outcome.status == "equivalent" and not outcome.findings, said(outcome)
    Mutation("", r"snake(?=, name)", "rotate").write(folder)
    assert "differ at layer `dense`" in said(verify_fully(folder))
