"""The command line. A command imports what it needs when it runs, so that `--help` is quick."""

import io
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand

# The module in this package that holds each command, as a function of the command's name.
COMMANDS = {
    "demo": "demo",
    "derive": "derive",
    "verify": "proof",
    "check": "proof",
    "generate": "generate",
    "train": "train",
    "predict": "predict",
    "tune": "tune",
    "export": "export",
}


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        params = super().get_params(ctx)
        for each in params:
            if getattr(each, "is_flag", False):
                each.metavar = " "  # Typer would show <bool>, as if a flag took a value
        return params

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is given twice, of which the parser would silently keep the last."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if not option.multiple and given.count(option) > 1:
                raise ValueError(f"{'/'.join([*option.opts, *option.secondary_opts])} can be given only once")
        return super().parse_args(ctx, args)


def application() -> typer.Typer:
    app = typer.Typer(
        help="Derive a network's gradient formulas, check them, and train with them. Start with: symgrad demo",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name, module in COMMANDS.items():
        app.command(name, cls=_Command)(getattr(import_module(f"symgrad.cli.{module}"), name))
    return app


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 when done, 1 for a wrong formula or a diverged fit, and 2 for bad input."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # formulas need it, whatever the locale
    try:
        application()(arguments, prog_name="symgrad", windows_expand_args=False)  # A*x is no pattern of files
    except MemoryError:
        print("symgrad: there is not enough memory for this job", file=sys.stderr)
        sys.exit(2)
    except (FloatingPointError, ValueError, OSError, ModuleNotFoundError) as error:
        named = isinstance(error, OSError) and error.filename
        print("symgrad:", f"{error.filename}: {error.strerror}" if named else error, file=sys.stderr)  # type: ignore[union-attr]
        sys.exit(1 if isinstance(error, FloatingPointError) else 2)
