"""The __main__.py of the archive in its zip form: unpacks the check, and runs it."""

import os
import runpy
import sys
import tempfile
import zipfile
from pathlib import Path


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(Path(__file__).parent) as archive:
        for entry in archive.infolist():
            # zipfile does not restore the permissions by itself.
            os.chmod(archive.extract(entry, folder), entry.external_attr >> 16 & 0o777)
        sys.path[0] = folder
        runpy.run_path(str(Path(folder) / "gpu_check.py"), run_name="__main__")


if __name__ == "__main__":
    main()
