"""Runs the mutation test on conformance cases: folders with a case.json, a model, and real inputs in data.npz.

python scripts/count_mutants.py FOLDER [--limit N]
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from tflite_exporter import ConverterError

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.mutants import hunt


def hunt_in(folder: Path, limit: int) -> tuple[Counter[str], list[str]]:
    case, data = json.loads((folder / "case.json").read_text()), np.load(folder / "data.npz")
    runs = sorted({int(key.split("_")[1]) for key in data})
    calls = [[data[f"in_{run}_{index}"] for index in range(len(case["inputs"]))] for run in runs]
    if case["format"] == "saved_model":
        selection = {"signatures": [case.get("signature", "serving_default")], "tags": case.get("tags")}
        return hunt(
            folder / case["model"], [dict(zip(case["inputs"], x, strict=True)) for x in calls], limit, **selection
        )
    selection = {"inputs": case["inputs"], "outputs": case["outputs"], "shapes": case.get("input_shapes")}
    return hunt(folder / case["model"], calls, limit, **({} if case["format"] == "keras" else selection))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--limit", type=int, default=4, help="mutants of each kind for each model")
    arguments = parser.parse_args()
    total, all_missed = Counter[str](), []
    for path in sorted(path for folder in arguments.folders for path in folder.rglob("case.json")):
        try:
            exposed, missed = hunt_in(path.parent, arguments.limit)
        except ConverterError as error:
            print(f"{path.parent.name}: left out, because it does not convert or run: {str(error)[:200]}")
            continue
        print(f"{path.parent.name}: {exposed.total()} exposed", *missed, sep="\n    not failed: ", flush=True)
        total += exposed
        all_missed += missed
    print(f"verify fails {total.total() - len(all_missed)} of the {total.total()} exposed mutants: {dict(total)}")
    return int(bool(all_missed))


if __name__ == "__main__":
    sys.exit(main())
