"""Starts the programs that the package carries, with the backends of other packages in reach."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from opdock import _plugins


def _start(name: str) -> None:
    program = str(Path(__file__).parent / "bin" / name)
    folders = [os.environ.get("OPDOCK_PLUGIN_PATH", "")]
    folders += [str(file.parent) for file in _plugins.installed_files]
    os.environ["OPDOCK_PLUGIN_PATH"] = os.pathsep.join(filter(None, folders))
    if sys.platform == "win32":
        sys.exit(subprocess.call([program, *sys.argv[1:]]))
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


def main() -> None:
    _start("opdock")


def hipify() -> None:
    _start("opdock-hipify")


if __name__ == "__main__":
    main()
