"""What several tests do with an imported model."""

import itertools
from pathlib import Path

import yaml

from codegen import api
from codegen.program.compiler import compile_spec
from codegen.program.interpret.walk import walk
from tests.importer.saved import write_json

FILES = Path(__file__).parent / "old_versions" / "files"
_NUMBERS = itertools.count()


def trace_of(spec):
    compiled = compile_spec(spec)
    assert compiled.program, compiled.findings
    return walk(compiled.program, {})


def counts_and_shapes(spec):
    trace = trace_of(spec)
    flows = [flow for flows in trace.outputs.values() for flow in flows]
    return trace.total("params").known, [list(flow.shape) for flow in flows]


def spec_of(folder, model, **options):
    """Import a config, see that the spec is valid, and return its data."""
    spec = folder / "net.yaml"
    imported = api.import_model(write_json(folder, model), spec, force=True, **options)
    assert imported.ok, imported.findings
    trace_of(spec)
    return yaml.safe_load(imported.text)


def imported_spec(folder, model, **options):
    spec = folder / f"net_{next(_NUMBERS)}.yaml"
    imported = api.import_model(model, spec, **options)
    assert imported.ok, imported.findings
    return spec


def generated(spec):
    """Generate beside the spec, and return the package's folder."""
    output = spec.parent / "generated"
    report = api.generate([spec], output=output)
    assert report.ok, report.findings
    return output / spec.stem


def against(spec, model, save_weights=None, data=None):
    from codegen.verify.against.compare import compare

    return compare(spec, (), generated(spec), {}, model, save_weights, data=data)


def assert_matches(spec, model):
    outcome = against(spec, model)
    assert outcome.status == "equivalent", outcome.findings
    assert outcome.difference is not None, outcome.findings


def written(folder, text):
    (spec := folder / f"net_{next(_NUMBERS)}.yaml").write_text(text)
    return spec


def said(outcome):
    """Return all the words of an outcome's only finding."""
    (finding,) = outcome.findings
    return "\n".join([finding.message, *finding.notes, finding.help or ""])
