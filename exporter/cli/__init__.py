"""The command line. Each module in `commands` has `add_arguments(parser)` and `run(arguments)`."""

from __future__ import annotations

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from tflite_exporter.cli.source_flags import with_optional_values
from tflite_exporter.cli.terminal import show, show_json
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.version import VERSION

_COMMANDS = {
    "convert": "convert a GraphDef, SavedModel or Keras file to a verified .tflite",
    "verify": "check that a .tflite file, from any converter, computes what its source does",
    "inspect": "show what is in a source or a .tflite file",
    "transform": "rewrite a GraphDef, as the Graph Transform Tool does",
    "fingerprint": "compute, check or write the fingerprint of a SavedModel or GraphDef",
    "ops": "list the operators that .tflite files use, for a selective build",
    "tflite_convert": "convert with the flags of TensorFlow's tool",
}
_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


def run_as_process() -> NoReturn:
    """The entry of the command, which has the whole process to itself."""
    # A graph is many small objects that live to the end, so collecting often and freeing them at exit is wasted.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # A build tool that stops us gets the same clean-up as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = main()
    sys.stderr.flush()
    os._exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0, or 1 for a failure. Wrong usage exits with 2."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="tflite-exporter", description="Convert TensorFlow models to TFLite.")
    parser.add_argument("--version", action="version", version=f"tflite-exporter {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if words[:1] == [name]:
            module = importlib.import_module(f"{__name__}.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, usage_error=command.error)
    arguments = parser.parse_args(with_optional_values(words))
    try:
        status: int | None = arguments.run(arguments)
        sys.stdout.flush()
    except ConverterError as error:
        show(f"error: {error}", sys.stderr)
        if getattr(arguments, "json", False):
            show_json({"error": str(error)})
        sys.stdout.flush()
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status or 0
