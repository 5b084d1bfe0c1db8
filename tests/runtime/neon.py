"""Usage: neon.py TRIPLE PROCESSOR DTYPE. Compiles for ARM on any machine, and prints each library's assembly as JSON.

It changes the target for the whole process, which then cannot run what it compiles.
"""

import json
import os
import sys

from llvmlite import binding

import symgrad as sg

IMAGES = [sg.Conv(16, 3, "relu", padding=1), sg.MaxPool(2), sg.Conv(24, 3, stride=2), sg.Dense(10)]
NETWORKS = {
    "dense": sg.Network("D", [sg.Dense("H", "relu"), sg.Dense("C")], "squared"),
    "images": sg.Network((12, 12, 3), IMAGES, "squared"),
    "words": sg.Network(20, [sg.Embedding(50, 32), sg.Attention(2), sg.RNN(25), sg.Dense(1)], "squared"),
    "named": sg.Network(("T", "D"), [sg.Conv("C", "F"), sg.Dense("K")], "squared"),
}


def assembly_of(network, dtype):
    """Training reads padded arrays, and prediction reads the caller's."""
    module, found = sg.compile(network, dtype=dtype), {}

    def keep(library):
        found[library.name] = library.get_asm_str()

    module.CODE_FOLDER = None
    module.Library._finalize_final_module, module.Library.get_pointer_to_function = keep, lambda *_: 0
    module.code(module.propagate)
    module.code(module.descend, action=module.ACCUMULATE)
    module.address(dtype, module.predict, 4, x_itemsize=4)
    return found


if __name__ == "__main__":
    triple, processor, dtype = sys.argv[1:]
    os.environ.update(NUMBA_CPU_NAME=processor, NUMBA_CPU_FEATURES="")
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.get_process_triple = lambda: triple
    binding.Target.from_default_triple = lambda: binding.Target.from_triple(triple)
    print(json.dumps({name: assembly_of(network, dtype) for name, network in NETWORKS.items()}))
