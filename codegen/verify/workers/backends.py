"""Finds the installed backends without importing them."""

from importlib.util import find_spec

from codegen.findings import Finding, FindingsError, did_you_mean
from codegen.verify.keras_version import require_supported_keras

DEFAULT_BACKEND = "tensorflow"

FROM_CHECKOUT = "in a checkout of keras-codegen, or the same with its git URL"
_INSTALL = {
    "tensorflow": f"install the `verify` extra: `pip install '.[verify]'` {FROM_CHECKOUT}",
    "jax": f"install the `jax` extra: `pip install '.[jax]'` {FROM_CHECKOUT}",
    "torch": "install both: `pip install keras torch`",
}
BACKENDS = tuple(_INSTALL)


def require(backend: str) -> None:
    """Raise `FindingsError` unless a supported Keras and `backend` are installed."""
    if backend not in BACKENDS:
        choices = f"choose from {', '.join(BACKENDS)}"
        help = did_you_mean(backend, BACKENDS) or choices
        raise FindingsError(Finding(f"unknown backend `{backend}`", help=help))
    if missing := [name for name in ("keras", backend) if find_spec(name) is None]:
        message = (
            f"verifying needs keras and {backend}; not installed: {', '.join(missing)}"
        )
        raise FindingsError(Finding(message, help=_INSTALL[backend]))
    require_supported_keras()


def default_backend() -> str:
    """Return TensorFlow, or else the first backend that is installed."""
    return next((name for name in BACKENDS if find_spec(name)), DEFAULT_BACKEND)
