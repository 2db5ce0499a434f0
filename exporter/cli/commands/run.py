"""`tflite-exporter run`."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from tflite_exporter.cli.quantize_flags import numbers
from tflite_exporter.cli.terminal import show, show_json, show_line, show_rows, show_warnings

if TYPE_CHECKING:
    from tflite_exporter.inference.predictions import Guess, Prediction
    from tflite_exporter.inference.run import Run

_SHOWN_ROWS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL.tflite")
    add("inputs", nargs="*", default=[], metavar="INPUT", help="a picture, .npy or .npz, by position or as NAME=FILE")
    add("-o", "--output", metavar="FILE.npz", help="save the outputs under their names")
    add("--signature", metavar="KEY", help="default: serving_default, or else the first")
    add("--mean", type=numbers, metavar="M[,M,M]", help="the model takes (pixel - mean) / std; default: its metadata")
    add("--std", type=numbers, metavar="S[,S,S]")
    add("--labels", metavar="FILE", help="the names of the classes, one a line; default: those in the model")
    add("--top", type=int, default=5, metavar="N", help="how many labels or boxes to show; default: 5")
    add("--json", action="store_true", help="print the summary as JSON")


def run(arguments: argparse.Namespace) -> None:
    from tflite_exporter.base.outputs import Outputs
    from tflite_exporter.inference.run import run as run_model
    from tflite_exporter.inference.run import write_npz
    from tflite_exporter.inference.summary import summary_dict

    pairs = list(map(_name_and_path, arguments.inputs))
    with Outputs() as outputs:
        draft = None if arguments.output is None else outputs.reserve(arguments.output)
        outputs.spare([arguments.model, arguments.labels, *(path for _, path in pairs)])
        result = run_model(
            arguments.model,
            *({name: path} if name else path for name, path in pairs),
            signature=arguments.signature,
            mean=arguments.mean,
            std=arguments.std,
            labels=arguments.labels,
            top=arguments.top,
        )
        if draft:
            write_npz(result.outputs, draft)
    show_warnings(result.warnings)
    if arguments.json:
        show_json(summary_dict(result))
        return
    _show(arguments.model, result)
    if arguments.output:
        show(f"Wrote {arguments.output}")


def _name_and_path(word: str) -> tuple[str, str]:
    """Split NAME=FILE. The name is empty for a bare path, or if the whole word is the name of a file."""
    name, equals, path = word.partition("=")
    return (name, path) if equals and not os.path.exists(word) else ("", word)


def _show(model: str, result: Run) -> None:
    from tflite_exporter.inference.summary import summary_text

    explained = {prediction.output for prediction in result.predictions}
    finds_boxes = any(guess.box for prediction in result.predictions for guess in prediction.guesses)
    # Every picture is shown, but only the first rows of a large array.
    shown = [prediction for prediction in result.predictions if (prediction.row or 0) < _SHOWN_ROWS]
    for prediction in shown:
        show_line(_heading(prediction, names_output=len(explained) > 1))
        show_rows([(f"{guess.score:7.4f}", _guess_text(guess)) for guess in prediction.guesses], repeat_labels=True)
        if not prediction.guesses:
            show("  nothing detected")
    if len(shown) < len(result.predictions):
        show(f"and {len(result.predictions) - len(shown)} more, which --json lists")
    others = [(name, array) for name, array in result.outputs.items() if name not in explained]
    if others and not finds_boxes:
        show(model)
        show_rows([(name, line) for name, array in others for line in summary_text(array)])


def _heading(prediction: Prediction, names_output: bool) -> str:
    parts = [prediction.path, "" if prediction.row is None else f"row {prediction.row}"]
    return ", ".join(filter(None, [*parts, prediction.output if names_output else ""])) or prediction.output


def _guess_text(guess: Guess) -> str:
    if guess.box is None:
        return guess.label
    return "{}: left {:.3f}, top {:.3f}, right {:.3f}, bottom {:.3f}".format(guess.label, *guess.box)
