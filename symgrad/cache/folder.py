"""Where the cache lies, and how it keeps to its size."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from symgrad.runtime.sealed import SEAL_BYTES, is_own_file, write_sealed

MEGABYTES = 500
COMPILED = "__pycache__"
# Only files with these names are ever deleted. Those that share the first group go together.
_NAMES = (
    r"(symgrad_[0-9a-f]{24})(\.py|(\.[0-9a-f]{24})?\.(byte)?code)(\.[0-9a-f]{12}\.draft)?",
    r"(symgrad_[0-9a-f]{24})\.(lock|[\w.-]+\.(pyc|nbi|nbc))",  # this and the next are left by earlier releases
    r"(\w+\.[0-9a-f]{24})\.code",
)
_room: dict[tuple[Path, float], float] = {}  # the bytes that this process may write before it measures again


def location() -> Path | None:
    """None for a user who has no home."""
    if chosen := os.environ.get("SYMGRAD_CACHE"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    import platformdirs

    try:
        path = platformdirs.user_cache_path("symgrad", appauthor=False)
    except (KeyError, RuntimeError):
        return None
    return path if path.is_absolute() else None


def limit() -> float:
    """In bytes."""
    text = os.environ.get("SYMGRAD_CACHE_MB") or MEGABYTES
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e6
    raise ValueError(f"SYMGRAD_CACHE_MB must be a number of megabytes, 0 or more, not {text!r}")


def keep(folder: Path, most: float, path: Path, content: bytes) -> None:
    """Write a file of the cache, and make room for it."""
    if len(content) > most:
        return
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    write_sealed(path, content)
    room = _room.get((folder, most), 0) - len(content) - SEAL_BYTES
    if room < 0 and most < math.inf:
        room = min(most - trim(folder, most), most / 20)  # other processes write too
    _room[folder, most] = room


def trim(folder: Path, most: float) -> int:
    """Drop what was used longest ago until the rest fits, and give its size.

    A running process holds its modules in memory, and so misses nothing.
    """
    groups = defaultdict(list)
    for group, path, status in _files(folder):
        groups[group].append((path, status))
    size = sum(status.st_size for files in groups.values() for _, status in files)
    for files in sorted(groups.values(), key=lambda files: max(status.st_atime_ns for _, status in files)):
        if size <= most:
            break
        for path, status in files:
            with suppress(OSError):  # Windows refuses while another process reads it
                path.unlink(missing_ok=True)
                size -= status.st_size
    return size


def _files(folder: Path) -> Iterator[tuple[str, Path, os.stat_result]]:
    for place in (folder, folder / COMPILED):
        with suppress(OSError):
            for name in os.listdir(place):
                if match := next(filter(None, (re.fullmatch(pattern, name) for pattern in _NAMES)), None):
                    with suppress(OSError):  # another process has dropped it
                        if is_own_file(status := (place / name).lstat()):
                            yield match[1], place / name, status
