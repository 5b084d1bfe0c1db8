import os

import pytest

from symgrad.files import replacing, write_text


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    write_text(tmp_path / "kept", "old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "kept") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


@pytest.mark.posix
def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "private").touch(0o600)
    write_text(tmp_path / "private", "new")
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("make", "cause"), [("mkdir", "a folder"), pytest.param("mkfifo", "a device or a pipe", marks=pytest.mark.posix)]
)
def test_only_regular_files_are_replaced(make, cause, tmp_path):
    getattr(os, make)(tmp_path / "special")
    with pytest.raises(ValueError, match=cause):
        write_text(tmp_path / "special", "text")
