"""PyRadiomics parameter files."""

from pathlib import Path
from typing import Any

from lungstrata.errors import InputError


def read_parameters(path: Path) -> dict[str, Any]:
    """From YAML or JSON. A name given twice is an error, as one of its values would be ignored."""
    from ruamel.yaml import YAML, YAMLError

    try:
        content = YAML(typ="safe", pure=True).load(path)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file or folder; check the path") from None
    except YAMLError as error:
        where = getattr(error, "problem_mark", None)
        line = f", line {where.line + 1}" if where else ""
        raise InputError(f"{path}{line}: not YAML ({getattr(error, 'problem', error)}); correct it") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: not a parameter file; give one with setting, imageType or featureClass")
    return content
