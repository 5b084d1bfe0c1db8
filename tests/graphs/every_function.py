"""Every name in the reader's tables, what NumPy or SciPy computes for it, and the arguments to try."""

import numpy as np
from scipy import linalg, special

from symgrad.language.reader import numpy_calls
from symgrad.language.reader.derivatives import DERIVATIVES
from symgrad.language.reader.functions import FUNCTIONS
from symgrad.language.translate import program
from symgrad.proof.arithmetic import Floats
from symgrad.proof.interpret import Interpreter

# NumPy has no derivatives, and other tests compare those with JAX's.
NAMES = sorted({*FUNCTIONS, *numpy_calls.NAMES} - {*DERIVATIVES})
# Sizes repeat, so that a wrong axis gives wrong numbers and not an error.
SHAPES = {"s": (), "x": (3,), "A": (3, 3), "X": (2, 3), "q": (3, 1), "T": (3, 3, 3), "Q": (2, 3, 2, 2)}
_RNG = np.random.default_rng(0)
VALUES = {name: _RNG.uniform(-1, 1, shape) for name, shape in SHAPES.items()}
VALUES |= {name: VALUES[name] + 3 * np.eye(SHAPES[name][-1]) for name in "ATQ"}
VALUES |= {"s": np.array(0.7), "x": np.array([0.4, -0.9, 0.6])}


def run(steps, values):
    return Interpreter(Floats(), {}).run(steps, values)


def forward(graph, values=VALUES):
    return run(program(graph).steps, values)


def _signs(vectors):
    return np.sign(np.take_along_axis(vectors, abs(vectors).argmax(-2)[..., None, :], -2))


def _symmetric(a):
    return (a + a.mT) / 2


def _eigh(a):
    values, vectors = np.linalg.eigh(_symmetric(a))
    return values, vectors * _signs(vectors)


def _svd(a):
    left, values, right = np.linalg.svd(a, full_matrices=False)
    return left * _signs(left), values, right * _signs(left).mT


def _solve(a, b):
    try:
        return np.linalg.solve(a, b)
    except ValueError:
        return np.linalg.solve(a, b[..., None])[..., 0]


def _gaps(sign):
    return lambda w: 1 / np.where(np.eye(w.shape[-1]), np.inf, w[..., None, :] + sign * w[..., None])


def _max(whole, entrywise):
    return lambda a, *others, **options: entrywise(a, *others) if others else whole(a, **options)


# Where NumPy and SciPy have no such name, or the documentation states a difference.
OWN = {
    **{"ln": np.log, "tr": np.trace, "Tr": np.trace, "sgn": np.sign, "lgamma": special.gammaln, "Diag": np.diag},
    **{"inverse": np.linalg.inv, "cat": np.concatenate, "view": np.reshape, "mm": np.matmul, "expm": linalg.expm},
    **dict.fromkeys(["sigmoid", "logistic"], special.expit),
    **dict.fromkeys(["relu", "ReLU"], lambda z: np.maximum(z, 0)),
    **{"len": len, "float": lambda z: z, "flatten": np.ravel, "solve": _solve, "eigh": _eigh, "svd": _svd},
    "sec": lambda z: 1 / np.cos(z),
    "sech": lambda z: 1 / np.cosh(z),
    "step": lambda z: z > 0,
    "logcosh": lambda z: np.log(np.cosh(z)),
    "logsoftplus": lambda z: np.log(np.logaddexp(z, 0)),
    "leaky_relu": lambda z: np.where(z > 0, z, z / 100),
    "elu": lambda z: np.where(z > 0, z, np.expm1(z)),
    "gelu": lambda z: z * special.ndtr(z),
    "silu": lambda z: z * special.expit(z),
    "logdet": lambda a: np.log(np.linalg.det(a)),
    "cofactor": lambda a: np.linalg.inv(a).mT * np.linalg.det(a)[..., None, None],
    "cholesky": lambda a: np.linalg.cholesky(_symmetric(a)),
    "eigvalsh": lambda a: _eigh(a)[0],
    "eigenvectors": lambda a: _eigh(a)[1],
    "svd_u": lambda a: _svd(a)[0],
    "svd_vt": lambda a: _svd(a)[2],
    **{"gaps": _gaps(-1), "gap_sums": _gaps(1), "reciprocals": np.reciprocal},
}
NUMPY = {**vars(special), **vars(np.linalg), **vars(np), **OWN}
# Without a prefix.
BARE = {**NUMPY, "max": _max(np.max, np.maximum), "min": _max(np.min, np.minimum), "identity": lambda z: z}

