"""Loads a spec with all that it imports and extends, as one self-contained spec."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from codegen import limits
from codegen.findings import Finding, FindingsError, Place, did_you_mean, quote
from codegen.path_errors import why_unreachable
from codegen.spec.default_names import camel_case, default_name, package_name
from codegen.spec.models import Alias, Block, Function, Parameter, Record, Spec
from codegen.spec.text.reader import SUFFIXES, read_tree
from codegen.spec.text.tree import Node
from codegen.spec.validate import check_whole

# What a spec defines by name, and what an import brings.
Definition = Record | Alias | Function | Block
# Returns a file's bytes, or None if there is no such file.
Reader = Callable[[Path], bytes | None]


class LoadedSpec(NamedTuple):
    path: Path
    # A Python identifier that is no keyword.
    name: str
    # With `extends`, `rebind` and `imports` applied. Absent if a file is unreadable.
    spec: Spec | None
    # The names of the definitions that came from imports.
    imported: frozenset[str]
    findings: list[Finding]
    # Every file read or looked for, with its bytes.
    sources: dict[Path, bytes | None]


def load_spec(path: Path, read: Reader | None = None) -> LoadedSpec:
    """Load a spec. Whatever is wrong with the files is in the result's `findings`.

    `read` takes the place of the disk, as for the files of a git revision.
    """
    loader = _SpecLoader(read)
    try:
        unit = loader.load(path, Place(path))
    except FindingsError as error:  # There are too many mistakes to go on.
        unit = None
        loader.findings += error.findings
    findings = list(dict.fromkeys(loader.findings))  # Aliases repeat a mistake.
    if unit is None:
        name = default_name(path)
        return LoadedSpec(path, name, None, frozenset(), findings, loader.sources)
    return LoadedSpec(
        path, unit.name, unit.spec, unit.imported, findings, loader.sources
    )


class _LoadedFile(NamedTuple):
    """One file, resolved."""

    name: str
    spec: Spec
    imported: frozenset[str]
    # Its model, for the specs that import it.
    as_block: Block | None


class _SpecLoader:
    def __init__(self, read: Reader | None) -> None:
        self._reader = read
        self.findings: list[Finding] = []
        self.sources: dict[Path, bytes | None] = {}
        # Both by real path, so that a file is loaded once however it is reached.
        self._units: dict[str, _LoadedFile | None] = {}
        self._loading: dict[str, Path] = {}

    def load(self, path: Path, asked_at: Place) -> _LoadedFile | None:
        real = os.path.realpath(path)
        if path not in self.sources:
            self.sources[path] = self._read(path, asked_at)
        data = self.sources[path]
        if data is None or not self._may_enter(real, path, asked_at):
            return None
        if real not in self._units:
            self._loading[real] = path
            self._units[real] = self._resolve(path, data)
            del self._loading[real]
        return self._units[real]

    def _report(self, message: str, place: Place, help: str | None = None) -> None:
        self.findings.append(Finding(message, place, help))

    def _read(self, path: Path, asked_at: Place) -> bytes | None:
        help = None
        try:
            if self._reader:
                if (data := self._reader(path)) is not None:
                    return data
                cause: str | None = "there is no such file"
            elif path.is_file():
                with path.open("rb") as file:
                    return file.read(limits.MAX_FILE_BYTES + 1)
            else:
                cause = "it is not a file" if path.exists() else why_unreachable(path)
            if not cause:
                cause = "there is no such file"
                names = (each.name for each in path.parent.glob("*"))
                help = did_you_mean(path.name, names)
                if not help and asked_at.line:
                    help = "a path starts at the folder of the file that names it, and uses `/`"
        except OSError as error:
            cause = (error.strerror or "it failed").lower()
        self._report(f"cannot read {quote(path.name)}: {cause}", asked_at, help)
        return None

    def _may_enter(self, real: str, path: Path, asked_at: Place) -> bool:
        if real in self._loading:
            cycle = [*self._loading.values(), path][list(self._loading).index(real) :]
            chain = " -> ".join(each.name for each in cycle)
            help = "move what they share into another file, and import that from both"
            self._report(f"specs import or extend in a circle: {chain}", asked_at, help)
        elif len(self._loading) > limits.MAX_IMPORT_DEPTH:
            message = (
                f"`imports` and `extends` go over {limits.MAX_IMPORT_DEPTH} files deep"
            )
            self._report(message, asked_at)
        else:
            return True
        return False

    def _follow(self, reference: Node[str]) -> _LoadedFile | None:
        text, place = reference.value, reference.place
        if Path(text).anchor:
            help = "write it from this file's folder, so that it works on every machine"
            self._report(f"{quote(text)} is not a relative path", place, help)
            return None
        if not text.lower().endswith(SUFFIXES) or "\0" in text:
            help = "a spec's file name ends in `.yaml`, `.yml` or `.json`"
            self._report(f"{quote(text)} does not name a spec", place, help)
            return None
        path = place.path.parent / os.fsdecode(text.encode())
        short = Path(os.path.normpath(path))
        # After a symbolic link, `..` leads to the parent of the link's target.
        is_same = os.path.realpath(short) == os.path.realpath(path)
        unit = self.load(short if is_same else path, place)
        if is_same:  # Watch the written path too: a link on it may change.
            self.sources[path] = self.sources[short]
        return unit

    def _resolve(self, path: Path, data: bytes) -> _LoadedFile | None:
        tree = read_tree(data, path, self.findings)
        if tree is None:
            return None
        written = Spec.read(tree, self.findings)
        if not isinstance(tree.value, dict):
            return None
        bases = [self._follow(written.extends)] if written.extends else []
        imports = [self._follow(reference) for reference in written.imports]
        if None in bases or None in imports:
            return None
        spec, imported = self._combine(written, next(iter(bases), None), imports)
        if written.extends or written.rebind:
            from codegen.spec.variants.extends import apply_variant

            base = bases[0].spec if bases and bases[0] else None
            spec = apply_variant(base, spec, tree.value, imported, self.findings)
        check_whole(spec, self.findings)
        name = self._name(written, path)
        spec = spec.changed(extends=None, imports=[], rebind=[])
        return _LoadedFile(name, spec, imported, _as_block(spec))

    def _name(self, spec: Spec, path: Path) -> str:
        if not spec.name:
            return default_name(path)
        name = package_name(spec.name.value)
        if name != spec.name.value:
            message = f"{quote(spec.name.value)} cannot name a Python package"
            self._report(message, spec.name.place, f"write {quote(name)}")
        return name

    def _combine(
        self, written: Spec, base: _LoadedFile | None, imports: list[_LoadedFile | None]
    ) -> tuple[Spec, frozenset[str]]:
        """Give a spec its base's and its imports' definitions, and their names."""
        inherited = _definitions(base.spec) if base else {}
        brought: dict[str, Definition] = {}
        for reference, unit in zip(written.imports, imports, strict=True):
            assert unit
            offered = list(_definitions(unit.spec).items())
            if unit.as_block:
                offered.append((camel_case(unit.name), unit.as_block))
            for name, definition in offered:
                first = brought.setdefault(name, inherited.get(name, definition))
                if first is not definition:
                    self._report_clash(name, reference.place, first, definition)
        types = {
            name: each
            for name, each in (brought | inherited | _definitions(written)).items()
            if isinstance(each, Record | Alias)
        }
        written = _with_named_types(written, types)
        own = _definitions(written)
        for name in sorted(own.keys() & brought.keys() - inherited.keys()):
            self._report_clash(name, own[name].place, own[name], brought[name])
        for name, each in [*written.types.items(), *written.functions.items()]:
            if (last := own[name]) is not each:
                self._report_clash(name, last.place, each, last)
        every = (brought | inherited | own).items()
        spec = written.changed(
            types={n: each for n, each in every if isinstance(each, Record | Alias)},
            functions={n: each for n, each in every if isinstance(each, Function)},
            blocks={name: each for name, each in every if isinstance(each, Block)},
        )
        imported = brought.keys() - inherited.keys() | (
            base.imported if base else set()
        )
        return spec, frozenset(imported - own.keys())

    def _report_clash(self, name: str, place: Place, *clashing: Definition) -> None:
        first, second = (
            f"{each.place.path.name}:{each.place.line}" for each in clashing
        )
        message = f"{quote(name)} is defined twice, at {first} and at {second}"
        help = "rename one; an imported model is a block too, named after its spec's `name`"
        self._report(message, place, help)


def _definitions(spec: Spec) -> dict[str, Definition]:
    return {**spec.types, **spec.functions, **spec.blocks}


def _with_named_types(spec: Spec, types: dict[str, Record | Alias]) -> Spec:
    """Read `stage: Stage` as a type in the spec's own blocks, functions and records.

    In the model's `params`, which need a default, a record's name stays text.
    """

    def typed(parameters: dict[str, Parameter]) -> dict[str, Parameter]:
        return {n: each.with_named_type(types) for n, each in parameters.items()}

    aliases = {name for name, each in types.items() if isinstance(each, Alias)}
    return spec.changed(
        params={n: each.with_named_type(aliases) for n, each in spec.params.items()},
        types={
            n: t.changed(fields=typed(t.fields)) if isinstance(t, Record) else t
            for n, t in spec.types.items()
        },
        functions={
            n: f.changed(params=typed(f.params)) for n, f in spec.functions.items()
        },
        blocks={n: b.changed(params=typed(b.params)) for n, b in spec.blocks.items()},
    )


def _as_block(spec: Spec) -> Block | None:
    if spec.layers is None:
        return None
    return Block.model_construct(
        place=spec.name.place if spec.name else spec.place,
        damaged=spec.damaged,
        description=spec.description,
        inputs=[Node(label, each.place) for label, each in spec.inputs.items()],
        dtype=spec.dtype,
        params=spec.params,
        layers=spec.layers,
        outputs=spec.outputs,
    )
