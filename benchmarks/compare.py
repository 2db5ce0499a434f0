"""Run TensorFlow's converter and ours side by side, as whole processes, and print a Markdown table."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from measure import Cost, median_cost, paired_latency, partitions, prepared, run_process

from tflite_exporter.readers.tflite.description import describe_file

HERE = Path(__file__).parent
HEADER = (
    "| model | seconds: theirs / ours / verified | peak MB | file MB | operators | partitions | latency ms, ratio |\n"
    "| --- | --- | --- | --- | --- | --- | --- |"
)


class Row(NamedTuple):
    """Each pair is TensorFlow's figure and then ours."""

    theirs: Cost
    ours: Cost
    verified: Cost
    sizes: list[int]
    operators: list[int]
    partitions: list[int]
    milliseconds: float
    latency_ratio: float

    def cells(self):
        return [
            f"{self.theirs.seconds:.1f} / {self.ours.seconds:.2f} / {self.verified.seconds:.2f}",
            f"{self.theirs.megabytes:.0f} / {self.ours.megabytes:.0f}",
            " / ".join(f"{size / 1e6:.2f}" for size in self.sizes),
            " / ".join(map(str, self.operators)),
            " / ".join(map(str, self.partitions)),
            f"{self.milliseconds:.1f}, {self.latency_ratio:.2f}",
        ]


def measure(model, folder, arguments):
    """A row, or the reason why there is none."""
    files = [folder / "theirs.tflite", folder / "ours.tflite"]
    convert = [sys.executable, "-m", "tflite_exporter", "convert", model, "-o", files[1]]
    if not run_process(convert):
        return "ours fails"
    signature = describe_file(files[1]).signatures[0]
    ends = [",".join(info.name for info in infos) for infos in (signature.inputs, signature.outputs)]
    command = [arguments.tensorflow_python, HERE / "tensorflow_convert.py", model, files[0], *ends]
    # They take turns, so that a change in the machine's load meets all of them.
    turns = [(convert, files[1]), ([*convert, "--no-verify"], files[1]), (command, files[0])]
    rounds = [[run_process(command, output=output) for command, output in turns] for _ in range(arguments.repeats)]
    verified, ours, theirs = map(median_cost, zip(*rounds, strict=True))
    if not theirs:
        return f"TensorFlow fails / {ours.seconds:.2f} / {verified.seconds:.2f}"
    descriptions, interpreters = list(map(describe_file, files)), list(map(prepared, files))
    return Row(
        theirs,
        ours,
        verified,
        [description.size for description in descriptions],
        [sum(description.operators.values()) for description in descriptions],
        list(map(partitions, interpreters)),
        *paired_latency(*interpreters[::-1], arguments.latency_seconds),
    )


def summarize(rows):
    ratios = {
        "times faster": [row.theirs.seconds / row.ours.seconds for row in rows],
        "times faster with verification": [row.theirs.seconds / row.verified.seconds for row in rows],
        "times less memory": [row.theirs.megabytes / row.ours.megabytes for row in rows],
        "of the file size": [row.sizes[1] / row.sizes[0] for row in rows],
        "of the latency": [row.latency_ratio for row in rows],
    }
    print(f"\nGeometric means over the {len(rows)} models that both convert:\n")
    for label, values in ratios.items():
        print(f"- {statistics.geometric_mean(values):.3f} {label} ({min(values):.3f} to {max(values):.3f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="default: a few standard models, built on the spot")
    parser.add_argument("--tensorflow-python", default=sys.executable, help="a Python that has TensorFlow")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each converter; the median counts")
    parser.add_argument("--latency-seconds", type=float, default=2.0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as built:
        if not arguments.models:
            subprocess.run([arguments.tensorflow_python, HERE / "standard_models.py", built], check=True)
        rows = []
        print(HEADER)
        for model in arguments.models or sorted(Path(built).iterdir()):
            row = measure(model, Path(scratch), arguments)
            rows += [row] if isinstance(row, Row) else []
            name = model.parent.name if model.stem in ("graph", "model", "saved_model") else model.name
            print(
                "|", " | ".join([name, *(row.cells() if isinstance(row, Row) else [row, *[""] * 5])]), "|", flush=True
            )
    if rows:
        summarize(rows)


if __name__ == "__main__":
    main()
