"""`input_gradient`, `hvp`, and costs that contain derivatives with respect to the input."""

import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symgrad as sg
from symgrad.cache import source
from symgrad.language.translate import learner

DENSE = sg.Network(
    "D", [sg.Dense("K", "tanh", dropout="p", ridge="r", lasso=0.1), sg.Dense(3, "softmax")], "cross_entropy"
)
SHAPES = {"W1": (5, 2), "b1": (5,), "W2": (4, 5), "b2": (4,), "w": (4,)}
BURGERS = sg.Network.from_equations(
    "h1 = tanh(W1 @ x + b1); h2 = tanh(W2 @ h1 + b2); u = w @ h2; d = grad(u, x);"
    "f = d[0] + u * d[1] - 0.01 * grad(d[1], x)[1]",
    shapes={"x": 2} | SHAPES,
    parameters=list(SHAPES),
    loss="half_squared",
)
OTHERS = {
    "linear": sg.Network(3, [sg.Dense(1)], "squared", reduction="sum"),
    "images": sg.Network((5, 4, 2), [sg.Conv(2, 2, "tanh", padding=1), sg.MaxPool(2), sg.Dense(2)], "squared"),
    "sequences": sg.Network((4, 2), [sg.RNN(3, sequences=True)], "squared"),
    "lstm": sg.Network((4, 2), [sg.LSTM(3), sg.LayerNorm(), sg.Dense(1, "sigmoid")], "binary_cross_entropy"),
    "tokens": sg.Network(4, [sg.Embedding(5, 4), sg.Attention(2), sg.Dense(1)], "squared"),
    "tied": sg.Network.from_equations(
        "W = A @ B; f = s * tanh(W @ x / sqrt(sum(W**2))) + normal(3); c = sum((f - x)**2)",
        shapes={"x": 3, "A": (3, 2), "B": (2, 3), "s": ()},
        parameters=["A", "B", "s"],
        loss=None,
    ),
    "burgers": BURGERS,
}


def slope(function, at, along):
    return (function(at + 1e-6 * along) - function(at - 1e-6 * along)) / 2e-6


