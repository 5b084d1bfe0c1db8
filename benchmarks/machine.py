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
    import numba
    from numba.extending import intrinsic

    from symgrad.runtime.arrays import first_lane
    from symgrad.runtime.control import Variable, building, steps
    from symgrad.runtime.processor import aim
    from symgrad.runtime.staging import Value, real, stage

    chains, turns, lanes = 12, 10_000_000, []

    @intrinsic
    def spin(typing, factor):
        def emit(context, builder, signature, arguments):
            with building(builder):
                aim(context, np.float32)
                lanes.append(stage.lanes)
                x, sums = real(Value(arguments[0])), [Variable(real(chain)) for chain in range(chains)]
                for _ in steps(0, turns):
                    for running in sums:
                        running.value = running.value * x + x
                return first_lane(sum(running.value for running in sums)).ir

        return numba.float32(factor), emit

    compiled = numba.njit(lambda factor: spin(factor))
    seconds = min(times(lambda: compiled(0.5), 0.5))
    return 2 * chains * turns * lanes[0] / seconds / 1e9
