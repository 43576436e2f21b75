"""Chooses compile commands that between them show clang-tidy every source.

usage: tidy_database.py BUILD_FOLDER < SOURCES > FILES_TO_CHECK

Both lists are separated by zero bytes. The commands go to BUILD_FOLDER/tidy/compile_commands.json.
A source that is compiled in a unit (see Units.cmake) is checked through that unit, and one that
only a GPU compiler builds through its translation for gpusim.
"""

import json
import re
import sys
from pathlib import Path

Command = dict[str, str]


def original_of(file: Path) -> Path:
    """The source that opdock-hipify made `file` from; else `file` itself."""
    if not file.exists():
        return file
    origin = re.search(rb'^#line 1 "(.*)"$', file.read_bytes(), re.MULTILINE)
    return Path(origin[1].decode()) if origin else file


def files_of(command: Command) -> set[Path]:
    """What a unit includes; else the one file that is compiled."""
    file = Path(command["file"])
    if not file.name.endswith(".unit.cxx"):
        return {file.resolve()}
    names = re.findall(r'^#include "(.*)"$', file.read_text("utf-8"), re.MULTILINE)
    return {(file.parent / name).resolve() for name in names}


def sources_of(command: Command) -> set[Path]:
    return {original_of(file).resolve() for file in files_of(command)}


def without_warnings(command: Command) -> Command:
    """Warnings are the compiler's job, and -Werror would get clang's past the list of checks."""
    return command | {"command": command["command"] + " -w"}


def without_gcc_passes(command: Command) -> Command:
    """clang refuses the switches for g++'s optimisation passes."""
    return command | {"command": re.sub(r" -fno-(tree|schedule)-\S+", "", command["command"])}


def main() -> None:
    build = Path(sys.argv[1])
    commands = json.loads((build / "compile_commands.json").read_text("utf-8"))
    for_host = [command for command in commands if " -x cu " not in command["command"]]
    # Translations are the last resort. Large units go first, so that no core is left with one.
    for_host.sort(key=lambda each: (files_of(each) != sources_of(each), -len(files_of(each))))

    unseen = {Path(source).resolve() for source in sys.stdin.read().split("\0") if source}
    chosen = []
    for command in for_host:
        if sources := sources_of(command) & unseen:
            chosen.append(without_warnings(without_gcc_passes(command)))
            unseen -= sources
    for source in sorted(unseen):
        print(f"clang-tidy skips {source}: no host compiler builds it here", file=sys.stderr)
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy" / "compile_commands.json").write_text(json.dumps(chosen), "utf-8")
    sys.stdout.write("".join(command["file"] + "\0" for command in chosen))


if __name__ == "__main__":
    main()