def compare(module, X, y, rng):
    theta = module.init(0)
    theta, direction = theta + 0.2 * rng.normal(size=theta.size), rng.normal(size=theta.size)
    for weights in None, rng.random(len(X)) * (rng.random(len(X)) > 0.2):
        wanted = slope(lambda at: module.backward(at, X, y, sample_weight=weights)[1], theta, direction)  # noqa: B023
        assert_allclose(module.hvp(theta, X, y, direction, weights), wanted, rtol=1e-5, atol=1e-6)
    if X.dtype.kind == "i":
        with pytest.raises(ValueError, match="looked up"):
            module.input_gradient(theta, X)
        return
    along = rng.normal(size=X.shape)
    for output, wanted in enumerate(slope(lambda at: module.forward(theta, at), X, along).reshape(len(X), -1).T):
        gradient = module.input_gradient(theta, X, output)
        assert gradient.shape == X.shape
        assert_allclose((gradient * along).reshape(len(X), -1).sum(axis=1), wanted, atol=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_any_sizes_against_differences(seed):
    rng = np.random.default_rng(seed)
    D, K, rows = map(int, rng.integers(1, [20, 40, 900]))
    module = sg.compile(DENSE, dtype="float64").bind(D=D, K=K, p=0.3, r=seed / 10)
    compare(module, rng.normal(size=(rows, D)), rng.integers(3, size=rows), rng)


@pytest.mark.slow
@pytest.mark.parametrize("name", OTHERS)
def test_each_kind_against_differences(name):
    rng, module = np.random.default_rng(0), sg.compile(OTHERS[name], dtype="float64")
    shape = (37, *OTHERS[name].input_shape)
    X = rng.integers(5, size=shape) if name == "tokens" else rng.normal(size=shape)
    compare(module, X, rng.random(module.forward(module.init(0), X).shape), rng)


@pytest.mark.parametrize("end", ["f = sum(grad(u, x)**2); c = f", "f = x[0]; c = (f + grad(u, x)[0])**2"])
def test_what_is_differentiated_starts_as_a_prediction_would(end):
    def start(end):
        shapes = {"x": 2, "W": (5, 2), "g": 5, "b": 5, "w": 5}
        equations = f"u = w @ tanh(g * (W @ x) + b); {end}"
        network = sg.Network.from_equations(equations, shapes=shapes, parameters=list("Wgbw"), loss=None)
        return learner(network).parameters

    assert start(end) == start("f = u; c = f")


def test_bad_arguments():
    module = sg.compile(DENSE, dtype="float64").bind(D=2, K=3, p=0, r=0)
    theta, X = module.init(0), np.ones((2, 2))
    for output in -1, 3, 0.5:
        with pytest.raises(ValueError, match="output must be a whole number from 0 to 2"):
            module.input_gradient(theta, X, output)
    with pytest.raises(ValueError, match="direction must have shape"):
        module.hvp(theta, X, [0, 1], theta[1:])
    with pytest.raises(ValueError, match="direction has nan"):
        module.hvp(theta, X, [0, 1], theta * np.nan)
    with pytest.raises(ValueError, match="call this on bind"):
        sg.compile(DENSE, dtype="float64").hvp(theta, X, [0, 1], theta)


def imported(path, text):
    path.write_text(text, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_no_example_keeps_a_matrix(tmp_path):
    module = imported(tmp_path / "residual.py", source(BURGERS, functions=["hvp", "input_gradient"]))
    for declaration in module.PARTS.values():
        assert not declaration().across
        assert max(map(len, declaration().arrays.values())) == 1


def test_a_file_holds_only_what_was_asked_for(tmp_path):
    module = imported(tmp_path / "plain.py", source(OTHERS["linear"]))
    assert list(module.PARTS) == ["fit"]
    with pytest.raises(ValueError, match="generated without input_gradient"):
        module.input_gradient(module.init(0), np.ones((1, 3)))


@pytest.mark.slow
def test_one_file_runs_them_all_without_symgrad(tmp_path):
    (tmp_path / "net.py").write_text(source(OTHERS["linear"], functions=["hvp", "input_gradient"]), encoding="utf-8")
    script = """if True:
        import sys; sys.modules["symgrad"] = None
        import net
        theta, X = [1, 2, 3, 4], [[1, 0, 2]]
        assert net.forward(theta, X).tolist() == [[11]] and net.backward(theta, X, [10])[1].tolist() == [2, 0, 4, 2]
        assert net.input_gradient(theta, X).tolist() == [[1, 2, 3]]
        assert net.hvp(theta, X, [10], [0, 0, 1, 0]).tolist() == [4, 0, 8, 4]
        assert "scipy.optimize" not in sys.modules
    """
    for _ in "compiled", "from the disk":
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."}, check=True)


@pytest.mark.slow
def test_a_residual_is_saved_loaded_and_exported(tmp_path):
    import onnxruntime

    from symgrad.models.export import to_onnx
    from symgrad.models.files import load_model, save
    from symgrad.models.model import Model

    X = np.random.default_rng(0).normal(size=(50, 2))
    model = Model.prepare(BURGERS, X, X[:, 0])
    model = model.with_fit(model.module.fit(X, X[:, 0], optimizer="lbfgs", epochs=20, seed=0))
    save(model, tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert loaded.module.fit(X, X[:, 0], resume=loaded.fit, epochs=1).updates == 21
    (exported,) = onnxruntime.InferenceSession(to_onnx(loaded).SerializeToString()).run(None, {"X": X.astype("f4")})
    assert_allclose(exported.ravel(), model.predict(X).ravel(), atol=1e-4)


@pytest.mark.peers
def test_a_residual_against_pytorch():
    torch = pytest.importorskip("torch")
    rng, module = np.random.default_rng(0), sg.compile(BURGERS, dtype="float64")
    theta, direction = rng.normal(size=(2, module.init(0).size))
    X, y = rng.normal(size=(20, 2)), rng.normal(size=20)
    p = {name: torch.tensor(value, requires_grad=True) for name, value in module.unpack(theta).items()}
    x = torch.tensor(X, requires_grad=True)

    def grad(value, *wrt):
        return torch.autograd.grad(value.sum(), wrt, create_graph=True)

    def packed(arrays):
        return module.pack({name: array.detach().numpy() for name, array in zip(p, arrays)})

    u = torch.tanh(torch.tanh(x @ p["W1"].T + p["b1"]) @ p["W2"].T + p["b2"]) @ p["w"]
    (d,) = grad(u, x)
    f = d[:, 0] + u * d[:, 1] - 0.01 * grad(d[:, 1], x)[0][:, 1]
    bars = grad(0.5 * ((f - torch.tensor(y)) ** 2).mean(), *p.values())
    along = sum((bar * torch.tensor(part)).sum() for bar, part in zip(bars, module.unpack(direction).values()))
    assert_allclose(module.backward(theta, X, y)[1], packed(bars), atol=1e-10)
    assert_allclose(module.hvp(theta, X, y, direction), packed(grad(along, *p.values())), atol=1e-9)
    assert_allclose(module.input_gradient(theta, X), grad(f, x)[0].detach(), atol=1e-10)
