"""Times the quantization of an image model, and the result's inference, against TensorFlow's converter.

    python benchmarks/quantized.py SAVED_MODEL [--mode float16]

Needs TensorFlow. Each conversion has a process of its own, and is timed with and without its imports. The results run
in turns on one thread, so that all meet the same load.
"""

import argparse
import importlib
import multiprocessing
import statistics
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from ai_edge_litert.interpreter import Interpreter


def pictures(count, side, seed):
    """Smooth random images from -1 to 1."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        coarse = rng.uniform(-0.8, 0.8, (1, 8, 8, 3)).repeat(-(-side // 8), 1).repeat(-(-side // 8), 2)
        yield (coarse[:, :side, :side] + rng.uniform(-0.2, 0.2, (1, side, side, 3))).astype(np.float32)


def convert(package, path, mode, samples, side, without_fork):
    """Returns the model, and the seconds without and with the imports. Only int8 gets the samples."""
    data = [[picture] for picture in pictures(samples if mode == "int8" else 0, side, seed=0)]
    if without_fork:
        # A process with a second thread is never forked.
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    before_imports = time.perf_counter()
    module = importlib.import_module(package)
    lite = module.lite
    start = time.perf_counter()
    converter = lite.TFLiteConverter.from_saved_model(path, signature_keys=["serving_default"])
    converter.optimizations = [lite.Optimize.DEFAULT] if mode else []
    if mode == "int8":
        converter.representative_dataset = lambda: iter(data)
        converter.target_spec.supported_ops = [lite.OpsSet.TFLITE_BUILTINS_INT8]
    if mode == "float16":
        converter.target_spec.supported_types = [getattr(module, "float16", np.float16)]
    return converter.convert(), time.perf_counter() - start, time.perf_counter() - before_imports


def in_new_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(convert, *arguments).result()


def run(interpreter, picture):
    """Returns the first output, and the milliseconds of CPU time."""
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], picture)
    start = time.process_time()
    interpreter.invoke()
    elapsed = time.process_time() - start
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]), elapsed * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("saved_model")
    parser.add_argument("--mode", choices=["int8", "float16", "dynamic"], default="int8")
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--side", type=int, default=224, help="the height and width of the input")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--without-fork", action="store_true", help="as on macOS, on Windows and in a notebook")
    arguments = parser.parse_args()
    jobs = {"float": ("tflite_exporter", None), "tflite-exporter": ("tflite_exporter", arguments.mode)}
    jobs["TensorFlow"] = ("tensorflow", arguments.mode)
    results = {
        name: in_new_process(
            package, arguments.saved_model, mode, arguments.samples, arguments.side, arguments.without_fork
        )
        for name, (package, mode) in jobs.items()
    }
    interpreters = {name: Interpreter(model_content=result[0], num_threads=1) for name, result in results.items()}
    for interpreter in interpreters.values():
        interpreter.allocate_tensors()
    turns = [
        {name: run(interpreter, picture) for name, interpreter in interpreters.items()}
        for picture in pictures(arguments.runs, arguments.side, seed=1)
    ]
    exact = np.array([turn["float"][0] for turn in turns], np.float64)
    for name, (model, seconds, with_imports) in results.items():
        noise = np.square(np.array([turn[name][0] for turn in turns]) - exact).sum()
        snr = f", {10 * np.log10(np.square(exact).sum() / noise):.1f} dB" if noise else ""
        latency = statistics.median(turn[name][1] for turn in turns)
        times = f"{seconds:.2f} s ({with_imports:.2f} s with imports)"
        print(f"{name}: converts in {times}, {len(model)} bytes, runs in {latency:.2f} ms{snr}")


if __name__ == "__main__":
    main()
