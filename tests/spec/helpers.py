from pathlib import Path

from codegen.findings import Place
from codegen.spec.loader import load_spec
from codegen.spec.text.reader import read_tree

ROOT = Path(__file__).parents[2]
SPECS = sorted(
    path
    for path in (ROOT / "specs").rglob("*")
    if path.suffix in (".yaml", ".json") and not path.name.endswith(".schema.json")
)


def place_for(text):
    return Place(Path("spec.yaml"), 1, 1, len(text))


def read(text, name="spec.yaml"):
    """Return the tree of a text that has no mistakes."""
    findings = []
    data = text if isinstance(text, bytes) else text.encode()
    tree = read_tree(data, Path(name), findings)
    assert findings == []
    return tree


def load(folder, text, name="spec.yaml"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_spec(path)


def messages(loaded):
    return "\n".join(finding.message for finding in loaded.findings)
