"""These tests skip where their consumer is not installed. CI names in CONSUMERS_REQUIRED those that must be."""

import os
import shutil
from importlib.util import find_spec

import pytest


def pytest_collection_finish():
    for name in os.environ.get("CONSUMERS_REQUIRED", "").split():
        if not (shutil.which(name) or find_spec(name)):
            raise pytest.UsageError(f"{name} is not installed")
