"""The command line. Each module in `commands` has `add_arguments(parser)` and `run(arguments)`."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from tflite_exporter.base.allocator import reuse_small_arrays
from tflite_exporter.base.garbage import rare_garbage_collection
from tflite_exporter.cli.signals import interrupt_on_signals
from tflite_exporter.cli.source_flags import with_optional_values
from tflite_exporter.cli.terminal import PrintError, replace_closed_streams, show, show_json, write
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.version import VERSION

_COMMANDS = {
    "convert": "convert an ONNX, TensorFlow or Keras model to a verified .tflite",
    "verify": "check that a .tflite file, from any converter, computes what its source does",
    "inspect": "show what is in a source or a .tflite file",
    "run": "run a .tflite file on pictures or arrays",
    "benchmark": "time .tflite files on this machine, and compare them",
    "transform": "rewrite a GraphDef, as the Graph Transform Tool does",
    "fingerprint": "compute, check or write the fingerprint of a SavedModel or GraphDef",
    "ops": "list the operators that .tflite files use, for a selective build",
    "tflite_convert": "convert with the flags of TensorFlow's tool",
}
# These take any number of files, which may stand before, between and after the flags.
_LISTS_OF_FILES = ("benchmark", "ops", "run")
_INTERRUPTED = 130
_SPARE_HEAP_BYTES = 2**27


def run_as_process() -> NoReturn:
    """The entry of the command, which has the whole process to itself."""
    # NumPy's threads leave a core to the interpreter's process. Otherwise they spin while they wait for each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", str(max((os.cpu_count() or 1) - 1, 1)))
    reuse_small_arrays(_SPARE_HEAP_BYTES)
    replace_closed_streams()
    interrupt_on_signals()
    with rare_garbage_collection():
        try:
            status = main()
        except SystemExit as request:
            status = int(request.code or 0)
        # An ordinary exit would first free each object of the graph.
        os._exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0, or 1 for a failure. Wrong usage exits with 2."""
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except PrintError as error:
        # A reader that has seen enough, such as `head`, needs no explanation.
        if not isinstance(error.__cause__, BrokenPipeError):
            show(f"error: {error}", sys.stderr)
        return 1


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tflite-exporter", description="Convert models to TFLite.")
    parser.add_argument("--version", action="version", version=f"tflite-exporter {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if words[:1] == [name]:
            module = importlib.import_module(f"{__name__}.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, usage_error=command.error)
    try:
        if words and words[0] in _LISTS_OF_FILES:
            return commands.choices[words[0]].parse_intermixed_args(words[1:])
        return parser.parse_args(with_optional_values(words))
    finally:
        # The help and the version are printed by argparse.
        write("")


def _run(words: list[str]) -> int:
    arguments = _parse(words)
    try:
        return arguments.run(arguments) or 0
    except ConverterError as error:
        show(f"error: {error}", sys.stderr)
        if getattr(arguments, "json", False):
            show_json({"error": str(error)})
        return 1
