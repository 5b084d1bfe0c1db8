"""Machines that are not here: many cores, Windows's coarse clock, and each platform's way of waiting."""

import math
import os
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from llvmlite import binding, ir

import symgrad as sg
from symgrad.runtime.simd import processor
from symgrad.runtime.simd.exporting import exported
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import INT64, Value, stage
from symgrad.runtime.training import division, threads

DENSE = sg.Network("D", [sg.Dense("H", "relu", dropout=0.2), sg.Dense("C", "softmax")], "cross_entropy")
IMAGES = sg.Network((12, 12, 1), [sg.Conv(8, 3, "relu"), sg.MaxPool(2), sg.Dense(3, "softmax")], "cross_entropy")
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(9000, 144)).astype(np.float32), RNG.integers(3, size=9000)


def pretend(monkeypatch, module, host, usable):
    monkeypatch.setattr(os, "cpu_count", lambda: host)
    monkeypatch.setattr(module, "cores", lambda: usable)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "batch", "parts"), [("dense", 100, 1), ("dense", 8192, 16), ("images", 1024, 16)])
def test_one_seed_gives_one_model_on_a_laptop_and_a_server(kind, batch, parts, monkeypatch):
    module = sg.compile(DENSE if kind == "dense" else IMAGES)
    trainer = module.bind(D=144, H=4000 if parts == 1 else 64, C=3) if kind == "dense" else module.fit.__self__
    rows = 900 if parts == 1 else len(X)
    inputs = X[:rows].reshape(rows, *trainer._layout.shapes["x"])
    monkeypatch.setattr(module.Threads, "_judge", lambda *_: None)  # or they would step back
    options, found = {"seed": 1, "epochs": 2, "batch_size": batch, "validation": 0.05, "clip": 1.0}, []
    for host, usable, given in (1, 1, None), (64, 2, None), (64, 64, None), (64, 64, 16):
        pretend(monkeypatch, module, host, usable)
        assert module.divide(trainer._layout, batch).parts == parts
        fit = trainer.fit(inputs, Y[:rows], threads=given, **options)
        results = fit.theta, fit.history["validation"], trainer.backward(fit.theta, inputs, Y[:rows])[1]
        found.append([each.tobytes() for each in results])
    assert all(each == found[0] for each in found)


@pytest.mark.slow
def test_prediction_and_a_graph_on_16_threads(monkeypatch):
    network, graph = sg.compile(DENSE), sg.compile(sg.Graph("c = sum(tanh(X @ W))", {"X": "N,D", "W": "D,H"}))
    trainer, many, found = network.bind(D=144, H=64, C=3), np.tile(X, (8, 1)), []
    for usable in 1, 16:
        pretend(monkeypatch, network, usable, usable)
        pretend(monkeypatch, graph, usable, usable)
        value, grads = graph.value_and_grad(X=many, W=X[:144, :32] / 12)
        results = value, *grads.values(), trainer.forward(trainer.init(0), many)
        found.append([each.tobytes() for each in results])
    assert len(graph.value_and_grad.__self__.helpers.threads) == 15
    assert found[0] == found[1]


@pytest.mark.parametrize("across", [False, True])
def test_more_than_two_threads_are_used_only_where_each_would_work_for_a_third_of_its_time(across, monkeypatch):
    monkeypatch.setattr(division, "declared", lambda: SimpleNamespace(across=across))
    chosen = set()
    for weights, row, batch in (10 ** RNG.uniform(0.5, [6, 3, 5], (300, 3))).astype(int).tolist():
        layout = SimpleNamespace(line=16, plane=16 * weights, work=16 * 256 * row, capacity=16)
        layout.effort = 16 * weights + 160 * row
        divided = division.divide(layout, batch)
        assert (divided.parts - 2) * weights <= division.SPARE_LINES
        for cores in 1, 2, 6, 16, 64:
            count = divided.threads(cores)
            step = divided.step(count, divided.cycles, division.SIGNAL, division.SHARED_LINE)
            assert count <= min(cores, divided.most)
            assert count <= 2 or count * step <= 3 * divided.cycles
            chosen.add(count)
    assert chosen >= {1, 2, 4, 16}


