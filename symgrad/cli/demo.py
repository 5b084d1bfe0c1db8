"""`symgrad demo`"""

from importlib import resources
from textwrap import indent

import typer


def demo() -> None:
    """The whole job on a table of penguins: derive, verify, generate, train and score."""
    import symgrad as sg
    from symgrad import cache
    from symgrad.models.stacks import with_names
    from symgrad.tables.training import procedure, report

    with resources.as_file(resources.files("symgrad") / "data" / "penguins.csv") as table:
        posed = procedure.problem_of(table, "species")
    network = procedure.network_of(posed)
    shape = f"{posed.rows} penguins give {posed.encoder.width} inputs, for the network {report.outline(network)}."
    _step("1. Read the table", "\n".join([*posed.notes, shape]))
    _step("2. Derive the gradients", str(sg.derive(network)))
    # With names for its sizes, this is the very module that `train` runs on any table.
    general, _ = with_names(network)
    checks = sg.verify(general)
    _step("3. Verify them", str(checks))
    if not checks:
        raise typer.Exit(1)
    lines = len(cache.source(general).splitlines())
    _step("4. Generate a trainer from those formulas", f"{lines:,} lines for Numba, compiled once and then cached.")
    model = procedure.trained(posed)
    _step("5. Train, and score on rows held out", report.text(procedure.summary(posed, model)))
    print("Next, on a table of your own: symgrad train DATA.csv --target COLUMN -o model.safetensors")


def _step(title: str, body: str) -> None:
    print(f"{title}\n\n{indent(body.strip(chr(10)), '   ')}\n", flush=True)
