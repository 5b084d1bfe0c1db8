"""The data sets that benchmarks and slow tests share."""

import gzip
import os
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

DEBIAN = "/usr/share/datasets/fashion-mnist"


@cache
def fashion_mnist(part: str) -> tuple[np.ndarray, np.ndarray]:
    """The "train" or "test" images, as rows of 784 pixels from 0 to 1, and their class numbers.

    The four .gz files come from Debian's dataset-fashion-mnist, or from the folder that FASHION_MNIST names.
    """
    folder, prefix = Path(os.environ.get("FASHION_MNIST", DEBIAN)), {"train": "train", "test": "t10k"}[part]

    def read(name: str, header: int) -> np.ndarray:
        path = folder / f"{prefix}-{name}-ubyte.gz"
        if not path.exists():
            raise FileNotFoundError(f"no {path}: install dataset-fashion-mnist, or set FASHION_MNIST to its folder")
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784) / np.float32(255), read("labels-idx1", 8).astype(np.int64)


def nyse(part: str) -> tuple[np.ndarray, np.ndarray]:
    """The "train" or "test" days: the five days before each, oldest first, and its own log volume.

    A day is its standardised return, log volume and log volatility. The file comes with the ISLP package.
    """
    try:
        path = metadata.distribution("ISLP").locate_file("ISLP/data/NYSE.csv")
    except metadata.PackageNotFoundError:
        raise FileNotFoundError("no NYSE.csv: pip install --no-deps ISLP") from None
    table = np.genfromtxt(path, str, delimiter=",", skip_header=1)
    days = table[:, 2:5].astype(float)
    days = (days - days.mean(axis=0)) / days.std(axis=0)
    chosen = 5 + np.flatnonzero(table[5:, 5] == {"train": "TRUE", "test": "FALSE"}[part])
    return days[chosen[:, None] + np.arange(-5, 0)], days[chosen, 1]
