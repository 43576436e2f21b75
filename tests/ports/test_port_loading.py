"""Where plugins and the DLLs that they need are found."""

import shutil

import pytest


@pytest.fixture
def install(plugins, far_folder):
    def copy(*names):
        for name in names:
            shutil.copy(plugins / name, far_folder)
        return far_folder

    return copy


def test_plugins_are_found_in_a_folder_of_any_name(survey, install, suffix):
    found = survey(install(f"opdock-unruly{suffix}"))["unruly"]
    assert found["problem"] is None
    assert "café 模型 🙂" in found["path"]


@pytest.mark.usefixtures("only_windows")
def test_dlls_are_found_beside_their_plugin(survey, install):
    folder = install("opdock-needy.dll", "libvendor-driver.dll", "libvendor-firmware.dll")
    assert survey(folder)["needy"]["devices"][0]["driver"] == "firmware 7"


@pytest.mark.usefixtures("only_windows")
def test_a_missing_dll_is_named_and_not_taken_from_the_working_directory(survey, install, plugins):
    problem = survey(install("opdock-needy.dll"), cwd=plugins)["needy"]["problem"]
    assert "libvendor-driver.dll, which opdock-needy.dll needs, was not found" in problem
    problem = survey(install("libvendor-driver.dll"), cwd=plugins)["needy"]["problem"]
    assert "libvendor-firmware.dll, which libvendor-driver.dll needs, was not found" in problem


def test_files_that_are_no_plugins_are_passed_over(survey, install, plugins, suffix):
    folder = install(f"opdock-unruly{suffix}")
    whole = (folder / f"opdock-unruly{suffix}").read_bytes()
    (folder / f"opdock-junk{suffix}").write_text("<html>Not Found</html>" * 10)
    (folder / f"opdock-cut{suffix}").write_bytes(whole[:2000])
    shutil.copy(plugins / f"libvendor-firmware{suffix}", folder / f"opdock-foreign{suffix}")
    found = survey(folder)
    assert "cannot be loaded" in found["junk"]["problem"]
    assert any(word in found["cut"]["problem"] for word in ["damaged", "truncated"])
    assert "does not export opdock_plugin" in found["foreign"]["problem"]
    assert found["unruly"]["problem"] is None


def test_devices_outlives_a_plugin_that_crashes(survey, install, suffix):
    found = survey(install(f"opdock-unruly{suffix}"), {"UNRULY": "crashes_while_loading"})
    assert found["unruly"]["problem"].startswith("crashed (Aborted) while loading")
    assert found["reference"]["problem"] is None