@pytest.mark.parametrize(("share", "least", "most"), [(0.97, 7.9, 8), (0.4, 1, 1.5)])
def test_a_clock_that_ticks_as_on_windows_tells_idle_cores_from_busy_ones(share, least, most, monkeypatch):
    tick, clock, own, used = 1 / 64, [0.0], threading.local(), RNG.uniform(size=8)
    monkeypatch.setattr(threads, "THREAD_TIME_TICK", tick)

    def task(thread):
        used[thread] += seconds * share
        own.time += (math.floor(used[thread] / tick) - math.floor((used[thread] - seconds * share) / tick)) * tick
        clock[0] += seconds if thread == 0 else 0

    fake = SimpleNamespace(perf_counter=lambda: clock[0], thread_time=lambda: vars(own).setdefault("time", 0.0))
    monkeypatch.setattr(threads, "time", fake)
    sizes = []
    with threads.Threads(8) as crew:
        for seconds in RNG.uniform(0.005, 0.03, 500):  # noqa: B007 (the task reads it)
            crew.run(task)
            sizes.append(crew.size)
    assert least <= np.mean(sizes[250:]) <= most


@pytest.mark.parametrize(
    ("triple", "calls", "pause"),
    [
        ("arm64-apple-darwin", {"clock_gettime", "usleep"}, "llvm.aarch64.hint"),
        ("aarch64-unknown-linux-gnu", {"clock_gettime", "sched_yield"}, "llvm.aarch64.hint"),
        (
            "x86_64-pc-windows-msvc",
            {"QueryPerformanceCounter", "QueryPerformanceFrequency", "SwitchToThread"},
            "llvm.x86.sse2.pause",
        ),
    ],
)
def test_each_platform_waits_by_the_clock_in_its_own_way(triple, calls, pause, monkeypatch):
    module = ir.Module()
    module.triple = triple
    function = ir.Function(module, ir.FunctionType(INT64, [INT64, INT64]), "wait")
    builder = ir.IRBuilder(function.append_basic_block())
    for name, value in {"module": module, "builder": builder, "x86": "x86" in triple}.items():
        monkeypatch.setattr(stage, name, value, raising=False)
    monkeypatch.setattr(processor, "MACOS", "apple" in triple)
    monkeypatch.setattr(processor, "WINDOWS", "windows" in triple)
    address, goal = map(Value, function.args)
    builder.ret(processor.wait_for(Pointer(address, INT64), goal).ir)
    binding.parse_assembly(str(module)).verify()
    assert set(module.globals) == {"wait", pause, *calls}


def test_a_patient_thread_sleeps_and_wakes():
    def wait(address):
        return processor.wait_for(Pointer(address, INT64), 1, patient=True)

    code, counter = exported(np.float32, wait, 1), np.zeros(1, np.int64)
    threading.Timer(0.2, counter.fill, [7]).start()
    began = time.thread_time()
    assert code(counter.ctypes.data) == 7
    assert time.thread_time() - began < 0.1


@pytest.mark.parametrize(("fast", "expected"), [(4, 4), (0, 10)])
def test_apples_slow_cores_are_left_out(fast, expected, monkeypatch):
    def sysctlbyname(name, count, *_):
        count[0] = fast * (name == b"hw.perflevel0.logicalcpu")

    monkeypatch.setattr(processor.ctypes, "CDLL", lambda _: SimpleNamespace(sysctlbyname=sysctlbyname))
    stand_ins = {"usable_cores": lambda: 10, "threads_allowed": lambda: 256, "MACOS": True}
    for name, value in (stand_ins | {"fast_cores": processor.fast_cores.__wrapped__}).items():
        monkeypatch.setattr(processor, name, value)
    assert processor.cores() == expected
