"""The comparison with the reference can fail: it notices each of these slips in a generated file."""

import importlib.util
import re

import pytest
from training.support import examples, follow

import symgrad as sg
from symgrad import cache, reference

pytestmark = pytest.mark.slow

# Square, so that a transposed matrix still fits.
NETWORK = sg.Network(5, [sg.Dense(5, "tanh"), sg.Dense(5, "tanh"), sg.Dense(2)], "half_squared")
SLIPS = {
    "sign": (r"(v\.a1_bar\[i, j\] = )(.*)", r"\1-(\2)"),
    "transpose": (r'"ik,kj->ij"(, v\.a2_bar, v\.W2\b)', r'"ik,jk->ij"\1'),
    "lost slope": (r"(v\.a1_bar\[i, j\] = ).*", r"\1h1_bar"),
    "a millionth too much": (r"(v\.b1_bar\[j\] = )(.*)", r"\g<1>1.000001 * (\2)"),
}


def compare(source, path):
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    plain = reference.Trainer(NETWORK)
    follow(module, plain, *examples(plain, 20), updates=1, optimizer="sgd", learning_rate=0.1, seed=0)


def test_the_file_passes_as_it_is(tmp_path):
    compare(cache.source(NETWORK, "float64"), tmp_path / "sound.py")


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_noticed_at_the_first_update(slip, tmp_path):
    source, changes = re.subn(*SLIPS[slip], cache.source(NETWORK, "float64"))
    assert changes == 1
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        compare(source, tmp_path / "broken.py")
