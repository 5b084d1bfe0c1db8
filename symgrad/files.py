"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def destination(path: str | os.PathLike[str]) -> Path:
    """The file that writing to `path` would make or replace."""
    final = Path(path).resolve()
    if os.path.exists(path) and not final.is_file():
        raise ValueError(f"cannot write {path}: it is {'a folder' if final.is_dir() else 'a device or a pipe'}")
    if not final.parent.is_dir():
        raise ValueError(f"cannot write {path}: its folder does not exist")
    return final


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error."""
    final = destination(path)
    draft = final.with_name(f".{os.urandom(6).hex()}.{final.name}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
