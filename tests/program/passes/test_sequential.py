from codegen.program.compiler import compile_spec

SPEC = """\
inputs:
  x: [4]
  y: [4]
blocks:
  Twice:
    layers:
      - op: inputs * 2
  Frozen:
    layers:
      - op: inputs * 2
layers:
  - {Dense: 4, from: x, name: first, as: a}
  - use: first
  - Twice
  - {Frozen: , trainable: false}
  - {Add: , from: [_, y]}
  - Dense: {unts: 4}
  - {Dense: 4, from: a, as: b}
outputs: [a, b]
"""


def test_all_mistakes_are_reported_at_once(tmp_path):
    path = tmp_path / "net.yaml"
    path.write_text(SPEC, encoding="utf-8")
    findings = compile_spec(path, styles=lambda program: ["sequential"]).findings
    reasons = {f.place.line: f.message.partition(", but ")[2] for f in findings}
    assert reasons == {
        1: "`Net` has an output other than its last step's result",
        3: "this is a second input",
        7: "an `op` is no layer",
        13: "this step calls a layer a second time",
        16: "it forks here: this step does not read just the previous result",
        17: "",
        18: "it forks here: this step does not read just the previous result",
    }
    assert [f.place.line for f in compile_spec(path).findings] == [17]
