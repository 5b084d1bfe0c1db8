import ctypes
import mmap

import numpy as np


def at_the_edge(array):
    """A copy that ends where readable memory ends, so that a read past it is a crash."""
    pages = -(-array.nbytes // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 1) * mmap.PAGESIZE), np.uint8)
    edge = pages * mmap.PAGESIZE
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + edge), mmap.PAGESIZE, 0) == 0
    copy = memory[edge - array.nbytes : edge].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
