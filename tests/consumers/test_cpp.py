"""Generated sources in a C++ compiler."""

import os
import shutil
import subprocess

import pytest

from support.devices import digits

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")

STRICT = ["c++", "-std=c++17", "-Wall", "-Wextra", "-Werror"]
PRINT_MODEL = """
#include <cstdint>
#include <cstdio>
#include "%(stem)s.h"
#include "%(stem)s.h"
int main() {
  static_assert(%(name)s_arena_size > 0);
  std::fwrite(%(name)s_data, 1, %(name)s_size, stdout);
  return reinterpret_cast<std::uintptr_t>(%(name)s_data) %% 16;
}
"""
REGISTER = """
#include "net_resolver.h"
TfLiteStatus prepare(net_resolver& resolver) { return net_register_ops(resolver); }
"""


@pytest.mark.parametrize(("stem", "name"), [("net", "net"), ("2nd-modèle.v1", "model_2nd_modu00e8le_v1")])
def test_the_array_is_the_model_and_is_aligned(tmp_path, stem, name):
    result = digits(target="micro", c_array=tmp_path / stem)
    (tmp_path / "main.cc").write_text(PRINT_MODEL % {"stem": stem, "name": name}, "utf-8")
    subprocess.run([*STRICT, "main.cc", f"{stem}.cc", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "main"], capture_output=True, check=True).stdout == result.data


@pytest.mark.skipif("TFLITE_MICRO_INCLUDES" not in os.environ, reason="the headers of TFLite Micro are not at hand")
def test_the_resolver_compiles(tmp_path):
    digits(target="micro", quantize="int8", c_array=tmp_path / "net")
    (tmp_path / "main.cc").write_text(REGISTER)
    includes = [f"-isystem{folder}" for folder in os.environ["TFLITE_MICRO_INCLUDES"].split(os.pathsep)]
    subprocess.run([*STRICT, *includes, "-fsyntax-only", "main.cc"], cwd=tmp_path, check=True)
