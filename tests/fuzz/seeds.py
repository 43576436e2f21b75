"""The inputs that each fuzzer starts from."""

import io
import json
import os
import random
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx_cases import written_cases

ROOT = Path(__file__).resolve().parents[2]


def calls():
    generator = random.Random(1)
    for _ in range(2000):
        yield generator.randbytes(generator.randrange(8, 80))


def devices():
    yield from [b"", b"auto", b"cpu", b" CPU : 0 ", b"linked:1", b"cuda,hip,cpu", b"none:9,auto"]


def inputs():
    for dtype in ["?", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8"]:
        array = np.array([[0, 1], [-1, 2**62 + 1]]).clip(-1, 99 if dtype == "f2" else None)
        array = array.astype(dtype)
        for save in (np.savez, np.savez_compressed):
            file = io.BytesIO()
            save(file, x=array, mask=array[0, :0])
            yield file.getvalue()
        tensor = numpy_helper.from_array(array, "x")
        yield tensor.SerializeToString()
        yield helper.make_tensor("x", tensor.data_type, [2], array[0]).SerializeToString()
        onnx.external_data_helper.set_external_data(tensor, "data", offset=8, length=array.nbytes)
        tensor.ClearField("raw_data")
        yield tensor.SerializeToString()
    for array in (np.ones((2, 1), np.float32), np.array(["é", ""])):
        yield numpy_helper.from_array(array).SerializeToString()
        yield numpy_helper.from_list([array, array[:1]]).SerializeToString()
        for element in (array, [array], None):
            yield numpy_helper.from_optional(element).SerializeToString()
        file = io.BytesIO()
        np.savez(file, array)
        yield file.getvalue()
    yield from [b'{"1": 2, "-3": 4}', b'{"a": 0.5, "b": 1e300}', b'{"7": "\\u00e9"}']


def npy():
    for dtype in ["?", "i1", "<u2", ">i4", "<i8", "<f2", ">f4", "<f8", "c8", "U2", ">U1", "S3"]:
        for shape, order in [((), "C"), ((0, 2), "C"), ((2, 3), "F"), ((1, 2, 2), "C")]:
            for version in [(1, 0), (2, 0), (3, 0)]:
                file = io.BytesIO()
                np.lib.format.write_array(file, np.ones(shape, dtype, order), version)
                yield file.getvalue()


def with_weights(model, tensors, is_weight):
    """Stored values reach the kernels, and can be mutated."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    del result.graph.input[:]
    for port, tensor in zip(model.graph.input, tensors, strict=True):
        if is_weight(tensor):
            tensor.name = port.name
            result.graph.initializer.append(tensor)
        else:
            result.graph.input.append(port)
    for port in result.graph.output:
        port.ClearField("type")
    return result


def own_models():
    yield onnx.load(ROOT / "tools" / "demo" / "digits.onnx")
    weight = numpy_helper.from_array(np.ones((4, 4), np.float32), "w")
    onnx.external_data_helper.set_external_data(weight, "data", offset=8, length=64)
    weight.ClearField("raw_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21, "local": 1]>
        main (float[batch, 4] x) => (float[batch, 4] y, int64[2, ?] places) {
            h = MatMul(x, w)
            y = local.Twice<slope = 0.5>(h)
            places = NonZero(y)
        }
        <domain: "local", opset_import: ["": 21]>
        Twice<slope>(a) => (c) {
            b = LeakyRelu<alpha: float = @slope>(a)
            c = Add(b, a)
        }""")
    model.graph.initializer.append(weight)
    model.producer_name, model.doc_string, model.model_version = "seeds", "é", 3
    helper.set_model_props(model, {"alphabet": "a\nb", "": ""})
    yield model
    yield helper.make_model(helper.make_graph([], "", [], []))
    # Kernels have stepped through inputs without elements, from a null pointer.
    for signature, call in [
        ("float[0, 2000] x", "ReduceSum(x, zero)"),
        ("float[1, 0, 5, 5] x, float[1, 0, 3, 3] w", "Conv<pads = [1, 1, 1, 1]>(x, w)"),
        ("int8[1, 0, 37, 5] x, float[1, 0, 3, 3] w", "Conv<pads = [1, 1, 1, 70]>(x, w)"),
    ]:
        yield onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
            main ({signature}) => (float[?] y) <int64[1] zero = {{0}}> {{ y = {call} }}""")


def models_of_strings_and_maps():
    for signature, body in [
        (
            "(string[n, 2] x) => (seq(map(string, float)) y, string[n] label)",
            """column = Gather<axis = 1>(x, one)
               hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["a", "1"], zeros = 0>(column)
               y = ai.onnx.ml.ZipMap<classlabels_strings = ["p", "q"]>(hot)
               best = ArgMax<axis = 1, keepdims = 0>(hot)
               label = ai.onnx.ml.CategoryMapper<cats_int64s = [1], cats_strings = ["q"]>(best)""",
        ),
        (
            "(float[n] x) => (string[n] y)",
            'y = ai.onnx.ml.LabelEncoder<keys_floats = [1.0, 2.0], values_strings = ["a", ""]>(x)',
        ),
        (
            "(map(string, float) x) => (float[1, 2] y)",
            'y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x)',
        ),
        (
            "(map(int64, float) x) => (string[1, 3] y)",
            'y = ai.onnx.ml.CastMap<cast_to = "TO_STRING", map_form = "SPARSE", max_map = 3>(x)',
        ),
    ]:
        yield onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 4]>
            main {signature} <int64 one = {{1}}> {{ {body} }}""")


