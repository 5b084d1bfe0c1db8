"""Random networks with every kind of layer, and the same networks in PyTorch."""

from dataclasses import replace

import numpy as np

import symgrad as sg

# Each is the kinds of its layers, after the number of axes of its input. With `whole`, the last gives the prediction.
BY_HAND = [
    "2 conv",
    "3 conv",
    "3 conv whole",
    "2 conv maxpool",
    "3 conv maxpool",
    "2 conv meanpool whole",
    "3 conv meanpool",
    "3 maxpool conv",
    "3 conv conv",
    "3 conv maxpool conv meanpool dense",
    "1 embedding",
    "1 embedding whole",
    "2 embedding conv",
    "1 embedding conv maxpool",
    "2 rnn",
    "2 rnn whole",
    "2 rnns whole",
    "2 conv rnns rnn",
    "1 embedding rnns meanpool",
]
OTHERS = [
    "2 lstm",
    "2 lstms whole",
    "2 lstms lstm",
    "1 embedding lstm",
    "1 dense layernorm",
    "2 layernorm whole",
    "3 conv layernorm",
    "2 attention",
    "2 attention whole",
    "1 embedding attention layernorm attention meanpool dense",
    "2 conv maxpool lstms layernorm attention rnn",
]


def drawn_layer(kind, shape, rng, dropout):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    width, room, extras = one_of(1, 2, 3, 5, 6, 9, 17, 19), min(shape[:-1], default=1), {"dropout": dropout}
    if kind.endswith("pool"):
        size = min(one_of(1, 2, 2, 3, 4), room)
        return {"maxpool": sg.MaxPool, "meanpool": sg.MeanPool}[kind](size, one_of(None, None, 1, 2, 3), **extras)
    extras |= {"ridge": one_of(0, 0.01), "lasso": one_of(0, 0, 0.003)}
    activation = one_of("identity", "relu", "tanh", "elu")
    match kind:
        case "conv":
            padding = one_of(0, 0, 1, 2, "same")
            size = one_of(1, 2, 3, 3, 4, 5)
            size, stride = (size, 1) if padding == "same" else (min(size, room + 2 * padding), one_of(1, 1, 2, 3))
            return sg.Conv(width, size, activation, stride=stride, padding=padding, **extras)
        case "embedding":
            return sg.Embedding(one_of(2, 7, 41), width, **extras)
        case "rnn" | "rnns":
            return sg.RNN(width, one_of("tanh", activation), sequences=kind == "rnns", **extras)
        case "lstm" | "lstms":
            return sg.LSTM(width, sequences=kind == "lstms", **extras)
        case "layernorm":
            return sg.LayerNorm(**extras)
        case "attention":
            return sg.Attention(one_of(*(heads for heads in (1, 2, 3, 5) if shape[-1] % heads == 0)), **extras)
    return sg.Dense(width, activation, **extras)


def drawn(plan, seed):
    """A network of this plan with odd sizes, strides and paddings, and some dropout and penalties."""
    rng, (axes, *kinds) = np.random.default_rng([seed, *plan.encode()]), plan.split()
    shape = inputs = tuple(rng.integers(1, 14, int(axes)).tolist())
    layers, rate = [], 0 if kinds[0] == "embedding" else float(rng.choice([0, 0, 0.1]))
    for kind in kinds:
        if kind == "whole":
            return sg.Network(inputs, [*layers[:-1], replace(layers[-1], dropout=0)], "squared", input_dropout=rate)
        layers.append(drawn_layer(kind, shape, rng, float(rng.choice([0, 0, 0.25]))))
        shape = sg.Network(inputs, [*layers, sg.Dense(1)], "squared").layer_shapes[-2]
    last, loss = (sg.Dense(3, "softmax"), "cross_entropy") if rng.random() < 0.5 else (sg.Dense(2), "squared")
    return sg.Network(inputs, [*layers, last], loss, input_dropout=rate)


def with_names(network):
    """The network with a name for every size that may have one, and the names' values."""
    values = {}

    def name(size):
        values[f"N{len(values)}"] = size
        return f"N{len(values) - 1}"

    inputs = tuple(map(name, network.input_shape))
    layers = [replace(layer, **{key: name(getattr(layer, key)) for key in layer.sized}) for layer in network.layers]
    return replace(network, inputs=inputs, layers=layers), values


