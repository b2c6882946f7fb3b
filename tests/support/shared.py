"""Recorded data that lives beside the repository, not in it."""

import json
import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("POINTSMAN_SHARED", Path(__file__).parents[3] / "shared"))


def shared_file(name):
    """The path of a shared file. Skips the calling test, or module, where it is absent."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"the recorded data {name} is not here; set POINTSMAN_SHARED", allow_module_level=True)
    return path


def shared_rows(name):
    with shared_file(name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
