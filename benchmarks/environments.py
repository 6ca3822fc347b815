"""Installs the product's wheel and the peers, each in an environment of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]

_SHARED = ["black", "click", "jinja2", "pydantic", "pyyaml"]
_CONSTRAINTS = ROOT / "constraints.txt"


class Environments(NamedTuple):
    """The folders of their programs."""

    # The base install, without Keras.
    tool: Path
    # With TensorFlow alone: JAX beside it would slow down importing Keras.
    keras: Path
    peers: Path


def install(home: Path, *, with_keras: bool) -> None:
    """Make the environments afresh. pip compiles their bytecode, as it does for users."""
    tool, keras, peers = (home / name for name in Environments._fields)
    shutil.rmtree(home, ignore_errors=True)
    for folder in (tool, keras, peers):
        venv.create(folder, symlinks=True)
    with tempfile.TemporaryDirectory() as built:
        # By way of an sdist, so that no stale file of an earlier build gets in.
        _run("build", "--outdir", built, ROOT)
        [wheel] = Path(built).glob("*.whl")
        _pip(tool, "--constraint", _CONSTRAINTS, wheel)
        if with_keras:
            _pip(keras, "--constraint", _CONSTRAINTS, f"{wheel}[micro]")
    _pip(peers, "--constraint", _CONSTRAINTS, *_SHARED)
    _pip(peers, "--no-deps", "--requirement", ROOT / "benchmarks" / "peers.txt")


def installed(home: Path) -> Environments:
    return Environments(*(home / name / "bin" for name in Environments._fields))


def variables(**added: str) -> dict[str, str]:
    """Return the variables of a timed process: none that changes how Python runs."""
    changing = ("PYTHON", "GIT_")
    return {
        **{
            key: text
            for key, text in os.environ.items()
            if not key.startswith(changing)
        },
        "CUDA_VISIBLE_DEVICES": "-1",
        "KERAS_BACKEND": "tensorflow",
        "TF_CPP_MIN_LOG_LEVEL": "3",
        # `verify` turns these kernels off, so what it is compared with must too.
        "TF_ENABLE_ONEDNN_OPTS": "0",
        **added,
    }


def _pip(environment: Path, *arguments: str | Path) -> None:
    _run("pip", "--python", environment / "bin" / "python", "install", *arguments)


def _run(module: str, *arguments: str | Path) -> None:
    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}")
