"""How each fenced block is tried, or why it is not. What fits nothing here fails a test."""

import re

from doc_pages import BLOCKS

# A block in `text` is a synopsis, a diagram or what a program prints.
BY_LANGUAGE = {"sh": "shell", "cpp": "statements", "python": "python", "text": "text"}

# These go by a page and a phrase in the block, and come before its language.
BY_PHRASE = {
    ("docs/codegen.md", '"kernels": ['): "manifest",
    ("docs/codegen.md", "namespace acme::kernels"): "declarations",
    ("docs/conformance.md", '"failures": ['): "known failures",
    ("docs/hipify.md", '"mappings": {'): "hipify table",
    ("docs/plugin-abi.md", "OD_PLUGIN_EXPORT"): "plugin",
    ("docs/python.md", "[project.entry-points"): "entry point",
    ("docs/schema.md", '"operators": ['): "schema",
    ("docs/schema.md", '"forms": ['): "forms",
}

EXEMPT_BLOCKS = {
    ("docs/classical-ml.md", "skl2onnx"): "it needs scikit-learn; benchmarks/classical does that",
    (
        "docs/generation.md",
        "prompt_ids",
    ): "tests/frontends/python/test_python_decoding.py does that",
    (
        "docs/generation.md",
        "encoder_model",
    ): "tests/frontends/python/test_python_decoding.py does that",
    ("docs/hipify.md", "HIPIFY"): "tests/sdk/test_hipified_backend.py builds such a project",
    ("docs/packages.md", "find_package"): "tests/packages/test_archives.py builds such a project",
    ("docs/packages.md", "FetchContent"): "tests/packages/test_from_source.py builds one",
    ("docs/python.md", "torch.cuda"): "it needs a GPU and PyTorch",
    (
        "docs/pytorch.md",
        "import opdock_torch",
    ): "tests/frontends/torch does that, where there is PyTorch",
}

# In a shell block, a command that one of these finds is left out, and the others run.
EXEMPT_COMMANDS = {
    r"^\./dev (test|lint|fuzz)|^cmake --(build --)?preset|^cmake .*build-(core|windows)": (
        "it builds all of opdock"
    ),
    r"^(\w+=\S+ )*(ctest|build/bin/test-|build/venv/bin/python -m pytest)": "it runs other tests",
    r"^(sudo )?apt-get|^pip install scikit": "it needs the network",
    r"^pip (install|wheel) ": "tests/packages/test_wheel.py builds and installs wheels",
    r"--target package|PKG_CONFIG_PATH|pkg-config": "tests/packages/test_archives.py does that",
    r"build-opencl": "tests/sdk/test_opencl.py builds and runs that sample",
    r"^cmake (--install build|-S|--build (\w+/)?build$)": "tests/sdk installs and builds projects",
    r"qemu-aarch64": "it needs the cross build, whose own tests do that",
    r"\.pyz|gpu/pack\.py": "it needs a GPU; tests/backends/gpusim/test_gpu_check.py rehearses",
    r"write_onnx_cases\.py": "tests/support/onnx_cases.py runs it, once for each build folder",
    r"^python (samples/chat|-m onnxruntime_genai)": "tests/samples/test_chat.py runs the sample",
    r"^python samples/run_in_onnxruntime": "tests/packages/test_wheel.py runs the sample",
    r"^python -m opdock_torch": "tests/frontends/torch/test_torch_op_db.py runs that command",
    r"^hipcc ": "tests/hipify/test_compat.py does that, where there is hipcc",
    r"(^| )benchmarks/\S+\.py": "it fetches models, and times them",
}
RUNNABLE_COMMAND = r"(\w+=\S+ )*(opdock(-gen|-hipify)? |\./dev run\b)|export "


def _found_in(table, block):
    fits = [key for key in table if key[0] == block.page and key[1] in block.text]
    return table[fits[0]] if fits else None


def commands_of(block):
    lines = re.sub(r"\\\n *", "", block.text).splitlines()
    lines = [re.sub(r"(^| +)#.*", "", line) for line in lines]
    return [command for line in lines for command in line.split(" && ") if command]


def commands_to_run(block):
    return [
        command
        for command in commands_of(block)
        if not any(re.search(pattern, command) for pattern in EXEMPT_COMMANDS)
    ]


def kind_of(block):
    """None for a block that nothing here fits."""
    if block.is_quoted and block.page == "docs/vendor-guide.md":
        return "quoted"  # tests/sdk/test_vendor_guide.py holds it to a file that is built.
    if _found_in(EXEMPT_BLOCKS, block):
        return "exempt"
    kind = _found_in(BY_PHRASE, block) or BY_LANGUAGE.get(block.language)
    if kind != "shell":
        return kind
    commands = commands_to_run(block)
    if not all(re.match(RUNNABLE_COMMAND, command) for command in commands):
        return None
    return "exempt" if all(command.startswith("export ") for command in commands) else kind


def blocks_of(kind):
    return [block for block in BLOCKS if kind_of(block) == kind]
