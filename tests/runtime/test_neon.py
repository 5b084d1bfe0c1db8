"""The tiles' inner loops, as compiled for ARM: whole vectors are loaded, and the sums stay in their registers."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

KERNELS = {"dense_block", "sparse_block", "dot_rows", "copy_block", "transpose_block", "mark_rows", "mark_columns"}
FAULTS = {"a spill": r"\[sp\b", "a load of one lane": r"^ld1\b.*\}\[\d\]", "a scalar multiply-add": r"^fmadd"}


def blocks_of(assembly):
    if re.search(r"(add|mov)\s+x29, sp", assembly):  # then x29 points into the stack, and is no array's
        assembly = assembly.replace("[x29", "[sp")
    blocks = [[]]
    for line in (" ".join(line.split()) for line in assembly.splitlines()):
        if re.fullmatch(r"\S+:", line):
            blocks.append([line])
        elif re.match("[a-z]", line):
            blocks[-1].append(line)
            blocks += [[]] * bool(re.match(r"(b|br|[ct]bn?z|ret)\b", line))
    return [block for block in blocks if block]


def inner_loops(assembly):
    """The lines of each loop that holds no other."""
    blocks = blocks_of(assembly)
    labels = {block[0][:-1]: k for k, block in enumerate(blocks) if block[0].endswith(":")}
    leads = np.zeros((len(blocks), len(blocks) + 1), bool)
    for k, words in enumerate(block[-1].split() for block in blocks):
        leads[k, k + 1] = words[0] not in ("b", "br", "ret")
        if words[0] != "bl" and words[-1] in labels:
            leads[k, labels[words[-1]]] = True

    def within(among):
        _, groups = connected_components(leads[np.ix_(among, among)], connection="strong")
        for loop in (among[groups == group] for group in np.unique(groups)):
            if leads[np.ix_(loop, loop)].any():
                head = np.delete(leads[:, loop], loop, axis=0).any(axis=0).argmax()
                yield from list(within(np.delete(loop, head))) or [loop]

    return [[line for k in loop for line in blocks[k]] for loop in within(np.arange(len(blocks)))]


def is_tile(loop):
    """Its only arithmetic is multiply-adds, and it has several."""
    arithmetic = re.findall(r"^f(?!mov)[a-z]+", "\n".join(loop), re.MULTILINE)
    return len(arithmetic) >= 4 and set(arithmetic) <= {"fmla", "fmadd"}


def faults_in(loop):
    return {name for name, pattern in FAULTS.items() for line in loop if re.search(pattern, line)}


def test_the_reader_finds_both_faults_and_only_in_inner_loops():
    assembly = """f:
    .outer:
        ldr x1, [sp]
    .clean:
        ld1r { v1.4s }, [x1]
        b.ne .clean
    .faulty:
        tbz w2, #0, .skip
        ld1 { v0.s }[1], [x1]
    .skip:
        str q0, [sp, #16]
        cbnz x3, .faulty
        b.lt .outer
        ret"""
    assert sorted(map(faults_in, inner_loops(assembly)), key=len) == [set(), {"a spill", "a load of one lane"}]


@pytest.mark.parametrize(("start", "faults"), [("add x29, sp, #80", {"a spill"}), ("mov x29, x1", set())])
def test_a_load_at_x29_is_a_spill_only_if_that_is_the_frame_pointer(start, faults):
    (loop,) = inner_loops(f"f:\n{start}\n.loop:\nldur x8, [x29, #-96]\nb.ne .loop\nret")
    assert faults_in(loop) == faults


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("target", ["aarch64-unknown-linux-gnu neoverse-n1", "arm64-apple-darwin apple-m1"])
def test_no_inner_loop_spills_or_loads_lane_by_lane(target, dtype):
    command = [sys.executable, Path(__file__).with_name("neon.py"), *target.split(), dtype]
    kernels = set()
    for network, libraries in json.loads(subprocess.check_output(command)).items():
        tiles = 0
        for name, assembly in libraries.items():
            kind = name.rpartition("_")[0]
            for loop in (loop for loop in inner_loops(assembly) if kind in KERNELS or is_tile(loop)):
                assert not faults_in(loop), "\n".join([f"{network}, {name}:", *loop])
                kernels.add(kind)
                tiles += kind not in KERNELS
        assert tiles >= 3 or network == "dense"
    assert kernels >= KERNELS
