"""Seeded graphs and networks that chain shifts, windows, layout, look-ups and loops."""

import random

import symgrad as sg

# Each takes the sequence {u}, with K channels, to another, {v}. Every name but K ends in the stage's number.
STAGES = [
    ("{v}[i,k] = sum({u}[i+a,k] * w#[a], a)", {"w#": "F"}),
    ("{v}[i,k] = sum({u}[2*i+a,l] * w#[k,a,l], a, l)", {"w#": "K,F,K"}),
    ("{v}[i,k] = sum({u}[i+2*a,k] * w#[1-a,k] for a in range(2))", {"w#": "2,K"}),
    ("p# = pad({u}, ((1, 2), (0, 0))); {v}[i,k] = sum(p#[i+a,k] * w#[a], a)", {"w#": "3"}),
    ("{v}[i,k] = max({u}[2*i+a,k] for a in range(2))", {}),
    ("{v}[i,k] = min({u}[i+a,k] for a in range(2))", {}),
    ("{v}[i,k] = mean({u}[2*i+a,k] for a in range(3))", {}),
    ("{v}[i,k] = sum({u}[j,k] / (1 + i) for j in range(i + 1))", {}),
    ("{v}[i,k] = {u}[i,k] * max({u}[j,k] for j in range(len({u})) if j <= i)", {}),
    ("{v} = {u}[1:] * {u}[:-1]", {}),
    ("{v} = sin({u}[::2])", {}),
    ("{v} = flip({u}, axis=0) * {u}", {}),
    ("{v} = cumsum({u}, axis=0)", {}),
    ("{v} = concatenate([tanh({u}), w#])", {"w#": "2,K"}),
    ("{v} = reshape(stack([{u}, cos({u})], axis=1), (-1, K))", {}),
    ("{v} = reshape(tanh(reshape({u}, (-1,))), (-1, K))", {}),
    ("{v} = {u}[n#]", {"n#": "M"}),
    ("{v} = {u} * sum(w#[n#], axis=0)", {"w#": "V,K", "n#": "M"}),
    ("{v} = {u} + w#[n#]", {"w#": "V,K"}),
    ("{v} = {u} - max({u}, axis=0)", {}),
    ("{v} = {u} * prod({u}, axis=1, keepdims=True)", {}),
    ("{v} = {u} / norm({u}, axis=0) + std({u})", {}),
    ("{v} = relu({u})", {}),
    ("{v} = softmax({u} @ {u}.T, axis=1) @ {u}", {}),
    (
        "h# = zeros(K)\nfor t in range(len({u})):\n  a# = {u}[t] + U# @ h#\n  h# = tanh(a#)\n  {v}[t] = h#",
        {"U#": "K,K"},
    ),
    (
        "h# = w#\nfor t in range(len({u})):\n  z# = sigmoid(h# @ U#)\n"
        "  h# = z# * h# + (1 - z#) * {u}[t]\n{v} = {u} * h#",
        {"U#": "K,K", "w#": "K"},
    ),
    (
        "h# = ones(K); s# = zeros(K)\nfor t in range(len({u})):\n  a# = U# @ h#\n  s# = s# * sigmoid(a#[:K]) + {u}[t]\n"
        "  h# = tanh(s#) * a#[K:]\n  {v}[t] = h#",
        {"U#": "2*K,K"},
    ),
]
ENDS = ["c = sum(sin({u}))", "z = tanh({u})", "c = {u}[0] @ {u}[-1]", "c = max({u})", "c = logsumexp({u}[:, 0])"]


def graph(seed, stages=2):
    rng = random.Random(seed)
    lines, shapes, last = [], {"x": "N,K"}, "x"
    for n in range(1, stages + 1):
        text, own = rng.choice(STAGES)
        lines.append(text.format(u=last, v=f"y{n}").replace("#", str(n)))
        shapes |= {name.replace("#", str(n)): shape for name, shape in own.items()}
        last = f"y{n}"
    equations = "\n".join([*lines, rng.choice(ENDS).format(u=last)])
    if rng.random() < 0.5:
        numbers = str.maketrans(
            {
                "N": str(2**stages * 3 + rng.randrange(4)),
                "K": rng.choice("123"),
                "F": rng.choice("23"),
                "M": "9",
                "V": "4",
            }
        )
        equations, shapes = (
            equations.translate(numbers),
            {name: shape.translate(numbers) for name, shape in shapes.items()},
        )
    return sg.Graph(equations, shapes)


def network(seed):
    rng = random.Random(seed)

    def options():
        return rng.choice([{}, {}, {"dropout": 0.25}, {"ridge": 0.1}])

    def activation():
        return rng.choice(["relu", "tanh", "identity"])

    anywhere = [
        lambda: sg.Conv(rng.choice([1, 2, 4]), rng.randint(1, 3), activation(), padding="same", **options()),
        lambda: sg.Conv(2, rng.randint(1, 3), activation(), stride=rng.randint(1, 3), padding=rng.randint(0, 2)),
        lambda: rng.choice([sg.MaxPool, sg.MeanPool])(rng.randint(1, 3), rng.choice([None, 1, 2])),
        lambda: sg.LayerNorm(**options()),
    ]
    on_sequences = [
        lambda: sg.RNN(rng.choice([2, 4]), activation(), sequences=True, **options()),
        lambda: sg.LSTM(2, sequences=True, **options()),
        lambda: sg.Attention(1, **options()),
    ]
    length = rng.choice([9, 10, 11, "T"])
    inputs, layers = rng.choice(
        [((length, 9, rng.choice([1, 3])), []), ((length, 4), []), (length, [sg.Embedding(5, 4)])]
    )
    is_image = not layers and len(inputs) == 3
    layers += [rng.choice(anywhere + on_sequences * (not is_image))() for _ in range(2)]
    layers += [] if is_image else rng.choice([[], [sg.RNN(3)], [sg.LSTM(2)]])
    if rng.random() < 0.5:
        return sg.Network(inputs, [*layers, sg.Dense(3, "softmax")], "cross_entropy")
    return sg.Network(inputs, [*layers, sg.LayerNorm()] if rng.random() < 0.5 else [*layers, sg.Dense(2)], "squared")
