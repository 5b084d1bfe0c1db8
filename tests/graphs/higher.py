"""Judging a graph's `value`, `jacobian`, `jvp`, `hessian` and `hvp`."""

import numpy as np
from graphs.running import assert_close

import symgrad as sg
from symgrad.language.translate import program


def direction(graph, inputs):
    rng = np.random.default_rng(2)
    return {name: rng.normal(size=np.shape(inputs[name])) for name in graph.wrt}


def applied(blocks, way):
    """A row of blocks times a direction."""
    return sum(np.tensordot(blocks[name], part, np.ndim(part)) for name, part in way.items())


def with_scalar_cost(graph, peer, inputs):
    """The graph and its peer, with one more equation if they end in an array. It is curved, so no Hessian is all 0."""
    if not np.ndim(peer(np, **inputs)):
        return graph, peer
    equations = f"{graph.equations}\nscalar = sum(sin({program(graph).steps[-1].name} / 3 + 1))"
    return sg.Graph(equations, graph.shapes, graph.wrt), lambda n, **named: n.sum(n.sin(peer(n, **named) / 3 + 1))


def assert_all_close(actual, expected, tolerance):
    if not isinstance(expected, dict):
        return assert_close(actual, expected, tolerance)
    assert actual.keys() == expected.keys()
    for name in expected:
        assert_all_close(actual[name], expected[name], tolerance)


def assert_higher_match_jax(graph, peer, inputs, tolerance=1e-8):
    import jax

    way, (scalar_graph, scalar_peer) = direction(graph, inputs), with_scalar_cost(graph, peer, inputs)

    def everything(at, fixed):
        f, c = (lambda at, each=each: each(jax.numpy, **fixed, **at) for each in (peer, scalar_peer))
        value, slope = jax.jvp(f, [at], [way])
        return {"value": value, "slope": slope, "jacobian": jax.jacfwd(f)(at), "hessian": jax.hessian(c)(at)}

    with jax.enable_x64():
        at, fixed = ({name: np.asarray(a) for name, a in inputs.items() if (name in way) == side} for side in (1, 0))
        expected = jax.tree.map(np.asarray, jax.jit(everything)(at, fixed))
    expected["hvp"] = {name: applied(row, way) for name, row in expected["hessian"].items()}
    module, scalar = sg.compile(graph), sg.compile(scalar_graph)
    found = dict(zip(["value", "slope"], module.jvp(way, **inputs)), jacobian=module.jacobian(**inputs))
    found |= {"hessian": scalar.hessian(**inputs), "hvp": scalar.hvp(way, **inputs)}
    assert_all_close(found, expected, tolerance)


def assert_higher_match_differences(graph, peer, inputs, tolerance=1e-5):
    """Slopes against differences of the peer, and second derivatives against differences of our gradient."""
    way, module, scalar = (
        direction(graph, inputs),
        sg.compile(graph),
        sg.compile(with_scalar_cost(graph, peer, inputs)[0]),
    )
    up, down = (inputs | {name: inputs[name] + h * way[name] for name in way} for h in (1e-6, -1e-6))
    expected, difference = peer(np, **inputs), (peer(np, **up) - peer(np, **down)) / 2e-6
    value, slope = module.jvp(way, **inputs)
    assert_close(value, expected)
    for each in (slope, applied(module.jacobian(**inputs), way)):
        assert_close(each, difference, tolerance)
    above, below = (scalar.value_and_grad(**at)[1] for at in (up, down))
    bends = {name: (above[name] - below[name]) / 2e-6 for name in way}
    assert_all_close(scalar.hvp(way, **inputs), bends, tolerance)
    assert_all_close({name: applied(row, way) for name, row in scalar.hessian(**inputs).items()}, bends, tolerance)


def with_derivative(graph, peer, inputs, kind):
    """The graph, going on to a cost of its "grad", "jacobian" or "hessian" by its last input, and a peer for JAX."""
    import jax

    if kind != "jacobian":
        graph, peer = with_scalar_cost(graph, peer, inputs)
    of, by = program(graph).steps[-1].name, graph.wrt[-1]

    def further(n, **named):
        return n.sum(n.sin(getattr(jax, kind)(lambda at: peer(n, **named | {by: at}))(named[by]) / 3 + 1))

    equations = f"{graph.equations}\nfurther = sum(sin({kind}({of}, {by}) / 3 + 1))"
    return sg.Graph(equations, graph.shapes, graph.wrt), further
