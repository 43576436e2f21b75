"""Whole models run on each kind of plugin, and match ONNX Runtime's own provider."""

import generative_models
import numpy as np
import onnx
import ort_models as models
import pytest
from graph_writer import GraphWriter
from ort_models import PASSES_CAPTURES, random
from quantized_models import check_quantized_result, convolutional, layered, quantized_model

IDS = [[3, 14, 15, 9, 26]]


@pytest.fixture
def share(device):
    """The sample NPU rounds the factors of its products to bf16."""
    return 3e-2 if device == "npu" else 1e-4


def test_free_dimensions(session, check_like_peer, device, share):
    made = session(convolutional(), device)
    for batch in (1, 3):
        check_like_peer(made, convolutional(), {"x": random(batch, 3, 12, 12)}, share)
    made = session(layered(), device)
    for shape in [(2, 5), (1, 7), (0, 3)]:
        check_like_peer(made, layered(), {"x": random(*shape, 64)}, share)


@pytest.mark.parametrize("kind", ["qdq-by-channel", "qdq-int4", "qoperator-products", "dynamic"])
def test_quantized_models(session, device, kind):
    model, inputs, wanted = quantized_model(kind)
    check_quantized_result(session(model, device).run(None, inputs)[0], wanted)


def test_a_chat_model(session, check_like_peer, device, share):
    model = generative_models.genai_model()
    inputs = generative_models.first_inputs(model, IDS)
    check_like_peer(session(model, device), model, inputs, share)


def test_a_loop_is_claimed_whole(session, check_like_peer, device, share):
    made = session(models.looping(), device)
    for rounds in (1, 3):
        inputs = {"rounds": np.array(rounds), "x": random(8, 8)}
        check_like_peer(made, models.looping(), inputs, share)


def test_branches(session, check_like_peer, device, share):
    made = session(models.branching(), device, split=not PASSES_CAPTURES)
    for which in (True, False):
        inputs = {"which": np.array(which), "x": random(8, 8)}
        check_like_peer(made, models.branching(), inputs, share)


def test_a_split_model_in_several_runs(session, check_like_peer, claims, device, share):
    """From the second run on, ONNX Runtime puts what passes between partitions in one block."""
    made = session(models.split(), device, split=True)
    assert claims() == ([3, 3, 2], [("Inverse", "opdock lacks com.microsoft::Inverse")] * 2)
    for scale in (1, 0.5, -1):
        check_like_peer(made, models.split(), {"x": scale * random(8, 8)}, share)


def test_sizes_that_depend_on_the_data(session, check_like_peer, device):
    g = GraphWriter()
    model = g.model(y=g.NonZero(g.Greater(g.input("x", "f4", [6]), 0.0)), dtype="i8")
    made = session(model, device)
    for x in (random(6), -abs(random(6))):
        check_like_peer(made, model, {"x": x})


def test_a_merged_decoder(session, check_like_peer):
    model = generative_models.merged_model()
    more = {"encoder_hidden_states": random(1, 7, generative_models.WIDTH)}
    made = session(model, split=not PASSES_CAPTURES)
    check_like_peer(made, model, generative_models.first_inputs(model, IDS, more))


def test_a_group_of_devices(session, check_like_peer):
    check_like_peer(session(layered(), "npu:1+cpu"), layered(), {"x": random(2, 5, 64)}, 3e-2)


@pytest.mark.parametrize("make", [layered, lambda: quantized_model("qdq-int4")[0]])
def test_external_data_is_not_needed_afterwards(session, check_like_peer, tmp_path, make):
    file = tmp_path / "modèle" / "model.onnx"
    file.parent.mkdir()
    saved = onnx.load_from_string(make().SerializeToString())
    onnx.save(saved, file, save_as_external_data=True, location="data", size_threshold=200)
    made = session(file)
    data = file.with_name("data")
    data.write_bytes(bytes(data.stat().st_size))
    check_like_peer(made, make(), {"x": random(2, 5, 64)})


def test_an_initializer_that_a_run_replaces(session, check_like_peer):
    g = GraphWriter()
    weight = g.input(g.weight(8, 8), "f4", [8, 8])
    model = g.model(y=g.MatMul(g.input("x", "f4", [2, 8]), weight))
    made = session(model)
    check_like_peer(made, model, {"x": random(2, 8)})
    check_like_peer(made, model, {"x": random(2, 8), weight: random(8, 8)})


def test_an_input_at_an_odd_address(session, check_like_peer):
    x = np.frombuffer(b"\0" + random(2, 8).tobytes(), "f4", offset=1).reshape(2, 8)
    check_like_peer(session(models.dense()), models.dense(), {"x": x})
