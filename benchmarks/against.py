"""The six workloads' updates, beside those of another commit of symgrad, in turns."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from contestants import time_update
from measuring import elsewhere, in_turns, print_table
from workloads import STANDARD

ROOT = Path(__file__).parents[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as other:
        archive = subprocess.check_output(["git", "archive", options.commit, "symgrad", "templates"], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", other], input=archive, check=True)

        def row(name, work):
            def measure(source):
                return elsewhere(time_update, "symgrad", work, PYTHONPATH=str(source))[0]

            ours, theirs = in_turns(measure, (ROOT, other), options.rounds)
            return name, ours, theirs, ours / theirs

        heads = ["Workload", "Now, µs", f"{options.commit}, µs", "Ratio"]
        print_table(f"Against {options.commit}", heads, (row(*item) for item in STANDARD.items()))


if __name__ == "__main__":
    main()
