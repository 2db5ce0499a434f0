"""Measures whole processes, and the models that they write."""

import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter

# Linux counts a parent's memory towards a new child's peak, so a small process of its own starts each command.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(status, time.perf_counter() - start, usage.ru_maxrss)
"""
_MAXRSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024
_UNKNOWN_SIZE = 128


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run_process(command, repeats=1, output=None):
    """The median time and peak memory of a command, or None if it fails. Its `output` is deleted before each run."""
    costs = []
    for _ in range(repeats):
        if output:
            output.unlink(missing_ok=True)
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(os.fspath, command)]
        status, seconds, maxrss = subprocess.run(launcher, capture_output=True, check=True).stdout.split()
        if int(status):
            return None
        costs.append(Cost(float(seconds), int(maxrss) / _MAXRSS_PER_MEGABYTE))
    return median_cost(costs)


def median_cost(costs):
    """None if any run has failed."""
    return Cost(*map(statistics.median, zip(*costs, strict=True))) if all(costs) else None


def prepared(path):
    """An interpreter with XNNPACK on one thread, and with its inputs set. An unknown batch is 1."""
    interpreter = Interpreter(model_path=os.fspath(path), num_threads=1)
    for detail in interpreter.get_input_details():
        sizes = [n if n >= 0 else _UNKNOWN_SIZE if axis else 1 for axis, n in enumerate(detail["shape_signature"])]
        interpreter.resize_tensor_input(detail["index"], sizes)
    interpreter.allocate_tensors()
    for detail in interpreter.get_input_details():
        values = np.random.default_rng(0).uniform(0, 2, detail["shape"])
        interpreter.set_tensor(detail["index"], values.astype(detail["dtype"]))
    interpreter.invoke()
    return interpreter


def partitions(interpreter):
    return sum(op["op_name"] == "DELEGATE" for op in interpreter._get_ops_details())


def paired_latency(first, second, seconds):
    """The median milliseconds of `first`, and the median ratio of `first` to `second` over alternating runs."""
    times = {first: [], second: []}
    deadline = time.perf_counter() + seconds
    while len(times[first]) < 10 or time.perf_counter() < deadline:
        for interpreter in (first, second)[:: 1 if len(times[first]) % 2 else -1]:
            start = time.perf_counter()
            interpreter.invoke()
            times[interpreter].append(time.perf_counter() - start)
    ratios = [ours / theirs for ours, theirs in zip(times[first], times[second], strict=True)]
    return 1000 * statistics.median(times[first]), statistics.median(ratios)
