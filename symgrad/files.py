"""Writing a file whole or not at all, and never in the place of one that is needed."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path


def destination(path: str | os.PathLike[str]) -> Path:
    """The file that writing to `path` would make or replace."""
    final = Path(path).resolve()
    if os.path.exists(path) and not final.is_file():
        raise ValueError(f"cannot write {path}: it is {'a folder' if final.is_dir() else 'a device or a pipe'}")
    if not final.parent.is_dir():
        raise ValueError(f"cannot write {path}: its folder does not exist")
    return final


def same_file(one: Path, other: Path) -> bool:
    # Names alone would miss a hard link, and another letter case where the file system ignores it.
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Fail now, not after the work, if a result could not be written or would take an input's place.

    An input that is no file, such as a preset or a share, takes no place.
    """
    spellings = (spelling for path in inputs if path for spelling in (path, os.fspath(path).strip()))
    taken = [Path(path) for path in spellings if os.path.exists(path)]
    for path in filter(None, outputs):
        final = destination(path)
        if any(same_file(final, other) for other in taken):
            raise ValueError(f"cannot write {path}: this command uses that file for something else")
        taken.append(final)
        if not os.access(final.parent, os.W_OK):
            raise ValueError(f"cannot write {path}: its folder is read-only")
        if final.exists() and not os.access(final, os.W_OK):
            raise ValueError(f"cannot write {path}: it is read-only")
        if final.exists() and _is_held(final):
            raise ValueError(f"cannot write {path}: it is open in another program")


def _is_held(path: Path) -> bool:
    """On Windows, a program such as Excel keeps others from writing to the files that it has open."""
    try:
        path.open("r+b").close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def lock_of(path: Path) -> Path:
    """The file that marks `path` as in use. Taking the lock empties it."""
    return Path(f"{path.resolve()}.lock")


def spare(path: Path, word: str) -> Path:
    """`path` if nothing is there, or else a free name beside it that holds `word`."""
    if not path.exists():
        return path
    names = (path.with_stem(f"{path.stem}.{word}{n if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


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
    except OSError as error:
        if not error.errno or str(error.filename or draft) != str(draft):
            raise
        # The user has never heard of the draft. Windows does not replace a file that is open, as in Excel.
        in_use = isinstance(error, PermissionError) and error.filename2
        cure = "; if it is open in another program, close it" if in_use else ""
        raise OSError(error.errno, f"{error.strerror}{cure}", os.fspath(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
