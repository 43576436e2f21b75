"""freeze.py."""

import shutil
import sys
from pathlib import Path


def test_a_frozen_version_is_not_stored_again(opdock, tmp_path):
    script = shutil.copy(Path(__file__).with_name("freeze.py"), tmp_path)
    stored = tmp_path / "1.0" / "operators.json"
    stored.parent.mkdir()
    stored.touch()
    assert "is frozen already" in opdock(script, "1.0", program=sys.executable, status=2).stderr
    assert list(stored.parent.iterdir()) == [stored]


def test_a_version_needs_its_programs(opdock, tmp_path):
    script = shutil.copy(Path(__file__).with_name("freeze.py"), tmp_path)
    assert "plugin.c is missing" in opdock(script, "1.1", program=sys.executable, status=2).stderr
    assert not (tmp_path / "1.1").exists()
