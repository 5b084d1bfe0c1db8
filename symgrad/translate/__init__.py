"""From a declaration to its equations."""

from functools import lru_cache

from symgrad.algebra.equations import Program
from symgrad.algebra.learner import Learner
from symgrad.declare.graph import EquationNetwork, Graph
from symgrad.declare.network import Network


@lru_cache(maxsize=128)
def learner(network: Network | EquationNetwork) -> Learner:
    if isinstance(network, Network):
        from symgrad.translate.stack import stack

        return stack(network)
    from symgrad.translate import equation_network

    return equation_network.learner(network)


@lru_cache(maxsize=128)
def program(graph: Graph) -> Program:
    from symgrad.translate.graph import program

    return program(graph)
