"""What this processor can do at most."""

import numpy as np
from measuring import times


def blas_rate():
    """GFLOP/s of NumPy's BLAS on large float32 matrices."""
    A = np.ones((2048, 2048), np.float32)
    product = np.empty_like(A)
    return 2 * len(A) ** 3 / min(times(lambda: np.matmul(A, A, out=product))) / 1e9


def peak_rate():
    """GFLOP/s of one core that does nothing but independent float32 multiply-adds."""
    from symgrad.runtime.simd.compiling import vector_registers
    from symgrad.runtime.simd.control import Variable, steps
    from symgrad.runtime.simd.exporting import exported
    from symgrad.runtime.simd.loops import first_lane
    from symgrad.runtime.simd.staging import real

    chains, turns = 12, 10_000_000

    def spin(divisor):
        x, sums = real(1 / divisor), [Variable(real(chain)) for chain in range(chains)]
        for _ in steps(0, turns):
            for running in sums:
                running.value = running.value * x + x
        return first_lane(sum(running.value for running in sums))

    compiled = exported(np.float32, spin, 1)
    seconds = min(times(lambda: compiled(2), 0.5))
    return 2 * chains * turns * (vector_registers()[0] // 32) / seconds / 1e9
