import itertools
import os
import tempfile

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tflite_exporter.quantize.calibration.merging import merge_statistics
from tflite_exporter.quantize.calibration.row_files import store_rows
from tflite_exporter.quantize.calibration.statistics import Observed


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.none() | st.integers(0, 3), min_size=1, max_size=5), st.sets(st.integers(0, 4)))
def test_each_result_has_the_patches_of_all_parts_but_its_own(counts, positions):
    """A count of None stands for a part that does not reach the layer."""
    left_out, numbers = sorted(at for at in positions if at < len(counts)), itertools.count()
    rows = [[next(numbers) for _ in range(count or 0)] for count in counts]
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for at, count in enumerate(counts):
            with open(os.path.join(folder, str(at)), "wb") as file:
                matrix = np.float32(rows[at])[:, None].repeat(2, 1)
                patches = {} if count is None else {"layer": store_rows(file, [matrix[:1], matrix[1:]])}
            parts.append(Observed(file.name, {}, {}, patches, {}, None))
        merged = merge_statistics(parts, left_out)
        assert os.listdir(folder) == []
    for without, statistics in zip([None, *left_out], merged, strict=True):
        expected = [[number, number] for at, part in enumerate(rows) if at != without for number in part]
        assert sorted(statistics.patches.get("layer", np.zeros(0)).tolist()) == expected
