"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error."""
    final = Path(path).resolve()
    if final.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder")
    if not final.parent.is_dir():
        raise ValueError(f"cannot write {path}: its folder does not exist")
    draft = final.with_name(f".{os.urandom(6).hex()}.{final.name}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
