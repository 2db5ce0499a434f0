"""The tables that are installed with this package."""

import os


def table_lines(name: str) -> list[str]:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return [line for line in file.read().splitlines() if not line.startswith("#")]