def rows_for(network, count, seed=0):
    """X, y and a mask for each dropout site."""
    rng, first, shapes = np.random.default_rng(seed), network.layers[0], [network.input_shape, *network.layer_shapes]
    X = rng.normal(size=(count, *shapes[0]))
    X = rng.integers(first.count, size=X.shape) if first.kind == "embedding" else X
    y = rng.integers(3, size=count) if network.loss == "cross_entropy" else rng.normal(size=(count, *shapes[-1]))
    rates = [network.input_dropout, *(layer.dropout for layer in network.layers)]
    return X, y, {f"h{k}" if k else "x": rng.random((count, *shapes[k])) > 0.3 for k, rate in enumerate(rates) if rate}


def activated(name, a):
    import torch

    return a if name in ("identity", "softmax") else getattr(torch.nn.functional, name)(a)


def torch_layer(layer, p, h):
    """Through PyTorch's own functions and modules. `p` holds the layer's parameters by their letters."""
    import torch
    from torch import nn
    from torch.func import functional_call
    from torch.nn import functional as F

    match layer.kind:
        case "dense":
            return activated(layer.activation, F.linear(h.flatten(1), p["W"], p["b"]))
        case "conv":
            convolve = getattr(F, f"conv{h.ndim - 2}d")
            a = convolve(h.movedim(-1, 1), p["W"].movedim(-1, 1), p["b"], layer.stride, layer.padding)
            return activated(layer.activation, a.movedim(1, -1))
        case "maxpool" | "meanpool":
            pool = getattr(F, f"{'max' if layer.kind == 'maxpool' else 'avg'}_pool{h.ndim - 2}d")
            return pool(h.movedim(-1, 1), layer.size, layer.stride).movedim(1, -1)
        case "embedding":
            return F.embedding(h, p["W"])
        case "layernorm":
            return F.layer_norm(h, h.shape[-1:], p["gain"], p["b"])
        case "attention":
            module = nn.MultiheadAttention(h.shape[-1], layer.heads, bias=False, batch_first=True)
            weights = {"in_proj_weight": torch.cat([p["Q"], p["K"], p["V"]]), "out_proj.weight": p["O"]}
            return functional_call(module, weights, (h, h, h))[0]
        case "rnn" if layer.activation not in ("tanh", "relu"):
            states = [h.new_zeros(len(h), layer.units)]
            for step in h.unbind(1):
                states.append(activated(layer.activation, F.linear(step, p["W"], p["b"]) + states[-1] @ p["U"].T))
            states = torch.stack(states[1:], 1)
        case _:
            kind, extras = (nn.LSTM, {}) if layer.kind == "lstm" else (nn.RNN, {"nonlinearity": layer.activation})
            weights = {"weight_ih_l0": p["W"], "weight_hh_l0": p["U"], "bias_ih_l0": p["b"], "bias_hh_l0": 0 * p["b"]}
            states = functional_call(kind(h.shape[-1], layer.units, batch_first=True, **extras), weights, (h,))[0]
    return states if layer.sequences else states[:, -1]


def by_pytorch(network, named, X, y, masks):
    """The predictions, the objective and its gradient by name."""
    import torch
    from torch.nn import functional as F

    def thinned(h, site, rate):
        return h * torch.tensor(masks[site]) / (1 - rate) if site in masks else h

    named = {name: torch.tensor(array, requires_grad=True) for name, array in named.items()}
    h, y, objective = thinned(torch.tensor(X), "x", network.input_dropout), torch.tensor(y), 0
    for k, layer in enumerate(network.layers, 1):
        p = {name.removesuffix(str(k)): w for name, w in named.items() if name.endswith(str(k))}
        h, (ridge, lasso) = thinned(torch_layer(layer, p, h), f"h{k}", layer.dropout), layer.penalties
        objective += sum((ridge * w**2 + lasso * w.abs()).sum() for letter, w in p.items() if letter != "b")
    classes = network.loss == "cross_entropy"
    objective += F.cross_entropy(h, y) if classes else F.mse_loss(h, y, reduction="sum") / len(X)
    objective.backward()
    f = h.softmax(1) if classes else h
    return f.detach().numpy(), objective.item(), {name: w.grad.numpy() for name, w in named.items()}
