"""Finds the least arena in which TFLite Micro runs each file, from any converter.

    python benchmarks/least_arena.py MODEL.tflite... [--against FLOAT.tflite --data INPUTS.npz]

Needs the tflite-micro package. With --against, it also compares the first output with that of the float model in
LiteRT, on each row of the first array in --data. One interpreter runs all the rows, with no reset between them.
"""

import argparse
import os
from bisect import bisect_left

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from tflite_micro.python.tflite_micro import runtime

LARGEST_ARENA = 2**25


def runs_in(path, arena):
    """In a process of its own, because Micro may abort when its arena is short."""
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            interpreter = runtime.Interpreter.from_file(path, arena_size=arena)
            for position, details in enumerate(Interpreter(path).get_input_details()):
                interpreter.set_input(np.zeros(details["shape"], details["dtype"]), position)
            interpreter.invoke()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def in_micro(path, arena, rows):
    interpreter = runtime.Interpreter.from_file(path, arena_size=arena)
    given, taken = interpreter.get_input_details(0), interpreter.get_output_details(0)
    for row in rows:
        if given["dtype"] != np.float32:
            scale, zero = scale_and_zero(given)
            row = np.rint(row / scale + zero).clip(np.iinfo(given["dtype"]).min, np.iinfo(given["dtype"]).max)
        interpreter.set_input(row.astype(given["dtype"]).reshape(given["shape"]), 0)
        interpreter.invoke()
        scale, zero = (1, 0) if taken["dtype"] == np.float32 else scale_and_zero(taken)
        yield (interpreter.get_output(0).astype(np.float64) - zero) * scale


def scale_and_zero(details):
    return (details["quantization_parameters"][field][0] for field in ("scales", "zero_points"))


def in_litert(path, rows):
    interpreter = Interpreter(path)
    interpreter.allocate_tensors()
    for row in rows:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], row[None])
        interpreter.invoke()
        yield interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def least_arena(path):
    return 16 * bisect_left(range(0, LARGEST_ARENA, 16), True, lo=1, key=lambda arena: runs_in(path, arena))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--against", metavar="FLOAT.tflite")
    parser.add_argument("--data", metavar="INPUTS.npz")
    arguments = parser.parse_args()
    for path in arguments.models:
        if (arena := least_arena(path)) == LARGEST_ARENA:
            print(f"{path}: does not run")
            continue
        line = f"{path}: {os.path.getsize(path):,} bytes, least arena {arena:,} bytes"
        if arguments.against:
            rows = next(iter(np.load(arguments.data).values()))
            exact, got = np.array([*in_litert(arguments.against, rows)]), np.array([*in_micro(path, arena, rows)])
            line += f", {10 * np.log10(np.square(exact).sum() / np.square(got - exact).sum()):.1f} dB"
        print(line)


if __name__ == "__main__":
    main()
