"""Running the command line within this process."""

import pytest

from symgrad.cli import main


def status_of(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    return ending.value.code or 0


def run(capsys, *arguments):
    """The exit status, and what went to standard output and to standard error."""
    return status_of(*arguments), *capsys.readouterr()
