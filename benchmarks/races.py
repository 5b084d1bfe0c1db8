"""symgrad's lead over its peers: the race, its table, and the record that the charts are drawn from."""

import json
import os
import statistics
from enum import StrEnum
from pathlib import Path

from measuring import CORES, elsewhere, figure, in_residence, print_table

FOLDER = Path(__file__).parent / "results"
RECORD = "BENCHMARK_LEADS"  # names the file for a script's leads. Only run.py sets it, so a partial run spoils nothing.
NAMES = {"jax": "JAX", "torch": "PyTorch", "sklearn": "scikit-learn", "numpy": "NumPy"}


class Family(StrEnum):
    """The titles of the tables that are charted."""

    DENSE = "Dense networks"
    LAYERED = "Images, sequences and look-ups"
    LOG_SCALE = "Dense, drawn on a log scale"
    EVEN_SCALE = "Dense, drawn evenly"
    SHAPES = "Drawn layered shapes"
    BURGERS = "Burgers at other sizes"
    GRAPHS = "Graphs"
    HESSIANS = "Hessians"


class Lead(str):
    """A table's cell."""

    def __new__(cls, ours, theirs):
        cell = super().__new__(cls, f"**{figure(theirs / ours)}×**")
        cell.ratio = theirs / ours
        return cell


def race(timer, peers, *arguments):
    """What the timer gives for symgrad and then for each peer, which keeps its better of one core and all."""
    theirs = [min(in_residence(timer, peer, *arguments, cores=on) for on in (CORES[:1], CORES)) for peer in peers]
    return [elsewhere(timer, "symgrad", *arguments), *theirs]


def race_heads(peers, unit, witness):
    libraries = (f"{NAMES.get(name, name)}, {unit}" for name in ("symgrad", *peers))
    return [*libraries, "Lead", f"{witness}: ours, fastest peer's"]


def race_cells(timer, peers, work):
    """The timer gives a time, and a witness that the same work was done."""
    found = race(timer, peers, work)
    (ours, witness), (best, its_witness) = found[0], min(found[1:])
    return [*(taken for taken, _ in found), Lead(ours, best), f"{witness:.3g}, {its_witness:.3g}"]


def print_leads(title, heads, rows):
    """A table whose rows start with a name and hold one `Lead`, and then the summary of a `Family`."""
    leads = {row[0]: cell.ratio for row in print_table(title, heads, rows) for cell in row if isinstance(cell, Lead)}
    if isinstance(title, Family):
        mean, least = statistics.geometric_mean(leads.values()), min(leads.values())
        print(f"\nThe geometric mean lead is {mean:.2f}×, and the least {least:.2f}×.", flush=True)
    if RECORD in os.environ:
        path = Path(os.environ[RECORD])
        earlier = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(earlier | {title: leads}, indent=1))


def recorded(folder):
    """The leads of every script, by the table's title and the row's name."""
    return {title: leads for path in folder.glob("*.json") for title, leads in json.loads(path.read_text()).items()}
