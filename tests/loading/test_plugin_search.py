"""Where plugins are looked for, and when they are loaded."""

import shutil

import pytest


def test_the_first_folder_of_the_path_wins_even_over_a_bundled_plugin(install, survey):
    first = install("one", "reference", folder="first")
    second = install("one", "two", folder="second")
    plugins = survey(f"{first / 'absent'}:{first}:{second}")
    for name, folder in {"one": first, "reference": first, "two": second}.items():
        assert plugins[name]["path"] == str(folder / f"opdock-{name}.so")
        assert plugins[name]["version"] == "1.2.3"


def test_folders_added_through_the_api_come_first_in_their_order(install, application):
    first, second, listed = (install("one", folder=name) for name in ["b", "a", "listed"])
    steps = [f"add={first}", f"add={second}", "open=one", "mapped"]
    assert application(*steps, env={"OPDOCK_PLUGIN_PATH": listed}) == [f"{first}/opdock-one.so"]


@pytest.mark.parametrize("path", ["", ":", "/absent:", ":/absent", "/absent::/absent"])
def test_the_working_directory_is_never_searched(install, add_on, path):
    folder = install("stray", "crashing")
    install("stray", "crashing", folder="plugins/opdock")
    assert "stray: no such plugin" in add_on("stray", path, cwd=folder, status=1)
    assert add_on("auto,reference", path, cwd=folder) != "stray"


def test_a_relative_folder_counts_when_it_is_named(install, add_on):
    assert add_on("near", ".", cwd=install("near")) == "near"


def test_only_names_of_the_plugins_form_count(install, survey):
    folder = install("Upper")
    for name in ["opdock-.so", "opdock-a.so.bak", "libopdock-b.so", "c.so"]:
        shutil.copy(folder / "opdock-Upper.so", folder / name)
    assert survey(folder).keys() - survey("").keys() == {"upper"}


def test_a_folder_may_have_spaces_and_accents(install, survey, add_on):
    folder = install("sound", folder="mes greffons (é) 模型")
    assert survey(folder)["sound"]["path"] == str(folder / "opdock-sound.so")
    assert add_on("sound", folder) == "sound"


def test_opening_a_device_loads_no_other_plugin(install, application, build_dir):
    steps = [f"add={install('one', 'crashing')}", "mapped", "open=reference,one", "mapped"]
    assert application(*steps) == ["", str(build_dir.resolve() / "lib/opdock/opdock-reference.so")]


def test_computing_on_a_device_loads_no_other_plugin(install, add_on):
    assert add_on("reference", install("crashing")) == "reference"


def test_bundled_plugins_are_found_after_a_change_of_directory(application):
    (mapped,) = application("leave", "open=reference", "mapped")
    assert mapped.endswith("/lib/opdock/opdock-reference.so")


def test_a_disabled_plugin_is_listed_but_never_loaded(install, survey, add_on):
    folder = install("crashing", "fast", "pair")
    env = {"OPDOCK_DISABLE": " Crashing ,,FAST,unknown"}
    assert survey(folder, env)["crashing"]["problem"].startswith("disabled")
    assert "remove it from OPDOCK_DISABLE" in add_on("fast", folder, env, status=1)
    assert add_on("auto", folder, env) == "pair:1"


def test_a_moved_installation_without_cpu_says_so_and_still_runs(opdock, build_dir, tmp_path):
    root = tmp_path / "déplacé ici"
    for file in [
        "bin/opdock",
        "bin/opdock-demo",
        "lib/libopdock.so.1",
        "lib/libopdock-onnx.so.1",
        "lib/opdock/opdock-reference.so",
    ]:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build_dir / file, root / file)
    _, cpu, reference = opdock("devices", program=root / "bin/opdock").stdout.splitlines()
    assert cpu.startswith("cpu ")
    assert f"opdock-cpu.so is not in {root}/lib/opdock; install it" in cpu
    assert reference.split()[:2] == ["reference", "reference"]
    demo = root / "bin/opdock-demo"
    assert "10 of 10 are right" in opdock("--device", "reference", program=demo).stdout
    assert "reference: for tests, so only used when" in opdock(program=demo, status=1).stderr
