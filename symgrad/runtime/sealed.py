"""A cached file ends in a checksum of its name and contents. One that is damaged or foreign counts as missing."""

import hashlib
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

SEAL_BYTES = 67


def seal_of(path: Path, content: bytes) -> bytes:
    """A comment, so that a sealed module is still Python."""
    return f"# {hashlib.sha256(path.name.encode(errors='replace') + content).hexdigest()}\n".encode()


def is_own_file(status: os.stat_result) -> bool:
    """Anyone can forge a checksum, but not an owner. Root is trusted anyway, and is the owner that Windows reports."""
    return stat.S_ISREG(status.st_mode) and (status.st_uid == 0 or status.st_uid == os.geteuid())


def read_sealed(path: Path) -> bytes | None:
    try:
        if not is_own_file(path.stat()):  # opening a pipe would wait for ever
            return None
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            stored = file.read() if is_own_file(status) else b""
    except OSError:
        return None
    content = stored[:-SEAL_BYTES]
    if stored[-SEAL_BYTES:] != seal_of(path, content):
        return None
    with suppress(OSError):
        os.utime(path, ns=(time.time_ns(), status.st_mtime_ns))  # many file systems keep no time of use themselves
    return content


def write_sealed(path: Path, content: bytes) -> None:
    """Whole or not at all, so racing processes need no lock. A file that cannot be written only costs time."""
    draft = path.with_name(f"{path.name}.{os.urandom(6).hex()}.draft")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o644)) as file:
                file.write(content + seal_of(path, content))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
