"""The split, the order of the rows and the dropout masks, as docs/reference/fit.md defines them."""

import numpy as np

GAMMA = 0x9E3779B97F4A7C15


def mix(z: int) -> int:
    """SplitMix64's output function."""
    z %= 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def key(seed: int, stream: int, counter: int) -> int:
    return mix(mix(seed + (stream + 1) * GAMMA) + (counter + 1) * GAMMA)


def order(seed: int, epoch: int, n: int) -> np.ndarray:
    """A permutation of n rows: each in turn joins the end, and swaps with a random place."""
    start, places = key(seed, 0, epoch), list(range(n))
    for i in range(n):
        j = (mix(start + i * GAMMA) >> 32) * (i + 1) >> 32
        places[i], places[j] = places[j], places[i]
    return np.array(places)


def mask(seed: int, stream: int, update: int, shape: tuple[int, ...], rate: float) -> np.ndarray:
    """Zeros and ones for a minibatch's rows, with their units counted in C order. The arithmetic wraps at 32 bits."""
    high, low = map(np.uint32, divmod(key(seed, stream, update), 2**32))
    h = low + np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    h = ((h ^ h >> 16) * np.uint32(0x7FEB352D)) ^ high
    h = (h ^ h >> 15) * np.uint32(0x846CA68B)
    return np.where(h < int(rate * 2**32), 0.0, 1.0)


def split(n: int, share: float, seed: int, labels: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the validation rows. Each class gives its share, but at least one, and keeps one."""
    shuffled = np.random.default_rng([seed, 1]).permutation(n)
    labels = np.zeros(n) if labels is None else np.ravel(labels)
    held: list[int] = []
    for label in np.unique(labels) if share else ():
        members = shuffled[labels[shuffled] == label]
        wanted = max(1, round(share * len(members)))
        held.extend(members[: min(wanted, len(members) - 1)])
    return np.setdiff1d(np.arange(n), held), np.array(sorted(held), int)
