"""Jobs that a researcher brings to a matrix calculus tool, each with a known answer."""

import numpy as np
import pytest
from jobs.answers import assert_gradients, close, compiled, differences, drawn
from scipy import optimize, special, stats

import symgrad as sg

pytestmark = pytest.mark.slow


def test_a_gaussian_mixture_with_a_covariance_for_each_component():
    equations = """
        S = L @ transpose(L, (0, 2, 1)) + eye(2)
        R = X.T - M[:, :, None]
        E = sum(R * solve(S, R), axis=1) + logdet(S)[:, None]
        c = sum(logsumexp(log(softmax(a)) - E.T / 2, axis=1))
    """

    def peer(X, M, L, a):
        densities = [stats.multivariate_normal(m, l @ l.T + np.eye(2)).pdf(X) for m, l in zip(M, L)]
        return np.log(2 * np.pi * special.softmax(a) @ densities).sum()

    assert_gradients(equations, peer, drawn(X=(7, 2), M=(3, 2), L=(3, 2, 2), a=3))


def test_pca_by_eigenvalues():
    at = drawn(X=(9, 4))
    value, grads = compiled("Z = X - mean(X, axis=0); c = sum(eigvalsh(Z.T @ Z)[-2:])", at).value_and_grad(**at)
    U, s, Vt = np.linalg.svd(at["X"] - at["X"].mean(axis=0))
    close(value, s[:2] @ s[:2])
    close(grads["X"], 2 * U[:, :2] * s[:2] @ Vt[:2])


def test_the_nuclear_norm_even_where_singular_values_repeat():
    at = drawn(X=(5, 3))
    module, (U, _, Vt) = compiled("c = sum(svdvals(X))", at), np.linalg.svd(at["X"], full_matrices=False)
    close(module.value_and_grad(**at)[1]["X"], U @ Vt)
    close(module.value_and_grad(X=2 * U)[1]["X"], U)


def test_the_likelihood_of_a_kalman_filter_of_200_steps():
    equations = """
        m = zeros(3); P = eye(3); total = 0
        for t in range(len(Y)):
            e = Y[t] - C @ m; S = C @ P @ C.T + exp(r) * eye(2)
            total += e @ solve(S, e) + logdet(S)
            G = P @ C.T @ inv(S)
            m = A @ (m + G @ e); P = A @ (P - G @ C @ P) @ A.T + eye(3)
        c = total / 2
    """

    def peer(A, C, r, Y):
        """No filter: the density of all 400 readings at once, which are linear in the 600 shocks."""
        effects = np.array([C @ np.linalg.matrix_power(A, lag) for lag in range(200)])
        lags = np.subtract.outer(range(200), range(200))
        B = (effects[lags] * (lags >= 0)[..., None, None]).swapaxes(1, 2).reshape(400, 600)
        S = B @ B.T + np.exp(r) * np.eye(400)
        return (Y.ravel() @ np.linalg.solve(S, Y.ravel()) + np.linalg.slogdet(S)[1]) / 2

    at = drawn(A=(3, 3), C=(2, 3), r=(), Y=(200, 2))
    assert_gradients(equations, peer, at | {"A": at["A"] / 3}, "A C r")


def test_a_negative_binomial_regression():
    equations = """
        mu = exp(X @ w); r = exp(a)
        c = sum(gammaln(y + r) - gammaln(r) - gammaln(y + 1) + r * log(r / (r + mu)) + y * log(mu / (r + mu)))
    """

    def peer(X, w, a, y):
        return stats.nbinom.logpmf(y, np.exp(a), special.expit(a - X @ w)).sum()

    at = drawn(X=(8, 3), w=3, a=()) | {"y": np.array([0, 1, 5, 2, 0, 12, 3, 1])}
    assert_gradients(equations, peer, at, "w a")
    up, here, down = (peer(**at | {"a": at["a"] + h}) for h in (1e-3, 0, -1e-3))
    close(compiled(equations, at, "w a").hessian(**at)["a"]["a"], (up - 2 * here + down) / 1e-6, 1e-5)


