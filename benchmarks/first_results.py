"""A long graph's first value and gradient with an empty cache, from the declaration on, beside `jax.jit`."""

import time

import numpy as np
from measuring import elsewhere, from_empty_cache, print_table

MAPS = ["tanh({})", "sin({})", "sigmoid({})", "softplus({})", "log(1 + {}**2)", "exp(-{}**2)", "sqrt(1 + {}**2)"]


def layers(count):
    """A deep network with weights of its own for each layer."""
    pairs = [(f"a{k} = W{k} @ h{k - 1} + b{k}", f"h{k} = tanh(a{k})") for k in range(1, count // 2 + 1)]
    shapes = {"h0": "N"} | {
        f"{name}{k + 1}": shape for k in range(len(pairs)) for name, shape in (("W", "N,N"), ("b", "N"))
    }
    return [*[line for pair in pairs for line in pair][:-1], f"c = sum(a{len(pairs)}**2)"], shapes


def varied(count):
    """Each equation is drawn at random, and reads the last and one earlier."""
    rng, lines = np.random.default_rng(0), []
    forms = [
        "A @ {0} + {1}",
        "{0} * {1}",
        "{0} - mean({1})",
        "softmax({0}) + {1}",
        "{0} / (2 + cos({1}))",
        "{0} @ B - {1}",
    ]
    for k in range(1, count):
        value = rng.choice(forms).format(f"u{k - 1}", f"u{rng.integers(max(0, k - 5), k)}")
        lines.append(f"u{k} = " + rng.choice(MAPS).format(f"({value})"))
    return [*lines, f"c = sum(u{count - 1})"], {"u0": "N", "A": "N,N", "B": "N,N"}


def kalman(count):
    """The likelihood of a linear state-space model, unrolled."""
    lines = ["m0 = zeros(N)", "P0 = eye(N)"]
    for t in range(1, count // 8 + 1):
        lines += [f"a{t} = A @ m{t - 1}", f"F{t} = A @ P{t - 1} @ A.T + Q @ Q.T", f"r{t} = Y[{t - 1}] - H @ a{t}"]
        lines += [f"S{t} = H @ F{t} @ H.T + eye(N)", f"K{t} = F{t} @ H.T @ inv(S{t})", f"m{t} = a{t} + K{t} @ r{t}"]
        lines += [
            f"P{t} = F{t} - K{t} @ H @ F{t}",
            f"c{t} = r{t} @ solve(S{t}, r{t}) + logdet(S{t})" + f" + c{t - 1}" * (t > 1),
        ]
    return lines, {"A": "N,N", "Q": "N,N", "H": "N,N", "Y": f"{count // 8},N"}


def problem(kind, count):
    lines, shapes = globals()[kind](count)
    rng = np.random.default_rng(0)
    lengths = {name: [4 if size == "N" else int(size) for size in shape.split(",")] for name, shape in shapes.items()}
    return lines, shapes, {name: rng.normal(0, 0.4, shape) for name, shape in lengths.items()}


def with_symgrad(kind, count):
    import numba  # noqa: F401 (no one's imports are counted)

    import symgrad as sg
    import symgrad.compiler

    lines, shapes, inputs = problem(kind, count)
    began = time.perf_counter()
    value, _ = sg.compile(sg.Graph(lines, shapes)).value_and_grad(**inputs)
    return time.perf_counter() - began, float(value)


def with_jax(kind, count):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    jnp.zeros(1).block_until_ready()
    lines, _, inputs = problem(kind, count)
    words = vars(jnp) | vars(jnp.linalg) | {name: getattr(jax.nn, name) for name in ("sigmoid", "softplus", "softmax")}
    words |= {"N": 4, "logdet": lambda S: jnp.linalg.slogdet(S)[1]}

    def cost(named):
        exec("\n".join(lines), words, scope := dict(named))  # this file's own equations, which are Python too
        return scope[lines[-1].split()[0]]

    began = time.perf_counter()
    value, _ = jax.block_until_ready(jax.jit(jax.value_and_grad(cost))(inputs))
    return time.perf_counter() - began, float(value)


def row(kind, count):
    ours, value = from_empty_cache(elsewhere, with_symgrad, kind, count)
    theirs, expected = elsewhere(with_jax, kind, count)
    np.testing.assert_allclose(value, expected, rtol=1e-8)
    return kind, f"{len(problem(kind, count)[0]):,}", ours, theirs, ours / theirs


def main():
    cases = [("layers", 200), ("varied", 200), ("kalman", 80), ("kalman", 200), ("layers", 1000), ("varied", 1000)]
    heads = ["Graph", "Equations", "symgrad, s", "JAX, s", "Ratio"]
    print_table("The first result", heads, (row(*case) for case in cases))


if __name__ == "__main__":
    main()
