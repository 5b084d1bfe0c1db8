"""Every timing in docs/speed.md, as Markdown. It needs the `peers` and `all` extras, and an idle Linux machine."""

import subprocess
import sys
from pathlib import Path

from measuring import environment

FOLDER = Path(__file__).parent
SCRIPTS = (
    "training",
    "layers",
    "conditions",
    "startup",
    "prediction",
    "estimators",
    "graphs",
    "hessians",
    "first_results",
    "deriving",
    "tables",
    "tuning",
)


def main():
    for script in SCRIPTS:
        print(f"\n## {script}.py\n", flush=True)
        chart = ["--chart", FOLDER.parent / "docs" / "speed.png"] if script == "training" else []
        subprocess.run([sys.executable, FOLDER / f"{script}.py", *chart], env=environment(), check=True)


if __name__ == "__main__":
    main()
