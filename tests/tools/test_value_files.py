"""Files of strings, sequences, maps and optionals, as `opdock run` reads and writes them."""

import json

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper

WORDS = np.array([["é", "", "模型"], ["b", "a", "longer"]])
ITEMS = [np.ones(n, np.float32) * n for n in range(12)]


@pytest.fixture
def line(tmp_path):
    """The command that runs a model, with a file for its input x."""

    def make(signature, body="y = Identity(x)", file=None):
        head = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 4]>'
        path = tmp_path / "model.onnx"
        onnx.save(onnx.parser.parse_model(f"{head} main {signature} {{ {body} }}"), path)
        return ["run", path, "--device", "reference", *(["--input", f"x={file}"] if file else [])]

    return make


@pytest.fixture
def listing(opdock, tmp_path):
    def run(*args):
        opdock(*args, "--out", tmp_path / "out")
        return json.loads((tmp_path / "out" / "outputs.json").read_text("utf-8"))["outputs"][0]

    return run


def test_strings(line, outputs_of, opdock, failure, saved, tmp_path):
    signature = "(string[2, 3] x) => (string[2, 3] y)"
    np.savez(tmp_path / "x.npz", x=WORDS)
    onnx.save_tensor(numpy_helper.from_array(WORDS), tmp_path / "x.pb")
    arrays = [WORDS, np.asfortranarray(WORDS), WORDS.astype(">U9"), np.char.encode(WORDS)]
    for file in [*map(saved, arrays), tmp_path / "x.npz", tmp_path / "x.pb"]:
        assert_array_equal(outputs_of(*line(signature, file=file))["y"], WORDS, strict=True)
    assert '["é","","模型","b","a","longer"]' in opdock(*line(signature, file=file)).stdout
    assert "array.astype(str)" in failure(*line(signature, file=saved(WORDS.astype(object))))
    assert "add --input x=FILE" in failure("bench", *line(signature)[1:])


def test_sequences(line, listing, opdock, failure, saved, tmp_path):
    signature = "(seq(float) x) => (seq(float) y)"
    np.savez(tmp_path / "x.npz", *ITEMS)
    (tmp_path / "x.pb").write_bytes(numpy_helper.from_list(ITEMS).SerializeToString())
    for file in (tmp_path / "x.npz", tmp_path / "x.pb"):
        items = listing(*line(signature, file=file))["items"]
        for item, expected in zip(items, ITEMS, strict=True):
            assert_array_equal(np.load(tmp_path / "out" / item["file"]), expected, strict=True)
    assert "y: a sequence of 12" in opdock(*line(signature, file=file)).stdout
    assert "numpy.savez(file, *arrays)" in failure(*line(signature, file=saved(ITEMS[1])))


def test_optionals(line, listing, saved):
    signature = "(optional(float[2]) x) => (optional(float[2]) y)"
    assert listing(*line(signature)) == {"name": "y", "kind": "none"}
    assert listing(*line(signature, file=saved(ITEMS[2])))["shape"] == [2]


def test_maps(line, listing, opdock, failure, tmp_path):
    file = tmp_path / "x.json"
    command = line(
        "(map(int64, float) x) => (seq(map(string, float)) y)",
        """row = ai.onnx.ml.DictVectorizer<int64_vocabulary = [7, -1]>(x)
           y = ai.onnx.ml.ZipMap<classlabels_strings = ["é", "a"]>(row)""",
        file,
    )
    file.write_text('{"-1": 0.5, "3": 1}')
    output = listing(*command)
    assert (output["kind"], output["keys"]) == ("map_rows", ["é", "a"])
    assert np.load(tmp_path / "out" / output["file"]).tolist() == [[0, 0.5]]
    assert 'with keys ["é","a"]' in opdock(*command).stdout
    for text, problem in [
        ('{"a": 1}', 'key "a" is no integer'),
        ("[" * 100_000, "JSON object"),
        ('{"1": 1,\n}', "line 2"),
        ('{"1": null}', '"1" is of the type null'),
    ]:
        file.write_text(text)
        assert problem in failure(*command)
