"""An ONNX graph under construction."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike

_MOST_COMPARED = 64  # entries of a constant
ROWS = "rows"


def type_of(dtype: DTypeLike) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def per_row(name: str, dtype: DTypeLike, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, type_of(dtype), [ROWS, *shape])


class Nodes:
    """What is asked for twice is made once. While a loop is open, a node goes into it only if it reads from it."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: dict[str, onnx.ValueInfoProto] = {}
        self.notes: dict[str, Any] = {}  # for the file's metadata, as JSON
        self.inner: set[str] = set()  # the values that change from turn to turn
        self._body: list[onnx.NodeProto] = []
        self._known: dict[Hashable, str] = {}
        self._count = 0

    def _name(self, stem: str) -> str:
        self._count += 1
        return self.free(f"{stem}_{self._count}")

    def free(self, name: str) -> str:
        """An input keeps its name, which may be a user's, and any other value gives way."""
        while name in self.inputs:
            name += "_"
        return name

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int]) -> str:
        """`shape` is that of a row. Inputs with a user's names come before all other values."""
        self.inputs[name] = per_row(name, dtype, shape)
        return name

    def add(self, operator: str, *inputs: str, output: str | None = None, unused: int = 0, **attributes: Any) -> str:
        """Gives the node's first output. It has `unused` more."""
        key = operator, inputs, output, repr(attributes)
        if key not in self._known:
            self._known[key] = output = output or self._name(operator)
            inner = not self.inner.isdisjoint(inputs)
            self.inner.update([output] * inner)
            outputs = [output, *(self._name("unused") for _ in range(unused))]
            node = onnx.helper.make_node(operator, inputs, outputs, **attributes)
            (self._body if inner else self.nodes).append(node)
        return self._known[key]

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = np.float32, name: str = "constant") -> str:
        array, own = np.asarray(values, dtype), self._name(name)
        key: Hashable = own
        if array.size <= _MOST_COMPARED:
            key = array.dtype, array.shape, tuple(array.flat) if array.dtype == object else array.tobytes()
        if self._known.setdefault(key, own) == own:
            self.constants.append(onnx.numpy_helper.from_array(array, own))
        return self._known[key]

    def used_constants(self) -> list[onnx.TensorProto]:
        """A runtime would warn of any other."""
        inner = (node for outer in self.nodes for attribute in outer.attribute for node in attribute.g.node)
        read = {name for node in (*self.nodes, *inner) for name in node.input}
        return [constant for constant in self.constants if constant.name in read]

    def whole(self, values: ArrayLike) -> str:
        return self.constant(values, np.int64)

    def text(self, values: str | Sequence[str]) -> str:
        return self.constant(values, object)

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
