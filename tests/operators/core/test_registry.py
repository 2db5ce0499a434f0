"""The families in `uncommon` are imported late, which only a new process shows."""

import subprocess
import sys

PROGRAM = """
import sys
import tflite_exporter.pipeline
from tflite_exporter.operators.core import registry

assert "tflite_exporter.operators.tf.uncommon" not in sys.modules, "a pass needs an uncommon operator to be imported"
def parts():
    return {op: vars(operator) | {"signature": operator.signature} for op, operator in registry._operators.items()}
before = parts()
assert "tf.Cumsum" not in before and registry.find("tf.Cumsum").lowering
changed = [op for op, found in parts().items() if before.get(op, found) != found]
assert not changed, f"an uncommon family adds to {changed}"
"""


def test_uncommon_families_come_when_missed_and_leave_the_others_alone():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_every_family_is_imported_by_something():
    program = (
        "import pkgutil, sys; from tflite_exporter.operators import tf;"
        "from tflite_exporter.operators.tf import uncommon;"
        "print(*(m.name for m in pkgutil.walk_packages(tf.__path__, tf.__name__ + '.') if m.name not in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.split() == []
