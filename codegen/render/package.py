"""Decides which files a program's package has, and renders them."""

from collections.abc import Sequence
from pathlib import Path

from codegen.program.nodes import Program
from codegen.render.context import Package
from codegen.render.plan import Plan
from codegen.render.python.formatter import formatted, formatted_by_statement
from codegen.render.support import support_sections
from codegen.render.template_loader import Templates

_ALWAYS = ("__init__", "params", "weights")
_SUPPORT = "_support"


def load_templates(styles: Sequence[str], templates: Path | None = None) -> None:
    """Compile the templates that most packages need, ahead of the first one."""
    Templates(templates).load([*_ALWAYS, *styles, _SUPPORT])


def render_package(
    program: Program, styles: Sequence[str], templates: Path | None = None
) -> dict[str, str]:
    """Return each file's name and source. `templates` overrides ours, file by file."""
    package = Package(Plan(program), styles)
    wanted = {
        **dict.fromkeys((*_ALWAYS, *styles), True),
        "custom_layers": bool(package.custom_layer_names),
        "functions": bool(program.functions),
        "entry_points": bool(program.entry_points),
        "training": package.compile is not None,
    }
    render = Templates(templates).render
    modules = {name: render(name, package=package) for name in wanted if wanted[name]}
    format = formatted if templates else formatted_by_statement
    sources = {name: format(module.source) for name, module in modules.items()}
    needed = set().union(*(module.support_names for module in modules.values()))
    additions = render(_SUPPORT, package=package, needed=needed).source.strip()
    sections = [
        *support_sections(needed),
        *([formatted(additions)] if additions else []),
    ]
    sources[_SUPPORT] = "\n\n".join(sections)
    return {f"{name}.py": sources[name] for name in sorted(sources)}
