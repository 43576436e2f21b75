"""The .tar.gz and .deb files that CPack makes of the build."""

import importlib.util
import os
import re
import shlex
import shutil
import tarfile
from pathlib import Path

import pytest

FIND = "find_package(opdock 1.0 REQUIRED)"
SYSTEM_LIBRARIES = re.compile(r"lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+)\.so")


@pytest.fixture(scope="module")
def packages(tool, build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    tool("cpack", "--config", build_dir / "CPackConfig.cmake", "-B", folder)
    return folder


@pytest.fixture(scope="module")
def gpu_backends(build_dir):
    plugins = build_dir / "lib" / "opdock"
    return [name for name in ("cuda", "hip", "gpusim") if (plugins / f"opdock-{name}.so").exists()]


@pytest.fixture(scope="module")
def unpacked(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    [archive] = packages.glob("opdock-[0-9]*.tar.gz")
    with tarfile.open(archive) as contents:
        contents.extractall(folder)
    [top] = folder.iterdir()
    return top.rename(folder / "mes bibliothèques")


@pytest.fixture(scope="module")
def debian_root(tool, packages, tmp_path_factory):
    """With OPDOCK_TEST_INSTALLS=1, and as root, the package is really installed for a while."""
    [package] = packages.glob("opdock_*.deb")
    if os.environ.get("OPDOCK_TEST_INSTALLS") == "1":
        tool("apt-get", "install", "-y", package)
        yield ""
        tool("apt-get", "purge", "-y", "opdock")
    else:
        folder = tmp_path_factory.mktemp("root")
        tool("dpkg-deb", "-x", package, folder)
        yield folder


def test_programs_run_a_model_through_the_moved_archive(unpacked, check_application):
    check_application(FIND, f"-DCMAKE_PREFIX_PATH={unpacked}")


def test_programs_run_a_model_through_the_debian_package(debian_root, check_application):
    check_application(FIND, f"-DCMAKE_PREFIX_PATH={debian_root}/usr")


@pytest.mark.parametrize(
    ("compiler", "source"), [("cc -std=c99", "run_model.c"), ("c++ -std=c++20", "run_model.cpp")]
)
def test_pkg_config_gives_the_flags(
    compiler, source, tool, unpacked, check_program, source_dir, tmp_path
):
    settings = os.environ | {"PKG_CONFIG_PATH": str(unpacked / "lib" / "pkgconfig")}
    # It escapes each byte of an accent by itself.
    asking = 'eval "exec $0 $(pkg-config --cflags --libs opdock-onnx)"'
    words = [source_dir / "samples" / source, "-o", tmp_path / "program"]
    words.append(f"-Wl,-rpath,{unpacked / 'lib'}")
    tool("sh", "-c", asking, f"{compiler} {shlex.join(map(str, words))}", env=settings)
    check_program(tmp_path / "program", source)


def test_a_program_of_onnx_runtime_uses_the_provider(
    tool, opdock, unpacked, cmake_cache, source_dir, tmp_path
):
    if "ONNXRUNTIME_INCLUDE_DIR" not in cmake_cache:
        pytest.skip("the provider is not built")
    package = Path(importlib.util.find_spec("onnxruntime").origin).parent
    [library] = package.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    source = unpacked / "share" / "doc" / "opdock" / "samples" / "run_in_onnxruntime.c"
    flags = ["-I", cmake_cache["ONNXRUNTIME_INCLUDE_DIR"], f"-Wl,-rpath,{tmp_path}"]
    tool("cc", "-std=c99", source, library, *flags, "-o", tmp_path / "program")
    model = shutil.copy(source_dir / "tools" / "demo" / "digits.onnx", tmp_path)
    provider = unpacked / "lib" / "libopdock-ort.so"
    printed = opdock(provider, model, program=tmp_path / "program", cwd=tmp_path).stdout
    assert printed == "On cpu, it is a 1.\n"


def test_the_archive_carries_all_but_the_systems_own_libraries(tool, unpacked):
    for file in [*unpacked.glob("bin/*"), *unpacked.glob("lib/**/*opdock*.so")]:
        for name, place in re.findall(r"(\S+) => (.*)", tool("ldd", file)):
            assert SYSTEM_LIBRARIES.match(name) or place.startswith(str(unpacked)), (file, place)


def test_the_debian_package_names_its_libraries_instead(tool, packages):
    [package] = packages.glob("opdock_*.deb")
    assert "libgomp1" in tool("dpkg-deb", "--field", package, "Depends")
    assert "opdock-bundled" not in tool("dpkg-deb", "--contents", package)


def test_the_libraries_have_the_abi_in_their_sonames(tool, opdock, unpacked):
    versions = opdock("--version", program=unpacked / "bin" / "opdock").stdout
    major = re.search(r"ABI (\d+)", versions)[1]
    for name in ("libopdock.so", "libopdock-onnx.so"):
        assert f"soname: [{name}.{major}]" in tool("readelf", "-d", unpacked / "lib" / name)


def test_each_gpu_plugin_is_apart_and_each_package_has_the_notices(tool, packages, gpu_backends):
    for name in ["opdock", *(f"opdock-{backend}" for backend in gpu_backends)]:
        [archive] = packages.glob(f"{name}-[0-9]*.tar.gz")
        [package] = packages.glob(f"{name}_*.deb")
        for listing in (tool("tar", "-tf", archive), tool("dpkg-deb", "--contents", package)):
            for file in ("LICENSE", "NOTICE.md", "notices/libfmt.txt"):
                assert f"share/doc/{name}/{file}\n" in listing
            plugins = set(re.findall(r"lib/opdock/(opdock-\w+)\.so", listing))
            assert plugins == ({"opdock-cpu", "opdock-reference"} if name == "opdock" else {name})
