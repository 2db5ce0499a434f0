import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only glibc's allocator is tuned")
PROGRAM = """
import mmap, resource
from tflite_exporter.base.allocator import reuse_small_arrays
resource.setrlimit(resource.{limit}, (2**30, 2**30))
reuse_small_arrays(2**30)
print(len(mmap.mmap(-1, 2**29, mmap.MAP_PRIVATE)))
"""


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_the_spare_heap_does_not_use_up_a_limit_on_memory(limit):
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(limit=limit)], capture_output=True, text=True)
    assert done.stdout.split() == [str(2**29)], done.stderr
