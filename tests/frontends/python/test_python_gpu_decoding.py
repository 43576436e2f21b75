"""What a decoding step asks of a GPU, counted in gpusim's log."""

from functools import partial

import llama_models as models
import numpy as np
import onnx
import pytest
from quantized_models import peer_session

IDS = np.random.default_rng(0).integers(0, models.VOCABULARY, (1, 12))
FILES = {
    "int4": models.int4_model,
    "f16": models.f16_model,
    "f16, wide mask": partial(models.f16_model, has_wide_mask=True),
}


@pytest.fixture
def load(od, build_dir, tmp_path):
    if not any(build_dir.glob("*/opdock/opdock-gpusim.*")):
        pytest.skip("the gpusim plugin is not built")

    def call(model, device="gpusim"):
        onnx.save(model, tmp_path / "model.onnx")
        return od.load(tmp_path / "model.onnx", device, fallback="error")

    return call


@pytest.fixture
def log_of_a_token(load, tmp_path, monkeypatch):
    def call(model):
        # A cache of this length has its keys split over several blocks.
        decoder = load(model).decoder(models.POSITIONS)
        decoder.step(IDS[:, :5])
        for position in range(5, 9):
            decoder.step(IDS[:, position : position + 1]).numpy()
        log = tmp_path / "log"
        log.write_text("")
        with monkeypatch.context() as patch:
            patch.setenv("OPDOCK_GPUSIM_LOG", str(log))
            decoder.step(IDS[:, 9:10])
        return log.read_text("utf-8").splitlines()

    return call


def launches(log):
    return sum(line.split()[0] == "launch" for line in log)


@pytest.mark.parametrize("kind", FILES)
def test_a_token_is_one_graph_and_no_wait(log_of_a_token, kind):
    outside = [line.split()[0] for line in log_of_a_token(FILES[kind](2)) if line[0] != " "]
    assert [call for call in outside if call != "copy"] == ["graph"]


@pytest.mark.parametrize(
    ("kind", "most_for_a_layer", "most_beside"),
    [("int4", 8, 11), ("f16", 12, 9), ("f16, wide mask", 13, 10)],
)
def test_the_launches_of_a_token(log_of_a_token, kind, most_for_a_layer, most_beside):
    one, three = (launches(log_of_a_token(FILES[kind](layers))) for layers in (1, 3))
    for_a_layer = (three - one) / 2
    assert 0 < for_a_layer <= most_for_a_layer
    assert one - for_a_layer <= most_beside


@pytest.mark.parametrize("kind", FILES)
def test_skipping_the_kernels_leaves_the_log_as_it_is(log_of_a_token, kind, monkeypatch):
    wanted = log_of_a_token(FILES[kind](1))
    monkeypatch.setenv("OPDOCK_GPUSIM_KERNELS", "skip")
    assert log_of_a_token(FILES[kind](1)) == wanted


@pytest.mark.parametrize("device", ["gpusim:0", "gpusim:1"])
@pytest.mark.parametrize("kind", FILES)
def test_steps_give_the_logits_of_onnx_runtime(load, kind, device):
    model = FILES[kind](2)
    inputs = {"input_ids": IDS, "attention_mask": np.ones_like(IDS)}
    if kind != "int4":
        inputs["position_ids"] = np.arange(IDS.size)[None]
    past = np.zeros((1, models.GROUPS, 0, models.SIZE), "f4" if kind == "int4" else "f2")
    inputs |= {port.name: past for port in model.graph.input if port.name.startswith("past")}
    wanted = peer_session(model).run(["logits"], inputs)[0]
    decoder = load(model, device).decoder(models.POSITIONS)
    for count in (9, 1, 1, 1):
        stop = decoder.length + count
        logits = decoder.step(IDS[:, decoder.length : stop]).numpy()
        # One rounding to 8 bits that falls the other way moves a logit as much as halves do.
        np.testing.assert_allclose(logits, wanted[:, stop - 1], atol=0.02)


def test_a_step_that_does_not_wait_still_refuses_a_bad_id(load):
    decoder = load(models.int4_model(1)).decoder(16)
    for position in range(3):
        decoder.step(IDS[:, position : position + 1])
    with pytest.raises(IndexError, match=str(models.VOCABULARY)):
        decoder.step([[models.VOCABULARY]])
    assert decoder.length == 3


def test_a_position_beyond_the_files_tables_fails_its_own_step(load):
    decoder = load(models.int4_model(1)).decoder(models.POSITIONS + 1)
    decoder.step(np.zeros((1, models.POSITIONS - 2), np.int64))
    for _ in range(2):
        decoder.step([[1]])
    with pytest.raises(IndexError, match=str(models.POSITIONS)):
        decoder.step([[1]])
    assert decoder.length == models.POSITIONS
