"""What a user may choose about a search. The command line makes an option of each field."""

from dataclasses import dataclass

from symgrad.extras import require
from symgrad.tables.options import OptionGroup, option

TRIALS = 50


@dataclass(frozen=True)
class SearchOptions(OptionGroup):
    """Search (a network or fit option that you give is held fixed)"""

    trials: int | None = option(f"How many in all: {TRIALS}, or with --timeout as many as fit.", "N")
    timeout: float | None = option("Start no trial after this long.", "SECONDS")
    space: str | None = option("A TOML file of what to vary, in place of the default.", "FILE")
    study: str | None = option("Keep the search here, and go on from what it holds.", "FILE")
    jobs: int | None = option("Trials at once, at most one a core. By default up to 4; if given, runs may differ.", "N")
    scheduler: str | None = option("Run the trials on this Dask cluster.", "ADDRESS")

    def require_extras(self) -> None:
        if self.scheduler is not None:
            require("distributed", "cluster")
        require("optuna", "tune")
