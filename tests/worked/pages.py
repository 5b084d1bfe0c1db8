"""Reading the numbers back from a worked page."""

import html
import re

import numpy as np

import symgrad as sg

CIRCUIT = sg.Graph("q = x + y; f = q * z")
MAZUR = sg.Network(2, [sg.Dense(2, "sigmoid"), sg.Dense(2, "sigmoid")], "half_squared")
MAZURS = {
    "x": [0.05, 0.1],
    "y": [0.01, 0.99],
    "W1": [[0.15, 0.2], [0.25, 0.3]],
    "b1": [0.35, 0.35],
    "W2": [[0.4, 0.45], [0.5, 0.55]],
    "b2": [0.6, 0.6],
}
RECURRENCE = sg.Graph(
    "h = h0\nfor t in range(T):\n    h = tanh(W @ x[t] + U @ h)\nc = sum((h - y)**2)",
    {"x": "T,D", "W": "K,D", "U": "K,K", "y": "K", "h0": "K"},
)
CONVOLUTION = sg.Graph("Y[i,j] = sum(X[i+a,j+b] * K[a,b], a, b); c = sum(Y**2)", {"X": "H,W", "K": "F,F"})
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")


def lines(page):
    """Those of a text page, without their notes."""
    return [line.strip().split("    ")[0] for line in page.splitlines() if line.strip()]


def plain(text):
    """With powers of ten and minus signs as Python has them, from any format."""
    text = re.sub(r"<msup><mn>10</mn>(.*?)</msup>", lambda m: "10^{" + re.sub("<.*?>", "", m[1]) + "}", text)
    text = html.unescape(re.sub(r"<[^<>]*>", "", text.replace("<mtd>", " "))) if "<math" in text else text
    text = re.sub(r"(?<![\d.])10([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)", lambda m: "10^{" + m[1].translate(_RAISED) + "}", text)
    text = re.sub(r"(×|\{\\times\})10\^\{(.*?)\}", r"e\2", text.replace("−", "-"))
    return re.sub(r"(?<![\d.])10\^\{(.*?)\}", r"1e\1", text)


def numbers(text):
    return np.array([float(each) for each in re.findall(r"-?[0-9]+\.?[0-9]*(?:e-?[0-9]+)?", plain(text))])


def is_shown(row, found):
    """Whether these numbers follow one another among those `found`."""
    windows = np.lib.stride_tricks.sliding_window_view(found, len(row))
    return np.isclose(windows, row, rtol=1e-5, atol=1e-11).all(axis=1).any()


def stated(markdown):
    """For each left side, the numbers that end each of its lines."""
    found = {}
    for display in re.findall(r"\$\$\n(.*?)\n\$\$", markdown, re.DOTALL):
        display = re.sub(r"\\(begin|end)\{aligned\}|&=", lambda m: "=" * (m[0] == "&="), display).split(r"\qquad")[0]
        left, last = display.split("=")[0], display.split("=")[-1]
        found.setdefault(left.strip(), []).append(numbers(last))
    return found
