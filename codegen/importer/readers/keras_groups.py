"""Names layers as a .keras file does: by their class, and a count."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator


def group_names(classes: Iterable[str], twice: Container[str] = ()) -> Iterator[str]:
    """Yield a name for each of a model's layers. Those in `twice` use up two numbers."""
    counts: Counter[str] = Counter()
    for saved_class in classes:
        kind = saved_class.rpartition(">")[2]
        stem = re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind).lower()
        name = f"{stem}_{counts[stem]}" if counts[stem] else stem
        counts[stem] += 2 if name in twice else 1
        yield name
