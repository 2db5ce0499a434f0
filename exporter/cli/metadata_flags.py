"""The flags of TFLite metadata. It also records --mean and --std, which are declared in quantize_flags.py."""

from __future__ import annotations

import argparse


def add_metadata_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("metadata, which also records --mean and --std").add_argument
    add("--labels", metavar="FILE", help="the names of the classes, one a line; they are packed into the model")
    add("--description", default="", metavar="TEXT", help="what the model does")
