"""A `Network` of any layers in each library, in the quickest form that we found for it.

Each trainer gives back a function that trains from the start, and returns the last epoch's mean cost.
"""

import os

import numpy as np
from contestants import best_update, ready_torch
from datasets import fashion_mnist
from layered_workloads import VISCOSITY, Workload
from measuring import times
from workloads import LEARNING_RATE

import symgrad as sg


def by_layer(network, named):
    """Each layer, with its parameters by their letters."""
    for k, layer in enumerate(network.layers, 1):
        yield layer, {letter: w for name, w in named.items() if name == f"{(letter := name.rstrip('0123456789'))}{k}"}


def jax_logits(network, named, h):
    from jax import lax, nn
    from jax import numpy as jnp

    def recurrence(p, h, gated):
        def turn(carried, drive):
            state, cell = carried
            a = drive + state @ p["U"].T
            if not gated:
                return (jnp.tanh(a), cell), None
            entering, kept, new, leaving = jnp.split(a, 4, axis=-1)
            cell = nn.sigmoid(kept) * cell + nn.sigmoid(entering) * jnp.tanh(new)
            return (nn.sigmoid(leaving) * jnp.tanh(cell), cell), None

        zeros, drives = jnp.zeros((len(h), p["U"].shape[1])), jnp.einsum("ntd,kd->tnk", h, p["W"]) + p["b"]
        return lax.scan(turn, (zeros, zeros if gated else None), drives, unroll=len(drives) < 10)[0][0]

    for layer, p in by_layer(network, named):
        match layer.kind:
            case "dense":
                h = lax.collapse(h, 1) @ p["W"].T + p["b"]
            case "conv":
                h = lax.conv_general_dilated(h, p["W"], (1, 1), "VALID", None, None, ("NHWC", "OHWI", "NHWC")) + p["b"]
            case "maxpool":
                h = lax.reduce_window(h, -np.inf, lax.max, *[(1, layer.size, layer.size, 1)] * 2, "VALID")
            case "embedding":
                h = p["W"][h]
            case "rnn" | "lstm":
                h = recurrence(p, h, gated=layer.kind == "lstm")
            case "layernorm":
                h = p["gain"] * nn.standardize(h, epsilon=1e-5) + p["b"]
            case "attention":
                q, k, v = (jnp.reshape(h @ p[letter].T, (*h.shape[:-1], layer.heads, -1)) for letter in "QKV")
                weights = nn.softmax(jnp.einsum("nihe,njhe->nhij", q, k) * q.shape[-1] ** -0.5)
                h = lax.collapse(jnp.einsum("nhij,njhe->nihe", weights, v), 2) @ p["O"].T
        h = nn.relu(h) if layer.last == "relu" else h
    return h


def torch_logits(network, named, h, training=False):
    """Moving the channels copies nothing, and leaves images in the channels-last layout, which is the quicker."""
    import torch
    from torch.nn import functional as F

    for layer, p in by_layer(network, named):
        match layer.kind:
            case "dense":
                h = F.linear(h.flatten(1), p["W"], p["b"])
            case "conv":
                h = F.conv2d(h.movedim(3, 1), p["W"].movedim(3, 1), p["b"], layer.stride, layer.padding).movedim(1, 3)
            case "maxpool":
                h = F.max_pool2d(h.movedim(3, 1), layer.size).movedim(1, 3)
            case "embedding":
                h = F.embedding(h, p["W"])
            case "rnn" | "lstm":
                # What nn.RNN and nn.LSTM call, with their second bias held at 0.
                zeros, weights = torch.zeros(1, len(h), layer.units), [p["W"], p["U"], p["b"], torch.zeros_like(p["b"])]
                kernel, start = (torch.rnn_tanh, zeros) if layer.kind == "rnn" else (torch.lstm, [zeros, zeros])
                form = {"has_biases": True, "num_layers": 1, "bidirectional": False, "batch_first": True}
                h = kernel(h, start, weights, dropout=0.0, train=training, **form)[1].squeeze(0)
            case "layernorm":
                h = F.layer_norm(h, p["b"].shape, p["gain"], p["b"])
            case "attention":
                q, k, v = (F.linear(h, p[name]).view(*h.shape[:2], layer.heads, -1).swapaxes(1, 2) for name in "QKV")
                h = F.linear(F.scaled_dot_product_attention(q, k, v).swapaxes(1, 2).reshape(h.shape), p["O"])
        h = h.relu() if layer.last == "relu" else h
        h = F.dropout(h, layer.dropout) if training and layer.dropout else h
    return h


