"""Seconds to declare a model, derive it and print the formulas, in a fresh process that has done its imports."""

import time

from measuring import elsewhere, print_table


def ten_layers(sg):
    return sg.Network(784, [*(sg.Dense(1000 + n, "tanh") for n in range(9)), sg.Dense(10, "softmax")], "cross_entropy")


def many_equations(sg):
    lines = [f"h{n + 1} = tanh(W{n} @ h{n} + h{max(n - 1, 0)})" for n in range(199)]
    return sg.Graph([*lines, "c = sum(h199**2)"], {"h0": "N", **{f"W{n}": "N,N" for n in range(199)}})


MODELS = {"ten layers": (ten_layers, 1), "200 equations": (many_equations, 5)}


def seconds(model, form):
    import symgrad as sg
    from symgrad.derivation import derive

    began = time.perf_counter()
    derive(MODELS[model][0](sg)).text(form)
    return time.perf_counter() - began


def main():
    rows = (
        [model, elsewhere(seconds, model, "matrix"), elsewhere(seconds, model, "index"), target]
        for model, (_, target) in MODELS.items()
    )
    print_table("Deriving and printing, in seconds", ["Model", "Matrix form", "Index form", "Target"], rows)


if __name__ == "__main__":
    main()
