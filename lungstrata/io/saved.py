"""The JSON file of a saved model or classifier."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lungstrata.errors import InputError


@contextmanager
def open_saved(file: Path, kind: str, version: int, refusal: str, noun: str = "model") -> Iterator[Any]:
    """The file's content, if it is of this kind and no newer than ``version``.

    Any other file, and a missing or ill-formed value that the block meets, raises ``InputError(refusal)``.
    """
    try:
        content = json.loads(file.read_bytes())
        if content["kind"] != kind:
            raise ValueError
        if content["format_version"] > version:
            raise InputError(f"{file}: the {noun} has format {content['format_version']}; update LungStrata to read it")
        yield content
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(refusal) from None