def hidden_layers(named):
    return [(named[f"W{k}"], named[f"b{k}"]) for k in range(1, len(named) // 2 + 1)]


def jax_residual(named, X):
    """In forward mode, which is quicker here than `grad` twice."""
    from jax import jvp
    from jax import numpy as jnp

    def field(h):
        for W, b in hidden_layers(named):
            h = jnp.tanh(h @ W.T + b)
        return h @ named["w"]

    in_time, in_space = (jnp.broadcast_to(axis, X.shape) for axis in jnp.eye(2, dtype=X.dtype))
    (u, u_s), (_, u_ss) = jvp(lambda at: jvp(field, [at], [in_space]), [X], [in_space])
    _, u_t = jvp(field, [X], [in_time])
    return jnp.expand_dims(u_t + u * u_s - VISCOSITY * u_ss, 1)


def torch_residual(named, X):
    import torch

    def slopes(of):
        return torch.autograd.grad(of.sum(), X, create_graph=True)[0].unbind(1)

    h = X.requires_grad_()
    for W, b in hidden_layers(named):
        h = torch.addmm(b, h, W.T).tanh()
    u = h @ named["w"]
    u_t, u_s = slopes(u)
    return (u_t + u * u_s - VISCOSITY * slopes(u_s)[1]).unsqueeze(1)


def symgrad(work, X, y):
    module = sg.compile(work.network)
    options = {"theta": module.pack(work.start()), "epochs": work.epochs, "batch_size": work.batch}
    options |= {"learning_rate": LEARNING_RATE, "validation": 0, "seed": 0, "progress": False}
    return lambda: module.fit(X, y, **options).history["train"][-1]


def jax(work, X, y):
    """All the updates in one compiled scan. Convolutions are far slower there, so they go an update at a time."""
    import jax
    import optax

    rule = optax.adam(LEARNING_RATE)
    judge = optax.softmax_cross_entropy_with_integer_labels if work.classifies else optax.l2_loss
    start, *examples = jax.device_put((work.start(), X, y))

    def cost(named, X, y):
        return judge(jax_residual(named, X) if work.residual else jax_logits(work.network, named, X), y).mean()

    @jax.jit
    def update(X, y, carried, rows):
        value, gradient = jax.value_and_grad(cost)(carried[0], X[rows], y[rows])
        change, moments = rule.update(gradient, carried[1])
        return (optax.apply_updates(carried[0], change), moments), value

    @jax.jit
    def scanned(X, y, carried, schedule):
        return jax.lax.scan(lambda *turn: update(X, y, *turn), carried, schedule)

    def stepped(X, y, carried, schedule):
        costs = []
        for rows in schedule:
            carried, value = update(X, y, carried, rows)
            costs.append(value)
        return carried, costs

    def train():
        schedule = np.random.default_rng(0).permuted(np.tile(np.arange(len(X)), (work.epochs, 1)), axis=1)
        run = stepped if work.convolves else scanned
        _, costs = jax.block_until_ready(run(*examples, (start, rule.init(start)), schedule.reshape(-1, work.batch)))
        return np.asarray(costs)[-work.batches :].mean()

    return train


def torch(work, X, y):
    torch = ready_torch()
    X, y, start, F = torch.as_tensor(X), torch.as_tensor(y), work.start(), torch.nn.functional

    def train():
        named = {name: torch.tensor(w).requires_grad_() for name, w in start.items()}
        rule = torch.optim.Adam(named.values(), LEARNING_RATE, fused=True)
        for _ in range(work.epochs):
            total = 0.0
            for rows in torch.randperm(len(X)).view(-1, work.batch):
                a = (
                    torch_residual(named, X[rows])
                    if work.residual
                    else torch_logits(work.network, named, X[rows], True)
                )
                cost = F.cross_entropy(a, y[rows]) if work.classifies else F.mse_loss(a, y[rows]) / 2
                rule.zero_grad()
                cost.backward()
                rule.step()
                total += cost.item()
        return total / work.batches

    return train


def time_update(library, text):
    work = Workload(text)
    return best_update(globals()[library], work, at_least=1)


def predictor(library, network, named):
    """A function from images to their classes' probabilities."""
    if library == "jax":
        import jax

        compiled, held = jax.jit(lambda w, X: jax.nn.softmax(jax_logits(network, w, X))), jax.device_put(named)
        return lambda X: np.asarray(compiled(held, X))
    if library == "torch":
        torch = ready_torch()
        held = {name: torch.as_tensor(w) for name, w in named.items()}
        return torch.inference_mode()(lambda X: torch_logits(network, held, torch.as_tensor(X)).softmax(1).numpy())
    if library == "onnxruntime":
        return onnx_predictor(network, named)
    module = sg.compile(network)
    theta = module.pack(named)
    return lambda X: module.forward(theta, X)


def onnx_predictor(network, named):
    """The graph is the usual one, of Conv, MaxPool and Gemm, so that the time does not rest on symgrad's export."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants = [], []

    def add(operator, *weights, **attributes):
        names = [f"w{len(constants) + place}" for place in range(len(weights))]
        constants.extend(map(numpy_helper.from_array, weights, names))
        nodes.append(helper.make_node(operator, [f"h{len(nodes)}", *names], [f"h{len(nodes) + 1}"], **attributes))

    add("Transpose", perm=(0, 3, 1, 2))
    for (layer, p), below in zip(by_layer(network, named), [network.input_shape, *network.layer_shapes]):
        if layer.kind == "conv":
            add("Conv", np.moveaxis(p["W"], 3, 1), p["b"])
        elif layer.kind == "maxpool":
            add("MaxPool", kernel_shape=[layer.size] * 2, strides=[layer.size] * 2)
        else:
            add("Flatten")
            add("Gemm", np.moveaxis(p["W"].reshape(-1, *below), -1, 1).reshape(p["W"].shape), p["b"], transB=1)
        if layer.last != "identity":
            add(layer.last.title())
    ends = {"h0": network.input_shape, f"h{len(nodes)}": network.output_shape}
    x, f = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", *shape]) for name, shape in ends.items())
    graph = helper.make_graph(nodes, "network", [x], [f], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda X: session.run(None, {"h0": X})[0]


def time_forward(library, text, rows=10_000):
    """Milliseconds at best, and the mean of the largest probability. A peer gets the size of batch that suits it."""
    work = Workload(text)
    X, predict = fashion_mnist("test")[0][:rows].reshape(-1, 28, 28, 1), predictor(library, work.network, work.start())
    cuts = [[X]] if library == "symgrad" else [np.array_split(X, -(-rows // batch)) for batch in (50, 250, 2000)]
    best = min(min(times(lambda parts=parts: [predict(part) for part in parts], 0.3, at_least=1)) for parts in cuts)
    return best * 1e3, float(predict(X[:100]).max(axis=1).mean())