@pytest.mark.parametrize("method", ["trust-exact", "trust-ncg"])
def test_trust_region_newton(method):
    start = np.array([1.3, 0.7, 0.8, 1.9, 1.2])
    module = compiled("c = sum(100 * (x[1:] - x[:-1]**2)**2 + (1 - x[:-1])**2)", {"x": start})
    hess, hessp = lambda x: module.hessian(x=x)["x"]["x"], lambda x, p: module.hvp({"x": p}, x=x)["x"]
    close(hess(start), optimize.rosen_hess(start))
    close(hessp(start, start), optimize.rosen_hess_prod(start, start))
    given = {"jac": lambda x: module.jacobian(x=x)["x"]} | ({"hess": hess} if "exact" in method else {"hessp": hessp})
    close(optimize.minimize(lambda x: module.value(x=x), start, method=method, tol=1e-9, **given).x, np.ones(5), 1e-7)


def test_gauss_newton():
    t = np.linspace(0, 4, 30)
    data = {"t": t, "y": 2.5 * np.exp(-1.3 * t) + 0.5}
    module = compiled("r = p[0] * exp(-p[1] * t) + p[2] - y", data | {"p": np.ones(3)}, "p")
    residuals, jacobian = lambda p: module.value(p=p, **data), lambda p: module.jacobian(p=p, **data)["p"]
    close(jacobian(np.ones(3)), np.transpose([np.exp(-t), -t * np.exp(-t), np.ones(30)]))
    close(optimize.least_squares(residuals, np.ones(3), jacobian).x, [2.5, 1.3, 0.5], 1e-7)


def test_a_physics_informed_network():
    """u″ + u = 0, with u(0) = 0 and u′(0) = 1 built in, gives the sine."""
    network = sg.Network.from_equations(
        "f = x[0] + x[0]**2 * (w @ tanh(W @ x + b)); c = (hessian(f, x)[0, 0] + f)**2",
        shapes={"x": 1, "W": (8, 1), "b": 8, "w": 8},
        parameters="W b w",
    )
    module, X = sg.compile(network, dtype="float64"), np.linspace(0, 2, 40)[:, None]
    fit = module.fit(X, None, optimizer="lbfgs", epochs=500, validation=0, seed=0, progress=False)
    close(module.forward(fit.theta, X).ravel(), np.sin(X).ravel(), 1e-3)


def test_a_variational_autoencoder():
    """With a linear decoder it is probabilistic PCA, whose best cost is known."""
    network = sg.Network.from_equations(
        "mu = A @ x; f = w * (mu[0] + exp(v / 2) * normal()); c = (sum((x - f)**2) + mu @ mu + exp(v) - v - 1) / 2",
        shapes={"x": 3, "A": (1, 3), "w": 3},
        parameters="A w v",
    )
    module, X = sg.compile(network), drawn(X=(2000, 3))["X"] * [3, 1, 1]
    fit = module.fit(X, None, epochs=100, learning_rate=0.01, schedule="linear", validation=0, seed=0, progress=False)
    (*_, largest), vectors = np.linalg.eigh(X.T @ X / 2000)
    found = module.unpack(fit.theta)
    close(abs(found["w"]), abs(vectors[:, -1]) * np.sqrt(largest - 1), 0.03)
    close(np.exp(found["v"]), 1 / largest, 0.01)


def test_matrix_factorisation_with_embeddings():
    at = drawn(U=(4, 2), V=(3, 2), r=6) | {"user": np.array([0, 0, 1, 3, 3, 3]), "item": np.array([0, 2, 2, 0, 1, 1])}

    def peer(U, V, r, user, item):
        return np.sum(((U @ V.T)[user, item] - r) ** 2)

    assert_gradients("c = sum((sum(U[user] * V[item], axis=1) - r)**2)", peer, at, "U V")


def test_a_saliency_map():
    network = sg.Network((6, 6, 1), [sg.Conv(2, 3, "relu"), sg.MaxPool(2), sg.Dense(3, "softmax")], "cross_entropy")
    module = sg.compile(network, dtype="float64")
    named = drawn(W1=(2, 3, 3, 1), b1=2, W3=(3, 8), b3=3, X=(2, 6, 6, 1))
    X, theta = named.pop("X"), module.pack(named) / 3
    expected = differences(lambda X: module.forward(theta, X)[:, 2].sum(), X)
    close(module.input_gradient(theta, X, output=2), expected, 1e-8)
