"""The training jobs with images, sequences, look-ups and input derivatives that are timed."""

import math

import numpy as np
from datasets import fashion_mnist

import symgrad as sg

# The input's shape, each layer with its sizes, and @batch:rows:epochs.
STANDARD = {
    "lenet": "28x28x1 conv:6:5 pool:2 conv:16:5 pool:2 dense:120 dense:84 out:10 @128:12800:1",
    "convnet": "28x28x1 conv:32:3 pool:2 conv:64:3 pool:2 out:10 @128:6400:1",
    "nyse": "5x3 rnn:12 out:1 @64:4224:20",
    "reviews": "100 embed:10003:32 lstm:32 out:2 @64:6400:1",
    "attention": "16x32 attend:4 norm dense:32 out:10 @64:12800:2",
    "burgers": "2 residual:32:3 @256:25600:2",
}
# Burgers' equation at other widths, depths and batches.
RESIDUALS = (
    "2 residual:16:2 @128:12800:4",
    "2 residual:20:8 @256:25600:1",
    "2 residual:50:4 @100:10000:2",
    "2 residual:64:3 @512:25600:1",
    "2 residual:128:2 @256:12800:1",
)
VISCOSITY = 0.01
PLAIN = {"pool": sg.MaxPool, "embed": sg.Embedding, "rnn": sg.RNN, "lstm": sg.LSTM}
PLAIN |= {"attend": sg.Attention, "norm": sg.LayerNorm}


def layer(word):
    kind, *sizes = word.split(":")
    sizes = list(map(int, sizes))
    if kind == "out":
        return sg.Dense(*sizes, "identity" if sizes == [1] else "softmax")
    return PLAIN[kind](*sizes) if kind in PLAIN else {"conv": sg.Conv, "dense": sg.Dense}[kind](*sizes, "relu")


def burgers(units, depth):
    """What a tanh network u of x = (t, s) leaves of Burgers' equation: u_t + u u_s − ν u_ss."""
    lines, shapes, below = [], {"x": (2,)}, "x"
    for k in range(1, depth + 1):
        lines.append(f"h{k} = tanh(W{k} @ {below} + b{k})")
        shapes |= {f"W{k}": (units, units if k > 1 else 2), f"b{k}": (units,)}
        below = f"h{k}"
    lines += [f"u = w @ {below}", "d = grad(u, x)", f"f = d[0] + u * d[1] - {VISCOSITY} * grad(d[1], x)[1]"]
    shapes["w"] = (units,)
    return sg.Network.from_equations("; ".join(lines), shapes=shapes, parameters=list(shapes)[1:], loss="half_squared")


class Workload:
    """Adam on half the squared error of one output, or on the cross-entropy of several."""

    def __init__(self, text):
        shape, *words, run = text.split()
        self.batch, rows, self.epochs = map(int, run.removeprefix("@").split(":"))
        kind, *sizes = words[-1].split(":")
        self.residual = kind == "residual"
        self.batches, self.classifies = rows // self.batch, not self.residual and words[-1] != "out:1"
        self.updates, loss = self.batches * self.epochs, "cross_entropy" if self.classifies else "half_squared"
        self.convolves = any(word.startswith("conv:") for word in words)
        if self.residual:
            self.network = burgers(*map(int, sizes))
        else:
            self.network = sg.Network(tuple(map(int, shape.split("x"))), list(map(layer, words)), loss)

    def start(self):
        """The first weights, by name."""
        rng, named = np.random.default_rng(3), {}
        wording = self.network.wording
        for name in wording.parameters:
            shape = dict(wording.shapes)[name]
            if len(shape) == 1 and name != "w":
                named[name] = np.full(shape, name.startswith("gain"), np.float32)
            else:
                named[name] = rng.normal(0, math.prod(shape[1:] or shape) ** -0.5, shape).astype(np.float32)
        return named

    def examples(self):
        """Words are drawn as unevenly as in a text. A target rests on the end of its row, which a loop remembers."""
        n, rng = self.batch * self.batches, np.random.default_rng(2)
        if self.residual:
            X = rng.standard_normal((n, 2), np.float32)
            return X, np.sin(X[:, :1] - X[:, 1:] / 2)
        shape, first, outputs = self.network.input_shape, self.network.layers[0], self.network.outputs
        if shape == (28, 28, 1) and outputs == 10:
            X, y = fashion_mnist("train")
            return X[:n].reshape(n, *shape), y[:n]
        if first.kind == "embedding":
            X = rng.zipf(1.2, (n, *shape)) % first.count
            scores = rng.standard_normal((first.count, outputs), np.float32)[X[:, -3:]].sum(axis=1)
        else:
            X = rng.standard_normal((n, *shape), np.float32)
            end = X[:, -3:].reshape(n, -1)
            scores = end @ rng.normal(0, end.shape[1] ** -0.5, (end.shape[1], outputs)).astype(np.float32)
        return X, scores.argmax(axis=1) if self.classifies else np.sin(scores)


def drawn(count=20, seed=0):
    """Workloads of the five standard kinds in turn, with sizes drawn on a log scale. Most are odd."""
    rng = np.random.default_rng(seed)

    def between(low, high):
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    def images(sizes, widths, dense):
        height, width, channels = between(14, 40), between(14, 40), int(rng.choice([1, 3]))
        words, work = [f"{height}x{width}x{channels}"], 0
        for widest in widths:
            size, filters = int(rng.choice(sizes)), between(widest // 4, widest)
            if min(height, width) > size:
                height, width = height - size + 1, width - size + 1
                work += height * width * filters * (size**2 * channels + 20)
                height, width, channels = height // 2, width // 2, filters
                words += [f"conv:{filters}:{size}", "pool:2"]
        return [*words, *(f"dense:{between(24, 160)}" for _ in range(dense))], work

    def series():
        steps, width, units = between(3, 40), between(2, 16), between(6, 64)
        return [f"{steps}x{width}", f"rnn:{units}"], steps * units * (width + units + 20)

    def text():
        steps, words, width, units = between(20, 150), between(1000, 20_000), between(12, 64), between(12, 64)
        return [str(steps), f"embed:{words}:{width}", f"lstm:{units}"], 4 * steps * units * (width + units + 20)

    def attention():
        steps, heads = between(6, 48), between(1, 6)
        width = heads * between(5, 16)
        words = [f"{steps}x{width}", f"attend:{heads}", "norm", f"dense:{between(16, 64)}"]
        return words, steps * (width * (4 * width + 2 * steps + 60) + 20 * heads * steps)

    kinds = lambda: images((3, 4, 5), (12, 32), 2), lambda: images((3,), (40, 80), 0), series, text, attention
    for number in range(count):
        (words, work), batch = kinds[number % len(kinds)](), between(16, 200)
        # `work` is roughly a row's multiplications, and sets a run that takes the peers about half a second.
        updates = int(np.clip(2e9 / (work * batch), 12, 1000))
        batches = min(updates, 100)
        outputs = 1 if rng.random() < 0.3 else between(2, 20)
        yield " ".join([*words, f"out:{outputs}", f"@{batch}:{batch * batches}:{updates // batches}"])
