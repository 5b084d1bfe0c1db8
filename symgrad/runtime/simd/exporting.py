"""Staged functions as Python's own built-in functions. A call through ctypes would cost more than a small model's."""

import ctypes
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir

from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.routines import address
from symgrad.runtime.simd.staging import INT64, Value, call, convert

METH_FASTCALL = 0x80


def exported(
    dtype: Any, body: Callable[..., Any], numbers: int, objects: int = 0, shared: bool = False, **fixed: Any
) -> Callable[..., int]:
    """A function of some objects, which `body` gets as addresses, and then whole numbers. It runs without the GIL."""

    @wraps(body)
    def entry(_self: Value, arguments: Value, _count: Value, **fixed: Any) -> Value:
        given = [Pointer(arguments, INT64)[place] for place in range(objects + numbers)]
        given[objects:] = [call("PyLong_AsLongLong", INT64, number) for number in given[objects:]]
        thread = call("PyEval_SaveThread", INT64)
        result = body(*given, **fixed)
        call("PyEval_RestoreThread", ir.VoidType(), thread)
        return call("PyLong_FromLongLong", INT64, convert(0 if result is None else result, INT64))

    label, code = ctypes.create_string_buffer(body.__name__.encode()), address(dtype, entry, 3, shared, **fixed)
    # A PyMethodDef. The function is bound to it and to its name, which keeps both alive.
    method = (ctypes.c_void_p * 4)(ctypes.addressof(label), code, METH_FASTCALL, None)
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    return make(("PyCFunction_NewEx", ctypes.pythonapi))(method, (method, label), None)