def classical_models():
    """The standard's tests have TreeEnsemble, but none of these."""
    trees = """nodes_treeids = [0, 0, 0, 0, 0, 1], nodes_nodeids = [0, 1, 2, 3, 4, 0],
        nodes_modes = ["BRANCH_LEQ", "BRANCH_EQ", "LEAF", "LEAF", "LEAF", "LEAF"],
        nodes_featureids = [0, 1, 0, 0, 0, 0], nodes_values = [0.5, 1.0, 0.0, 0.0, 0.0, 0.0],
        nodes_truenodeids = [1, 3, 0, 0, 0, 0], nodes_falsenodeids = [2, 4, 0, 0, 0, 0],
        nodes_missing_value_tracks_true = [1, 0, 0, 0, 0, 0], base_values = [0.1, 0.2],
        {0}_treeids = [0, 0, 0, 1], {0}_nodeids = [2, 3, 4, 0], {0}_ids = [0, 0, 0, {1}],
        {0}_weights = [0.1, 0.2, 0.3, -0.4]"""
    for call in [
        f"TreeEnsembleRegressor<{trees.format('target', 1)}, n_targets = 2>",
        f"TreeEnsembleClassifier<{trees.format('class', 0)}, classlabels_int64s = [3, 7]>",
        """LinearClassifier<coefficients = [1.0, 2.0], intercepts = [0.5],
            classlabels_ints = [3, 7], post_transform = "LOGISTIC">""",
        """SVMClassifier<classlabels_ints = [3, 5, 7], vectors_per_class = [1, 1, 1],
            support_vectors = [0.0, 1.0, 1.0, 0.0, 1.0, 1.0], rho = [0.1, 0.2, 0.3],
            coefficients = [1.0, -1.0, -1.0, 1.0, 1.0, -1.0], kernel_type = "RBF",
            kernel_params = [0.5, 0.0, 3.0], prob_a = [-1.0, -1.0, -1.0],
            prob_b = [0.0, 0.0, 0.0]>""",
    ]:
        results = ["y", "z"] if "Classifier" in call else ["z"]
        model = onnx.parser.parse_model(f"""
            <ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>
            main (float[9, 2] x) => () {{ {", ".join(results)} = ai.onnx.ml.{call}(x) }}""")
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, results))
        yield model


def onnx_models():
    """The standard's tests, from the installed package, with their inputs stored in them."""
    own = [*own_models(), *models_of_strings_and_maps(), *classical_models()]
    yield from (model.SerializeToString() for model in own)
    cases = written_cases(os.environ["OPDOCK_BUILD_DIR"])
    floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)
    for folder in sorted(cases.glob("node/*")):
        files = sorted(folder.glob("*_0/input_*.pb"), key=lambda file: int(file.stem[6:]))
        if sum(file.stat().st_size for file in [*files, folder / "model.onnx"]) > 4000:
            continue
        model = onnx.load(folder / "model.onnx")
        ports = [*model.graph.input, *model.graph.output]
        if not all(port.type.HasField("tensor_type") for port in ports):
            yield model.SerializeToString()
            continue
        tensors = [onnx.load_tensor(file) for file in files]
        for is_weight in (lambda _: True, lambda tensor: tensor.data_type not in floats):
            yield with_weights(model, tensors, is_weight).SerializeToString()


def schema():
    for file in [*sorted(ROOT.glob("ops/schemas/*.json")), ROOT / "tests" / "mocks" / "acme.json"]:
        for entry in json.loads(file.read_text("utf-8"))["operators"]:
            yield json.dumps({"version": 1, "operators": [entry | {"doc": "."}]}).encode()


def translator():
    for file in sorted(ROOT.glob("backends/cuda/**/*.[ch]*")):
        paragraphs = file.read_bytes().split(b"\n\n")
        yield from (
            text for text in paragraphs if len(text) < 900 and (b"cu" in text or b"__" in text)
        )
    yield b'#if CUDART_VERSION\n#define G(k) k<A, B><<<dim3(1, 2), \\\n n>>>(R"x(<<<)x")\n#endif\n'
    yield b"#include <cuda_runtime.h>\nextern __shared__ float s[]; // hipify-ok\n"


SEEDS = {
    "calls": calls,
    "devices": devices,
    "inputs": inputs,
    "npy": npy,
    "onnx": onnx_models,
    "schema": schema,
    "translator": translator,
}
