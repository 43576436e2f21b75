"""Past a limit, the refusal is clear, and needs little memory and little of the processor."""

import subprocess

import numpy as np
import onnx
import pytest


@pytest.fixture
def refusal(opdock, build_dir, tmp_path):
    def run(program, *args):
        program = build_dir / "bin" / program
        # AddressSanitizer reserves terabytes of addresses, and is several times slower.
        is_watched = b"libasan" in subprocess.check_output(["ldd", program])
        caps = ["--cpu=200"] if is_watched else ["--cpu=10", f"--as={1 << 30}"]
        return opdock(*caps, program, *args, program="prlimit", status=1, cwd=tmp_path).stderr

    return run


@pytest.fixture
def refusal_of(refusal, tmp_path):
    def run(model):
        content = model if isinstance(model, bytes) else model.SerializeToString()
        (tmp_path / "model.onnx").write_bytes(content)
        np.save(tmp_path / "x.npy", np.ones(1, np.float32))
        return refusal("opdock", "run", "model.onnx", "--input", "x=x.npy", "--device", "cpu")

    return run


def parsed(body, weights="", functions=""):
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21, "local": 1]>
        main (float[1] x) => (float[?] y) <float[1] one = {{1}} {weights}> {{ {body} }}
        {functions}""")


def field(number, content):
    """Protobuf itself refuses to nest or to repeat as much as these tests do."""
    length, digits = len(content), b""
    while length > 127:
        digits += bytes([length % 128 + 128])
        length //= 128
    return bytes([number << 3 | 2]) + digits + bytes([length]) + content


def function(name, body):
    return f'<domain: "local", opset_import: ["": 21, "local": 1]> {name}(a) => (b) {{ {body} }}\n'


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ([1] * 13, "a rank of 13 is over the limit of 12"),
        ([1 << 31, 1 << 31], "over the limit of 2^58 bytes"),
        ([1 << 62, 4, 1 << 62], "over the limit of 2^58 bytes"),
        ([1 << 40], "out of memory"),
    ],
)
def test_rank_and_size(refusal_of, shape, message):
    weights = f", int64[{len(shape)}] shape = {{{str(shape)[1:-1]}}}"
    assert message in refusal_of(parsed("y = Expand(x, shape)", weights))


@pytest.mark.parametrize(
    "body",
    [
        "vast = Expand(one, shape) total = ReduceSum(vast) y = Add(x, total)",
        "vast = ConstantOfShape(shape) twice = Add(vast, vast) y = Add(x, twice)",
        # Its size is known only once the input is.
        "size = Shape(x) both = Mul(size, shape) vast = Expand(one, both) y = ReduceSum(vast)",
    ],
)
def test_folded_constants(refusal_of, body):
    message = refusal_of(parsed(body, f", int64[1] shape = {{{1 << 45}}}"))
    assert "the limit for work on this model's constants is 16 GiB" in message


def test_nodes(refusal_of):
    model = parsed("y = Relu(x)").SerializeToString() + field(7, field(1, b"") * 50_000_000)
    assert "it has over 1000000 nodes" in refusal_of(model)


def test_nested_graphs(refusal_of):
    graph = b""
    for _ in range(10_000):
        graph = field(1, field(5, field(6, graph) + b"\xa0\x01\x05"))
    assert "nest over 48 deep" in refusal_of(
        parsed("y = Relu(x)").SerializeToString() + field(7, graph)
    )


def test_a_function_that_calls_itself(refusal_of):
    model = parsed("y = local.F(x)", functions=function("F", "b = local.F(a)"))
    assert "a function may not call itself" in refusal_of(model)


def test_functions_that_double(refusal_of):
    functions = function("F40", "b = Relu(a)") + "".join(
        function(f"F{i}", f"c = local.F{i + 1}(a) b = local.F{i + 1}(c)") for i in range(40)
    )
    assert "expand to over 512 MiB" in refusal_of(parsed("y = local.F0(x)", functions=functions))


def test_nested_json(refusal, tmp_path):
    (tmp_path / "deep.json").write_text("[" * 1_000_000)
    message = refusal("opdock", "conform", "--device", "cpu", "--expect", "deep.json")
    assert "deep.json:1: nested deeper than 32" in message


def test_an_array_that_claims_to_be_vast(refusal, tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1 << 62, 4)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "it is truncated" in refusal("opdock", "call", "neg", "x=a.npy", "--device", "cpu")