_AXES = ["", "0", "-1", "(0, 1)", "None", "0, True", "axis=1", "axis=-2", "axis=(-1, 0)", "axis=()", "axis=None"]
_KEPT = [*_AXES, "keepdims=True", "axis=(0, -2), keepdims=True", "dim=-1, keepdim=True"]


def _after(firsts, rests):
    return [f"{first}, {rest}".rstrip(", ") for first in firsts for rest in rests]


# The names, the arguments to sweep, and those of a call that must be accepted, and is differentiated by A.
_TABLE = [
    (
        "exp log sqrt sin cos tan sinh cosh tanh arctan atan erf gammaln lgamma digamma abs absolute sigmoid expit "
        "logistic softplus relu ReLU leaky_relu elu gelu silu step sign sgn log1p expm1 logcosh logsoftplus ln log2 "
        "log10 sec sech square negative reciprocal array asarray copy float",
        [*SHAPES, "X, 2", "X, axis=0"],
        "A * A / 9",
    ),
    (
        "inv inverse det logdet cholesky cofactor expm eigvalsh eigenvectors svdvals svd_u svd_vt eigh svd pinv "
        "trace tr Tr diag Diag diagonal diagflat tril triu flatten ravel ones_like zeros_like squeeze size len",
        _after(SHAPES, ["", "1", "-1", "k=1", "offset=1", "axis=1", "0, 1, 2", "'F'"]),
        "A",
    ),
    ("gaps gap_sums reciprocals", SHAPES, "A[0]"),
    ("sum mean prod max min amax amin logsumexp softmax", _after(SHAPES, _KEPT), "A, axis=0"),
    ("var std", _after(SHAPES, [*_KEPT, "ddof=1", "0, ddof=1", "0, None, None, 1"]), "A, 0, ddof=1"),
    ("norm", _after(SHAPES, [*_KEPT, "1", "2", "'fro'", "1, 0", "2, -1", "None, (0, 1)", "ord=1, axis=-1"]), "A"),
    ("flip cumsum expand_dims", _after(SHAPES, _AXES), "A, 1"),
    ("transpose", _after(SHAPES, ["", "0", "0, 1", "(1, 0)", "1, 2, 0", "axes=(-1, 0, 1)", "(3, 0, 2, 1)"]), "A"),
    ("reshape view", _after(SHAPES, ["-1", "3, -1", "(-1, 3)", "shape=(1, -1)", "-1, order='F'"]), "A, -1"),
    ("pad", _after(SHAPES, ["1", "(1, 2)", "((1, 0), (0, 2))", "((1,), (2,))", "1, 'edge'", "pad_width=1"]), "A, 1"),
    ("matrix_power", _after(SHAPES, ["0", "1", "3", "-2", "n=2"]), "A, -2"),
    (
        "concatenate cat stack hstack vstack",
        _after([*(f"[{a}, 2 * {a}]" for a in SHAPES), "(A, X)", "[A, x]", "[A, q]", "[x, s]", "A"], _AXES),
        "[A, A * A]",
    ),
    ("dot matmul mm solve kron", _after(SHAPES, SHAPES), "A, A.T"),
    ("inner outer", _after(SHAPES, SHAPES), "A[0], A[1]"),
    (
        "add subtract multiply divide power pow maximum minimum logaddexp",
        [*_after(SHAPES, "xq"), "s, Q", "A, T", "x, x, x"],
        "A * A / 9, A[0]",
    ),
    ("clip", _after(SHAPES, ["0, 0.5", "0.5, 0", "None, x", "q, None", "0", "min=0", "max=0"]), "A, -0.3, 2"),
    ("where", _after(SHAPES, ["", "x, q", "s, 2"]) + _after(["A > 0", "Q < s"], ["x, q", "s, Q"]), "A > 0, A, A.T"),
    ("polygamma", _after("012", SHAPES), "1, A * A"),
    (
        "einsum",
        _after(["''", "'i'", "'ii'", "'ji'", "'iij'", "'iji->ji'", "'...i'", "'aB,Bc', X", "'ij,ij->j', A"], SHAPES),
        "'ij,kj', A, A",
    ),
    ("eye identity ones zeros arange", ["3", "(2, 3)", "2, 3", "1, 8, 3", "5, 0, -2", "-2, 2", "3, k=1", "2.5"], "3"),
]
SWEPT = {name: list(swept) for names, swept, _ in _TABLE for name in names.split()}
USUAL = {name: usual for names, _, usual in _TABLE for name in names.split()}
ONLY_IN_CHECK = {*numpy_calls.BY_SHAPE} - {"dot", "matmul", "inner"}


def called(name, arguments, prefix=""):
    return f"{prefix}{name}({arguments})" + "[1]" * (name in ("eigh", "svd"))
