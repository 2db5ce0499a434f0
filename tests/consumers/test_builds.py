"""The recipes of docs/builds.md in the real tools, and what build caches rely on."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from support import ROOT
from support.colors import calibration_images, color_net
from support.saved_models import unpack
from tflite_exporter.reports.depfile import depfile_bytes

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the command is a shell script here")
CONVERT = [sys.executable, "-m", "tflite_exporter", "convert"]


def recipe(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/builds.md").read_text(encoding="utf-8"), re.DOTALL)[1]


def call(folder, *command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def touch_after(path, output):
    """Clocks of file systems are coarse."""
    path.touch()
    while path.stat().st_mtime_ns <= output.stat().st_mtime_ns:
        path.touch()


@pytest.fixture
def project(tmp_path, monkeypatch):
    command = tmp_path / "bin/tflite-exporter"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m tflite_exporter "$@"\n')
    command.chmod(0o755)
    monkeypatch.setenv("PATH", f"{command.parent}{os.pathsep}{os.environ['PATH']}")
    folder = tmp_path / "my project"
    unpack("keras3", folder).rename(folder / "saved_model")
    (folder / "labels.txt").write_text("cat\ndog\nbird\n")
    return folder


def check_rebuilding(project, model, *command):
    def builds():
        before = model.exists() and model.stat().st_mtime_ns
        call(project, *command)
        return model.stat().st_mtime_ns != before

    assert builds()
    with zipfile.ZipFile(model) as archive:
        assert archive.read("labels.txt") == (project / "labels.txt").read_bytes()
    assert not builds()
    # Only the depfile names this one.
    touch_after(project / "saved_model/variables/variables.index", model)
    assert builds()
    assert not builds()


def test_make(project):
    (project / "Makefile").write_text(recipe("make"))
    check_rebuilding(project, project / "model.tflite", "make")


@pytest.mark.parametrize(("generator", "tool"), [("Ninja", "ninja"), ("Unix Makefiles", "make")])
def test_cmake(project, generator, tool):
    (project / "CMakeLists.txt").write_text(recipe("cmake"))
    call(project, tool, "--version")
    call(project, "cmake", "-G", generator, "-B", "build")
    check_rebuilding(project, project / "build/model.tflite", "cmake", "--build", "build")


@pytest.mark.parametrize("tool", ["make", "ninja"])
@pytest.mark.parametrize("name", ["a b", "#1", "$HOME", "a:b", "50%.txt", "img (1).png", "a[1].png", "緑"])
def test_awkward_names(tool, name, tmp_path):
    (tmp_path / "Makefile").write_text("out:\n\techo >> out\n-include out.d\n")
    (tmp_path / "build.ninja").write_text("rule r\n  command = echo >> out\n  depfile = out.d\nbuild out: r\n")
    (tmp_path / "out.d").write_bytes(depfile_bytes("out", [name]))
    (tmp_path / name).touch()
    for runs in (1, 2):
        call(tmp_path, tool)
        call(tmp_path, tool)
        assert (tmp_path / "out").read_text() == "\n" * runs
        touch_after(tmp_path / name, tmp_path / "out")


def test_parallel_runs_in_other_places_give_the_same_bytes(tmp_path):
    folders = [tmp_path / "first", tmp_path / "second place"]
    for folder in folders:
        folder.mkdir()
        (folder / "m.pb").write_bytes(color_net().graph_def.SerializeToString())
        (folder / "l.txt").write_text("r\ng\nb\n")
        np.save(folder / "data.npy", calibration_images(0, 1))
    jobs = []
    # The last two write the same files.
    for seed, folder in enumerate([*folders, folders[1]]):
        paths = {"-o": "m.tflite", "--labels": "l.txt", "--calibration": "data.npy", "--report": "r.html"}
        flags = [word for flag, name in {**paths, "--c-array": "m"}.items() for word in (flag, folder / name)]
        command = [*CONVERT, folder / "m.pb", "--quantize", "int8", "--std", "255", "-q", *flags]
        jobs.append(subprocess.Popen(command, env={**os.environ, "PYTHONHASHSEED": str(seed), "TZ": f"UTC+{seed}"}))
    assert [job.wait() for job in jobs] == [0, 0, 0]
    first, second = ({path.name: path.read_bytes() for path in folder.iterdir()} for folder in folders)
    assert first == second
    assert {"m.tflite", "m.cc", "r.html"} <= first.keys()
    assert not [name for name, data in first.items() if tmp_path.name.encode() in data]
