import numpy as np

from support import noise
from tflite_exporter.quantize.written_weights import reading_weights_from
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.tflite.table_builder import TableBuilder
from tflite_exporter.writer.buffers import Buffers


def test_weights_come_from_the_file_only_inside_the_block(tmp_path):
    """The last is equal to the first, so the file holds it once."""
    arrays, loads = [noise(200, 100).T, noise(100, 300, seed=1), noise(200, 100).T], []
    constants = [Constant(FLOAT32, x.shape, lambda x=x: loads.append(x.shape) or x) for x in arrays]
    buffers, builder = Buffers(), TableBuilder()
    for constant in constants:
        buffers.index(constant)
    builder.Finish(builder.tables(buffers.build_tables(builder)))
    with open(tmp_path / "weights", "x+b") as file:
        buffers.write(file, bytearray(builder.Output()))
    assert buffers.starts[constants[0]] == buffers.starts[constants[2]]
    loads.clear()
    with reading_weights_from(str(tmp_path / "weights"), buffers.starts):
        for constant, array in zip(constants, arrays, strict=True):
            np.testing.assert_array_equal(constant.array, array)
    assert loads == []
    np.testing.assert_array_equal(constants[1].array, arrays[1])
    assert loads == [(100, 300)]
