import pytest
import typer
from commands import run

from symgrad.cli import COMMANDS, application


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_shown_as_it_was_written(name, capsys, monkeypatch):
    """Rich takes some square brackets for markup, and drops them."""
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 1000)
    monkeypatch.setattr("typer.rich_utils.FORCE_TERMINAL", False)
    status, page, _ = run(capsys, name, "--help")
    command = typer.main.get_command(application()).commands[name]
    assert status == 0 and "[[" not in page and "<bool>" not in page
    for text in (*command.help.split("\n\n"), *(each.help for each in command.params)):
        assert text in page
