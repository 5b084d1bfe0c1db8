"""Reading and writing memory in the code that is being built."""

from typing import Any

from llvmlite import ir

from symgrad.runtime.simd.staging import INT32, INT64, Value, call, convert, stage, suffix, wide


class Pointer:
    """An address, which counts in numbers of LLVM's type `kind`."""

    def __init__(self, address: Any, kind: Any) -> None:
        if isinstance(address, Value):
            address = stage.builder.inttoptr(address.ir, kind.as_pointer())
        self.ir, self.kind = stage.builder.bitcast(address, kind.as_pointer()), kind

    @property
    def address(self) -> Value:
        return Value(stage.builder.ptrtoint(self.ir, INT64))

    def __add__(self, offset: Any) -> "Pointer":
        if isinstance(offset, int) and not offset:
            return self
        return Pointer(stage.builder.gep(self.ir, [convert(offset, INT64).ir]), self.kind)

    def __getitem__(self, offset: Any) -> Value:
        return Value(stage.builder.load((self + offset).ir))

    def __setitem__(self, offset: Any, value: Any) -> None:
        stage.builder.store(convert(value, self.kind).ir, (self + offset).ir)

    def load(self, mask: Value | None = None) -> Value:
        """A vector. Lanes outside the mask are zero, and their memory is not touched."""
        kind = wide(self.kind)
        address = Pointer(self.ir, kind).ir
        if mask is None:
            return Value(stage.builder.load(address, align=4))
        return call(f"llvm.masked.load.{suffix(kind)}.p0", kind, address, INT32(4), mask, kind(None))

    def store(self, vector: Value, mask: Value | None = None) -> None:
        address = Pointer(self.ir, vector.ir.type).ir
        if mask is None:
            stage.builder.store(vector.ir, address, align=4)
        else:
            call(f"llvm.masked.store.{suffix(vector.ir.type)}.p0", ir.VoidType(), vector, address, INT32(4), mask)

    def prefetch(self, writing: bool = True) -> None:
        """Ask for this cache line early. Any address is harmless."""
        call(
            "llvm.prefetch.p0",
            ir.VoidType(),
            Pointer(self.ir, ir.IntType(8)).ir,
            INT32(int(writing)),
            INT32(3 if writing else 2),
            INT32(1),
        )
