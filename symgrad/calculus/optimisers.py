"""The optimisers' updates for one weight, as PyTorch defines them.

Each is a list of assignments, made in order. `g` is the gradient, and `m` and `v` are state that starts at 0.
`rate` is the weight's own effective learning rate, which scales the lasso step.
"""

import sympy as sp

from symgrad.calculus.primitives import Maximum, Minimum
from symgrad.ir.equations import Scalar, Setting

theta, g, m, v, rate = map(Scalar, ("theta", "g", "m", "v", "rate"))
eta, mu, alpha, epsilon, lasso, weight_decay = map(Setting, ("eta", "mu", "alpha", "epsilon", "lasso", "weight_decay"))
# beta1_t is β₁ to the power t, at the t-th update.
beta1, beta2, beta1_t, beta2_t = map(Setting, ("beta1", "beta2", "beta1_t", "beta2_t"))

UPDATES: dict[str, tuple[tuple[str, sp.Expr], ...]] = {
    "sgd": (
        ("rate", eta),
        ("theta", theta - eta * g),
    ),
    "momentum": (
        ("m", mu * m + g),
        ("rate", eta / (1 - mu)),
        ("theta", theta - eta * m),
    ),
    "rmsprop": (
        ("v", alpha * v + (1 - alpha) * g**2),
        ("rate", eta / (sp.sqrt(v) + epsilon)),
        ("theta", theta - rate * g),
    ),
    "adam": (
        ("m", beta1 * m + (1 - beta1) * g),
        ("v", beta2 * v + (1 - beta2) * g**2),
        # η/(√v̂ + ε), multiplied through by √(1 − β₂ᵗ) to save each weight a division.
        ("rate", eta * sp.sqrt(1 - beta2_t) / (sp.sqrt(v) + epsilon * sp.sqrt(1 - beta2_t))),
        ("theta", theta - rate * m / (1 - beta1_t)),
    ),
}
UPDATES["adamw"] = (("theta", theta - eta * weight_decay * theta), *UPDATES["adam"])

# The new theta after the lasso step: nearer to 0 by rate·lasso, or exactly 0.
PROXIMAL = theta - Maximum(Minimum(theta, rate * lasso), -rate * lasso)
