"""Traces the custom classes of a model's file, which the user's modules define."""

from types import ModuleType

from codegen.findings import FindingsError
from codegen.importer.config.model import has_graph
from codegen.importer.document import Document, make_document
from codegen.importer.readers.custom_classes import own_layers, rebuilt
from codegen.importer.readers.keras_errors import plain_text
from codegen.importer.readers.source import Source, refusal
from codegen.importer.tracing.importer import Request, trace_document
from codegen.importer.tracing.layer_kinds import needs_tracing

# From this release on, Keras' own layers mean what they do in the supported ones.
_SAME_MEANINGS = (3, 10)


def trace_file(source: Source, modules: list[ModuleType], request: Request) -> Document:
    if source.version >= _SAME_MEANINGS or not has_graph(source.entry):
        model = rebuilt(source, modules)
        if not request.inputs and not needs_tracing(model, request.custom):
            return make_document(source, request.custom, flat=request.flat)
        return trace_document(model, request, source)
    # Keras would give old layers today's meanings. The importer keeps the old ones, so
    # what gets traced is the code of a first spec, which names the user's classes.
    own = own_layers(source, modules)
    first = make_document(source, own | dict(request.custom), flat=request.flat)
    if not own.keys() - request.custom.keys():
        return first
    if first.todos:
        help = "import it without --module, or name more modules"
        raise refusal(
            source.path,
            f"the model cannot be run, so it cannot be traced. {first.todos[0]}",
            help,
        )
    paths = [*own.values(), *request.custom.values()]
    try:
        package = request.load(
            first.data, modules=[path.rpartition(".")[0] for path in paths]
        )
        model = package.subclass.build_model()
    except FindingsError:
        raise
    except Exception as error:
        reason = plain_text(error)
        raise refusal(
            source.path, f"the model cannot be built with these classes: {reason}"
        ) from error
    traced = trace_document(model, request)
    if "compile" in first.data:
        traced.data["compile"] = first.data["compile"]
    return traced._replace(warnings=first.warnings + traced.warnings)
