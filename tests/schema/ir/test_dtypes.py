import subprocess
import sys

from support import Net, noise
from tflite_exporter.schema.ir import dtypes


def test_the_size_of_each_type_is_that_of_its_arrays():
    types = [dtype for dtype in vars(dtypes).values() if isinstance(dtype, dtypes.DType)]
    assert [dtype.itemsize for dtype in types] == [dtype.numpy.itemsize for dtype in types]


def test_int4_weights_are_read_without_ml_dtypes(tmp_path):
    net, path = Net(), tmp_path / "int4.tflite"
    net.convert(net.op("MatMul", net.input(noise(1, 128)), noise(128, 64)), quantize="int4").save(path)
    program = "import sys, tflite_exporter as t; t.convert(sys.argv[1]); sys.exit('ml_dtypes' in sys.modules)"
    subprocess.run([sys.executable, "-c", program, path], check=True)
