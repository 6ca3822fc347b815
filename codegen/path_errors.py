"""Explains why a path leads to no file, where "no such file" would mislead."""

import errno
from pathlib import Path

from codegen.findings import quote


def why_unreachable(path: Path) -> str | None:
    """Name the broken link, file or closed folder on the way to `path`.

    Returns None if the path exists, or is simply absent.
    """
    for step in (*reversed(path.parents), path):
        subject = "it" if step == path else quote(step.name)
        try:
            step.stat()
        except FileNotFoundError:
            if not step.is_symlink():
                return None
            while (following := step.parent / step.readlink()).is_symlink():
                step = following
            target = quote(str(step.readlink()))
            return f"{subject} is a link to {target}, which does not exist"
        except NotADirectoryError:
            if step.parent.is_dir():
                return f"{subject} is a link that leads through a file"
            return f"{quote(step.parent.name)} is not a folder"
        except ValueError:  # No file can have this name.
            return None
        except OSError as error:
            if error.errno == errno.ELOOP:
                return f"{subject} is a link in a loop of links"
            return (error.strerror or str(error)).lower()
    return None
