"""Random chains of matrix functions, on one matrix or a stack, in a loop or not, as text that Python runs too."""

import random

import numpy as np
from graphs.spellings import as_python

import symgrad as sg

# Each makes a square `{new}` from the square `{A}`. `{S}` is positive definite, `{R}` is tall, and `{T}` transposes.
STEPS = (
    "{new} = inv({S}) @ {A}",
    "{new} = solve({S} + tanh({A}) / 9, {A})",
    "{new} = cholesky({S})",
    "{new} = {A} * logdet({S})[..., None, None]",
    "{new} = {A} + sin(det({A}))[..., None, None]",
    "{new} = expm(sin({A}))",
    "{new} = matrix_power(sin({A}), 3)",
    "{new} = {A} * sqrt(eigvalsh({S}))[..., None]",
    "{new} = {A} * svdvals({R})[..., None]",
    "w{new}, V{new} = eigh({S}); {new} = V{new} * log(w{new})[..., None, :] @ transpose(V{new}, {T})",
    "U{new}, s{new}, V{new} = svd({R}); {new} = (U{new} * sin(s{new})[..., None, :] @ V{new})[..., 1:, :]",
    "{new} = gammaln(2 + arctan({A})) + {A}",
)


def random_matrix_function(seed):
    """A graph, its peer, and inputs."""
    rng = random.Random(seed)
    side, stack, looped = rng.randint(1, 3), rng.choice([(), (), (1,), (2,)]), rng.random() < 0.4
    lines, last, order = [], "h" if looped else "X", (0, 2, 1) if stack else (1, 0)
    for number, step in enumerate(rng.choices(STEPS, k=rng.randint(1, 2))):
        definite = f"({last} @ transpose({last}, {order}) + eye({side}))"
        tall = f"concatenate([cos(s * {last}[..., :1, :]), {last}], axis=-2)"
        lines += step.format(new=f"u{number}", A=last, S=definite, R=tall, T=order).split("; ")
        last = f"u{number}"
    if looped:
        lines = ["h = X", "for t in range(3):", *(f"    {line}" for line in [*lines, f"h = sin({last} + s * t) + X"])]
        last = "h"
    equations = "\n".join([*lines, f"c = s * {last}" if stack or rng.random() < 0.7 else f"c = s * kron({last}, X)"])
    draws, shape = np.random.default_rng(seed), (*stack, side, side)
    inputs = {"X": draws.normal(size=shape), "s": draws.normal(size=())}
    return sg.Graph(equations, {"X": shape}), as_python(equations, {}), inputs
