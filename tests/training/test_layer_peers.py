"""Every layer beside PyTorch's, in float64, on random odd shapes, strides, paddings and batch sizes."""

import numpy as np
import pytest
from training.layered import BY_HAND, OTHERS, by_pytorch, drawn, rows_for, with_names
from training.support import close

import symgrad as sg
from symgrad import reference

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore:Using padding='same'")]

# Each costs a compilation, so only these have named sizes too. Between them they have every layer.
NAMED = [
    "2 conv maxpool",
    "3 conv maxpool conv meanpool dense",
    "2 embedding conv",
    "2 conv rnns rnn",
    "1 embedding lstm",
    "3 conv layernorm",
    "2 attention",
    "2 conv maxpool lstms layernorm attention rnn",
]


def compare(trainer, network, rows, seed):
    X, y, masks = rows_for(network, rows, seed)
    theta = trainer.init(seed)
    theta = theta + np.random.default_rng(seed).normal(0, 0.1, len(theta))
    named = trainer.unpack(theta)
    close(trainer.forward(theta, X), by_pytorch(network, named, X, y, {})[0])
    _, objective, bars = by_pytorch(network, named, X, y, masks)
    cost, gradient = trainer.backward(theta, X, y, masks)
    close(cost, objective)
    for name, bar in trainer.unpack(gradient).items():
        np.testing.assert_allclose(bar, bars[name], rtol=1e-9, atol=1e-9, err_msg=f"{name}, {rows} rows of {network}")


@pytest.mark.parametrize("plan", BY_HAND)
def test_the_reference(plan):
    for seed in range(10):
        network = drawn(plan, seed)
        compare(reference.Trainer(network), network, 1 + seed, seed)


@pytest.mark.parametrize(
    ("plan", "seed", "named"), [(plan, 0, False) for plan in BY_HAND + OTHERS] + [(plan, 2, True) for plan in NAMED]
)
def test_compiled_layers(plan, seed, named):
    network = drawn(plan, seed)
    declared, values = with_names(network) if named else (network, {})
    module = sg.compile(declared, dtype="float64")
    # The last needs more than one chunk.
    for rows in (1, *np.random.default_rng([seed, *plan.encode()]).integers((2, 20, 257), (20, 130, 300))):
        compare(module.bind(**values) if named else module, network, rows, seed)
