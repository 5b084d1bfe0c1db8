"""Running an exported model, and random cells to feed it."""

import unicodedata
from datetime import datetime, timedelta, timezone

import numpy as np
import onnx
import onnxruntime

TYPES = {"tensor(string)": object, "tensor(double)": np.float64, "tensor(float)": np.float32}
WORDS = ["red", "Red", "RED", "New York", "Straße", "Ærø", "café", "ΟΔΟΣ", "İzmir", "東京", "a.b", "(x|y)*", "\\d", "-"]


def session(exported):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def answers(running, table):
    return running.run(
        None, {each.name: np.asarray(table[each.name], TYPES[each.type]) for each in running.get_inputs()}
    )


def respelt(rng, label):
    ways = [str.upper, str.lower, str.title, str.casefold, " {}\t".format, "\xa0{}\u3000".format, "{}.0".format]
    ways += [lambda text: text.replace(" ", " \n"), lambda text: unicodedata.normalize("NFD", text), "{}x".format]
    for way in rng.permutation(len(ways))[: rng.integers(3)]:
        label = ways[way](label)
    return label


def moments(rng, rows, form):
    start = datetime(int(rng.integers(1890, 2090)), 1, 1)
    step = rng.choice([3600, 1, 0.001])
    for seconds in rng.integers(0, 900 * 86400 / step, rows) * step:
        when = start + timedelta(seconds=float(seconds))
        zone = timezone(timedelta(minutes=int(rng.choice([0, 60, -210, 345, -30]))))
        zoned = when.replace(tzinfo=zone)
        yield [
            f"{when:%Y-%m-%d}",
            f"{when:%Y-%m}",
            f"{when:%H:%M}",
            str(when),
            zoned.isoformat(),
            f"{zoned:%FT%H:%M%z}",
            f"{when:%FT%T}Z",
        ][form]
