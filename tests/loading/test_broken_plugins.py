"""A plugin that cannot be used says why, and never stops the others."""

import re
import shutil

import pytest

REFUSED = {
    "needy": "libvendor-driver.so: cannot open shared object file",
    "driverless": "no devices: no driver; install one",
    "deviceless": "no devices",
    "misaligned": "alignment is 24, but must be a power of two",
    "stunted": "od_plugin has a struct_size of",
    "null_table": "od_plugin",
    "null_device": "od_device_info",
    "null_kernels": "od_plugin.kernels",
    "null_run": "od_kernel.run is NULL",
    "null_peer_copy": "od_peer_copy_extension.copy is NULL",
    "null_interop": "od_interop_extension.identify is NULL",
    "null_graphs": "od_graphs_extension.begin_capture is NULL",
    "lone_graphs": "the graphs extension needs the streams and peer_copy extensions",
} | {
    f"null_{function}": f"od_plugin.{function} is NULL"
    for function in ["list_devices", "allocate", "free", "copy_in", "copy_out"]
}


@pytest.mark.parametrize(("name", "reason"), REFUSED.items())
def test_a_refused_plugin_gives_its_reason_and_is_passed_over(install, add_on, name, reason):
    folder = install(name, "fast")
    message = add_on(name, folder, status=1)
    assert message.startswith(f"opdock: {name}: ")
    assert reason in message
    assert add_on("auto", folder) == "fast"


def test_devices_lists_every_refusal_beside_the_sound_plugins(install, survey):
    plugins = survey(install(*REFUSED))
    for name, reason in REFUSED.items():
        assert reason in plugins[name]["problem"]
        assert plugins[name]["devices"] == []
    assert plugins["reference"]["problem"] is None


def test_a_plugin_loads_once_its_dependency_is_there(install, survey, built_plugins):
    plugins = survey(install("needy"), {"LD_LIBRARY_PATH": built_plugins})
    assert plugins["needy"]["devices"][0]["driver"] == "shared driver"


def test_a_newer_abi_is_refused_with_both_versions_and_the_cure(install, add_on, source_dir):
    header = (source_dir / "plugin_api/include/opdock/abi/types.h").read_text("utf-8")
    major, minor = map(int, re.findall(r"#define OD_ABI_M\w+ (\d+)", header))
    newer = {"next_major": f"{major + 1}.{minor}", "next_minor": f"{major}.{minor + 1}"}
    for name, version in newer.items():
        wanted = f"needs plugin ABI {version}, but this opdock speaks {major}.{minor}; upgrade"
        assert wanted in add_on(name, install(name), status=1)


@pytest.mark.parametrize("name", ["longer", "shorter", "nameless"])
def test_fields_that_one_side_lacks_do_no_harm(install, survey, add_on, name):
    folder = install(name)
    (device,) = survey(folder)[name]["devices"]
    assert (device["alignment"], device["total_memory"]) == (8, 0)
    assert add_on(name, folder) == name


def test_devices_outlives_a_plugin_that_ends_the_process(install, survey):
    endings = {
        "crashing": "crashed (Aborted) while loading",
        "crashing_driver": "crashed (Aborted) while loading",
        "exiting": "exited with status 3 while loading",
        "quitting": "exited while loading",
    }
    plugins = survey(install(*endings, "sound"))
    for name, ending in endings.items():
        assert plugins[name]["problem"].startswith(ending)
        assert f"OPDOCK_DISABLE={name}" in plugins[name]["problem"]
    assert [device["name"] for device in plugins["sound"]["devices"]] == ["sound"]


def test_what_a_driver_prints_stays_out_of_the_report(install, survey):
    assert survey(install("chatty"))["chatty"]["version"] == "1.2.3"


def test_files_that_are_no_plugins_are_passed_over(install, survey, add_on, built_plugins):
    folder = install("fast")
    whole = (folder / "opdock-fast.so").read_bytes()
    (folder / "opdock-junk.so").write_text("<html>Not Found</html>" * 10)
    (folder / "opdock-empty.so").touch()
    (folder / "opdock-cut.so").write_bytes(whole[: len(whole) // 4])
    (folder / "opdock-folder.so").mkdir()
    (folder / "opdock-dangling.so").symlink_to("nowhere")
    shutil.copy(built_plugins / "libvendor-driver.so", folder / "opdock-foreign.so")
    reasons = {"cut": "it is truncated", "foreign": "does not export opdock_plugin"}
    plugins = survey(folder)
    for name in ["junk", "empty", "cut", "folder", "dangling", "foreign"]:
        assert reasons.get(name, "cannot be loaded") in plugins[name]["problem"]
        assert str(folder / f"opdock-{name}.so") in plugins[name]["problem"]
    assert add_on("auto", folder) == "fast"
