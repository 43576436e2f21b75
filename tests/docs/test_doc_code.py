"""The C, C++ and Python of the pages compiles and runs."""

import re
import sys

import pytest
from doc_kinds import blocks_of

STATEMENTS = blocks_of("statements")
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
HEADER_FOLDERS = ["core/include", "frontends/onnx/include", "ops/include", "plugin_api/include"]

# The blocks share one program, since its headers take seconds. A block may use these variables, or
# declare its own of the same names.
PROGRAM = """
#include <cstdlib>
#include <iostream>
#include <opdock/opdock.hpp>
{includes}

int main(int argc, char** argv) {{
  const opdock::Device dev("reference");
  std::vector<float> weights{{1, 2, 3, 4}};
  const opdock::Tensor w = opdock::wrap(weights.data(), {{2, 2}}, dev);
  const opdock::Tensor batch = opdock::zeros({{8, 2}});
  const std::string chosen = std::getenv("BLOCK");
{blocks}
  return 1;
}}
"""
BRANCH = """
  if (chosen == "{block}") {{
#line {block.line} "{block.page}"
{text}
    return 0;
  }}
"""
PYTHON_PRELUDE = """
import numpy as np, onnx, opdock as od
x = od.ones((2, 3))
"""


@pytest.fixture(scope="module")
def program(compiler, source_dir, build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("statements")
    includes = [line for block in STATEMENTS for line in INCLUDE.findall(block.text)]
    branches = [
        BRANCH.format(block=block, text=INCLUDE.sub("", block.text)) for block in STATEMENTS
    ]
    text = PROGRAM.format(includes="\n".join(includes), blocks="".join(branches))
    (folder / "blocks.cpp").write_text(text, "utf-8")
    flags = [f"-I{source_dir / name}" for name in HEADER_FOLDERS]
    flags += [f"-I{build_dir}/ops/include", f"-L{build_dir}/lib", f"-Wl,-rpath,{build_dir}/lib"]
    flags += ["-lopdock-onnx", "-lopdock", "-pthread"]
    compiler("CXX", "-std=c++20", folder / "blocks.cpp", "-o", folder / "blocks", *flags)
    return folder / "blocks"


@pytest.mark.parametrize("block", STATEMENTS, ids=str)
def test_cpp_runs(block, program, opdock, need_plugins, checkout):
    need_plugins("cpu")
    assert opdock(program=program, env={"BLOCK": block}, cwd=checkout).stderr == ""


@pytest.mark.parametrize("block", blocks_of("python"), ids=str)
def test_python_runs(block, opdock, need_plugins, build_dir, checkout):
    if not (build_dir / "python" / "opdock" / "_operators.py").exists():
        pytest.skip("this build folder has no Python package")
    if "opdock.ort" in block.text and not (build_dir / "lib" / "libopdock-ort.so").exists():
        pytest.skip("the provider for ONNX Runtime is not built")
    need_plugins("cpu")
    env = {
        "PYTHONPATH": build_dir / "python",
        "OPDOCK_PLUGIN_PATH": build_dir / "samples" / "custom_operator",
    }
    opdock("-c", PYTHON_PRELUDE + block.text, program=sys.executable, env=env, cwd=checkout)


def test_the_least_plugin_serves_a_call(compiler, opdock, source_dir, tmp_path):
    [block] = blocks_of("plugin")
    sample = (source_dir / "samples" / "minimal" / "minimal.c").read_text("utf-8")
    five_functions = sample[: sample.index("OD_PLUGIN_EXPORT")]
    (tmp_path / "least.c").write_text(five_functions + block.text, "utf-8")
    flags = [
        "-std=c99",
        "-shared",
        "-fPIC",
        "-Wall",
        "-Werror",
        f"-I{source_dir}/plugin_api/include",
    ]
    compiler("C", *flags, tmp_path / "least.c", "-o", tmp_path / "opdock-least.so")
    line = ["call", "add", "a=1.5", "b=2", "--device", "least"]
    assert "3.5 (f32[] on least)" in opdock(*line, env={"OPDOCK_PLUGIN_PATH": tmp_path}).stdout
