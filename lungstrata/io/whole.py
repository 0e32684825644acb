"""Notice files that were cut short. On a full disk ITK, NumPy and Pillow can all leave one without raising."""

import gzip
import math
import re
import struct
from collections.abc import Callable
from pathlib import Path


def require_whole(folder: Path) -> None:
    """Check the files that we have just written under ``folder``, by their headers and last bytes."""
    for path in folder.rglob("*"):
        check = next((check for suffix, check in _CHECKS.items() if path.name.endswith(suffix)), None)
        try:
            whole = check is None or path.is_dir() or check(path)
        except (EOFError, ValueError, struct.error, gzip.BadGzipFile):
            whole = False
        if not whole:
            raise OSError(f"only a part of {path.name} was written")


def _ends_with(path: Path, *endings: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4, 0))
        return file.read().endswith(endings)


def _unpacks_to(path: Path, *lengths: int) -> bool:
    """A gzip stream ends with its unpacked length."""
    return _ends_with(path, *(struct.pack("<I", length % 2**32) for length in lengths))


def _nifti(path: Path) -> bool:
    with gzip.open(path) as file:
        axes, *size, bits, offset = struct.unpack("=40x8h16xh34xf", file.read(112))
    return _unpacks_to(path, int(offset) + math.prod(size[:axes]) * bits // 8)


def _nrrd(path: Path) -> bool:
    with path.open("rb") as file:
        sizes = re.search(rb"\nsizes: ([\d ]+)", file.read(4096))
    values = math.prod(map(int, sizes[1].split())) if sizes else 0
    return bool(values) and _unpacks_to(path, *(values * width for width in (1, 2, 4, 8)))


def _array(path: Path) -> bool:
    import numpy as np

    return np.load(path, mmap_mode="r") is not None  # mapping a short file raises


_CHECKS: dict[str, Callable[[Path], bool]] = {
    ".nii.gz": _nifti,
    ".nrrd": _nrrd,
    ".npy": _array,
    ".jpg": lambda path: _ends_with(path, b"\xff\xd9"),
    ".tfm": lambda path: re.search(r"FixedParameters:.*\n\Z", path.read_text("latin-1")) is not None,
}
