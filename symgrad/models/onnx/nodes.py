"""An ONNX graph under construction."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike

_MOST_COMPARED = 64  # entries of a constant


class Nodes:
    """What is asked for twice is made once. While a loop is open, a node goes into it only if it reads from it."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inner: set[str] = set()  # the values that change from turn to turn
        self._body: list[onnx.NodeProto] = []
        self._known: dict[Hashable, str] = {}
        self._count = 0

    def _name(self, stem: str) -> str:
        self._count += 1
        return f"{stem}_{self._count}"

    def add(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        key = operator, inputs, output, repr(attributes)
        if key not in self._known:
            self._known[key] = output = output or self._name(operator)
            inner = not self.inner.isdisjoint(inputs)
            self.inner.update([output] * inner)
            node = onnx.helper.make_node(operator, inputs, [output], **attributes)
            (self._body if inner else self.nodes).append(node)
        return self._known[key]

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = np.float32, name: str = "constant") -> str:
        array, own = np.asarray(values, dtype), self._name(name)
        key = (array.dtype, array.shape, array.tobytes()) if array.size <= _MOST_COMPARED else own
        if self._known.setdefault(key, own) == own:
            self.constants.append(onnx.numpy_helper.from_array(array, own))
        return self._known[key]

    def whole(self, values: ArrayLike) -> str:
        return self.constant(values, np.int64)

    def carried(self) -> str:
        """A value that each turn of the loop is given. The first opens the loop."""
        self.inner.add(name := self._name("carried"))
        return name

    def loop(self, turns: int, count: str, states: Sequence[tuple[str, str, str]], kept: Sequence[str]) -> list[str]:
        """Close the loop, in which `count` went up from 0. Gives each of the `kept` for all turns, the turn first.

        A state is its first value, its `carried` name, and its value for the next turn.
        """
        described, real = onnx.helper.make_tensor_value_info, onnx.TensorProto.FLOAT
        going = self.carried()
        given = [described(count, onnx.TensorProto.INT64, []), described(going, onnx.TensorProto.BOOL, [])]
        given += [described(name, real, None) for _, name, _ in states]
        results = []
        for value in going, *(following for *_, following in states), *kept:
            self._body.append(onnx.helper.make_node("Identity", [value], [name := self._name("result")]))
            results.append(described(name, onnx.TensorProto.BOOL if value == going else real, None))
        body = onnx.helper.make_graph(self._body, self._name("turn"), given, results)
        inputs = [self.whole(turns), self.constant(True, bool), *(first for first, *_ in states)]
        outputs = [self._name("Loop") for _ in results[1:]]
        self.nodes.append(onnx.helper.make_node("Loop", inputs, outputs, body=body))
        self._body, self.inner = [], set()
        return outputs[len(states) :]
