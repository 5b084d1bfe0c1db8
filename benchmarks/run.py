"""Every timing in docs/speed.md, as Markdown and charts. It needs the `peers` and `all` extras, and idle Linux."""

import argparse
import subprocess
import sys
from pathlib import Path

import charts
from measuring import environment, print_table, timed
from races import FOLDER, RECORD

SCRIPTS = Path(__file__).parent
TIMINGS = (
    "training",
    "layers",
    "graphs",
    "hessians",
    "startup",
    "prediction",
    "estimators",
    "conditions",
    "threads",
    "first_results",
    "deriving",
    "tables",
    "tuning",
)
OTHERS = ("accuracy", "fashion", "convolutional", "nyse", "physics_informed")


def run(name, results):
    """Whether the script succeeded. Its tables and its leads take the place of those of its last run."""
    print(f"\n## {name}.py", flush=True)
    (leads := results / f"{name}.json").unlink(missing_ok=True)
    command, settings = [sys.executable, "-u", SCRIPTS / f"{name}.py"], environment(**{RECORD: str(leads)})
    with (
        subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as process,
        (results / f"{name}.md").open("w", buffering=1) as kept,
    ):
        for line in process.stdout:
            print(line, end="", flush=True)
            kept.write(line)
    return process.returncode == 0


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default {', '.join(TIMINGS)}; also {', '.join(OTHERS)}")
    parser.add_argument("--results", type=Path, default=FOLDER, help="the folder for each script's tables and leads")
    parser.add_argument("--pictures", type=Path, default=charts.DOCS, help="the folder for the charts")
    options = parser.parse_args(arguments)
    names, rows = [name.removesuffix(".py") for name in options.names] or TIMINGS, []
    if unknown := set(names) - {*TIMINGS, *OTHERS}:
        parser.error(f"there is no benchmark {unknown.pop()!r}")
    for folder in options.results, options.pictures:
        folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        seconds, succeeded = timed(run, name, options.results)
        rows.append((name, seconds, "done" if succeeded else "failed"))
        print(f"\n{name}.py {'took' if succeeded else 'FAILED after'} {seconds:.0f} s.", flush=True)
    print_table("The run", ["Script", "Seconds", "Outcome"], [*rows, ("all", sum(row[1] for row in rows), "")])
    print()
    charts.draw(options.results, options.pictures)
    if failed := [name for name, _, outcome in rows if outcome == "failed"]:
        raise SystemExit(f"These failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
