"""Libraries that only some users install."""

from importlib.util import find_spec


def require(module: str, extra: str) -> None:
    """Say what to install if `module` is missing."""
    if find_spec(module) is None:
        raise ModuleNotFoundError(
            f"this needs {module}; in symgrad's folder, run: pip install '.[{extra}]'", name=module
        )
