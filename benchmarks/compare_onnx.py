"""Run onnx2tf and our converter side by side, as whole processes, and print a Markdown table."""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from measure import Cost, paired_latency, partitions, prepared, run_process

from tflite_exporter.readers.tflite.description import describe_file

HEADER = (
    "| model | seconds | peak MB | operators | transposes | partitions | latency ms, ratio |\n"
    "| --- | --- | --- | --- | --- | --- | --- |"
)


class Row(NamedTuple):
    """Each pair is onnx2tf's figure and then ours. A figure is None where its file does not run."""

    costs: list[Cost]
    operators: list[int]
    transposes: list[int]
    partitions: list[int | None]
    latency: tuple[float, float] | None

    def cells(self):
        return [
            " / ".join(f"{cost.seconds:.1f}" for cost in self.costs),
            " / ".join(f"{cost.megabytes:.0f}" for cost in self.costs),
            *(" / ".join(map(str, pair)) for pair in (self.operators, self.transposes, self.partitions)),
            "theirs does not run" if self.latency is None else "{:.1f}, {:.2f}".format(*self.latency),
        ]


def measure(model, folder, arguments):
    """A row, or the reason why there is none."""
    our_file = folder / "ours.tflite"
    # onnx2tf makes images channels-last unasked, so both files then take the same inputs.
    convert = [sys.executable, "-m", "tflite_exporter", "convert", model, "-o", our_file, "--channels-last"]
    ours = run_process(convert, arguments.repeats)
    # It overwrites its input, so it gets a copy, with any external data.
    for path in model.parent.glob(f"{model.name}*"):
        shutil.copy(path, folder)
    theirs = run_process([arguments.onnx2tf, "-i", folder / model.name, "-o", folder / "theirs"])
    if not ours or not theirs:
        return "onnx2tf fails" if ours else "ours fails"
    files = [folder / "theirs" / f"{model.stem}_float32.tflite", our_file]
    counts = [describe_file(path).operators for path in files]
    operators = [sum(count.values()) for count in counts]
    transposes = [sum(n for key, n in count.items() if key.name == "TRANSPOSE") for count in counts]
    our_interpreter = prepared(our_file)
    try:
        their_interpreter = prepared(files[0])
    except RuntimeError:
        return Row([theirs, ours], operators, transposes, [None, partitions(our_interpreter)], None)
    latency = paired_latency(our_interpreter, their_interpreter, arguments.latency_seconds)
    return Row([theirs, ours], operators, transposes, [*map(partitions, (their_interpreter, our_interpreter))], latency)


def summarize(rows, wrong):
    ratios = {
        "times faster with verification": [row.costs[0].seconds / row.costs[1].seconds for row in rows.values()],
        "times less memory": [row.costs[0].megabytes / row.costs[1].megabytes for row in rows.values()],
        "of the latency": [row.latency[1] for name, row in rows.items() if row.latency and name not in wrong],
    }
    print("\nGeometric means:\n")
    for label, values in ratios.items():
        spread = f"{min(values):.3f} to {max(values):.3f}, {len(values)} models"
        print(f"- {statistics.geometric_mean(values):.3f} {label} ({spread})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--onnx2tf", type=Path, required=True, help="its command, in an environment of its own")
    parser.add_argument("--wrong", action="append", default=[], help="a model to leave out of the latency mean")
    parser.add_argument("--repeats", type=int, default=3, help="runs of our converter; the median counts")
    parser.add_argument("--latency-seconds", type=float, default=2.0)
    arguments = parser.parse_args()
    rows = {}
    print(HEADER)
    for model in arguments.models:
        name = model.parent.name if model.stem == "model" else model.stem
        with tempfile.TemporaryDirectory() as scratch:
            row = measure(model, Path(scratch), arguments)
        if isinstance(row, Row):
            rows[name] = row
        print("|", " | ".join([name, *(row.cells() if isinstance(row, Row) else [row, *[""] * 5])]), "|", flush=True)
    summarize(rows, arguments.wrong)


if __name__ == "__main__":
    main()
