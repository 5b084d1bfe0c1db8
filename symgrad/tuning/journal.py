"""A study's file: an Optuna journal that gains one line for each finished trial.

Trials under way are never written, so however a search ends, the file needs no repair beyond a half-written line.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import optuna
from optuna.storages.journal import JournalFileBackend

from symgrad.files import destination, lock_of, replacing
from symgrad.language.migration import from_version_1

NAME = "symgrad"


class _Held:
    """Stands in for Optuna's lock, a file that outlives a killed process and stalls the next one for 30 seconds."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


@contextmanager
def opened(path: Path, purpose: dict[str, Any]) -> Iterator[optuna.Study]:
    """The study, new or as it was left. `purpose` is JSON data on what must not change."""
    purpose = json.loads(json.dumps(purpose))
    destination(path)
    lock = filelock.FileLock(lock_of(path), timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(f"another search is using {path}") from None
    try:
        if _is_new(path):
            with replacing(path) as draft:
                optuna.create_study(storage=_storage(draft), study_name=NAME).set_user_attr("purpose", purpose)
        yield _checked(path, purpose)
    finally:
        lock.release()


def purpose_of(path: Path) -> dict[str, Any] | None:
    """None for a study that has yet to begin."""
    destination(path)
    return None if _is_new(path) else _loaded(path)[1]


def _is_new(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size


def _storage(path: Path) -> optuna.storages.JournalStorage:
    return optuna.storages.JournalStorage(JournalFileBackend(str(path), _Held()))  # type: ignore[arg-type]


def _loaded(path: Path) -> tuple[optuna.Study, dict[str, Any]]:
    try:
        study = optuna.load_study(study_name=NAME, storage=_storage(path))
        return study, dict(json.loads(json.dumps(study.user_attrs["purpose"]), object_hook=from_version_1))
    except (KeyError, TypeError, ValueError, AssertionError, RecursionError):
        raise ValueError(f"{path} is not a study of symgrad's, or is damaged") from None


def _checked(path: Path, purpose: dict[str, Any]) -> optuna.Study:
    study, earlier = _loaded(path)
    if earlier != purpose:
        raise ValueError(f"another search has just begun {path}")
    if not (text := path.read_bytes()).endswith(b"\n"):
        os.truncate(path, text.rfind(b"\n") + 1)
    return study
