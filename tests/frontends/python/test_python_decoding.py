"""Decoders, beside ONNX Runtime's logits for the whole text at once."""

import json
import threading

import generative_models as models
import numpy as np
import onnx
import pytest

IDS = np.random.default_rng(0).integers(0, models.VOCABULARY, (2, 24))
ENCODED = {
    "encoder_hidden_states": np.random.default_rng(1).standard_normal(
        (2, 7, models.WIDTH), np.float32
    )
}
IN_PLACE = {
    "GroupQueryAttention": models.genai_model,
    "GroupQueryAttention with a window": lambda: models.genai_model(window=6),
    "spelt out": models.appending_model,
    "Attention": lambda: models.appending_model("Attention"),
    "Attention with past": lambda: models.appending_model("Attention with past"),
    "MultiHeadAttention": lambda: models.appending_model("MultiHeadAttention"),
    "merged": models.merged_model,
}
# Causal attention on a buffer would give other results for these.
AS_THEY_ARE = {
    "window": lambda: models.appending_model(window=9),
    "softcap": lambda: models.appending_model("softcap"),
    "bias": lambda: models.appending_model("bias"),
    "scale by key": lambda: models.appending_model("scale by key"),
}
KINDS = IN_PLACE | AS_THEY_ARE


@pytest.fixture
def load(od, tmp_path):
    def call(model, device="cpu"):
        onnx.save(model, tmp_path / "model.onnx")
        return od.load(tmp_path / "model.onnx", device, fallback="error")

    return call


def fixed_inputs(kind):
    return ENCODED if kind == "merged" else None


def assert_logits(found, wanted):
    np.testing.assert_allclose(found.numpy(), wanted, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("device", ["cpu", "gpusim"])
@pytest.mark.parametrize("kind", KINDS)
def test_steps_give_the_logits_of_the_whole_text(load, build_dir, kind, device):
    if not any(build_dir.glob(f"*/opdock/opdock-{device}.*")):
        pytest.skip(f"the {device} plugin is not built")
    model = KINDS[kind]()
    wanted = models.peer_logits(model, IDS, fixed_inputs(kind))
    decoder = load(model, device).decoder(24, fixed_inputs(kind))
    for count in (5, 1, 1, 4, 1, 11, 1):
        first = decoder.length
        assert_logits(decoder.step(IDS[:, first : first + count]), wanted[:, first + count - 1])
    for length in (7, 0):
        decoder.rewind(length)
        assert_logits(decoder.step(IDS[:, length : length + 2]), wanted[:, length + 1])


@pytest.mark.parametrize("kind", IN_PLACE)
def test_a_token_prepares_nothing_and_copies_no_cache(od, load, kind, tmp_path, monkeypatch):
    decoder = load(KINDS[kind]()).decoder(256, fixed_inputs(kind))
    decoder.step(IDS[:, :5])
    decoder.step(IDS[:, 5:6])
    monkeypatch.setenv("OPDOCK_DUMP", str(tmp_path / "plans"))
    with od.trace(tmp_path / "trace.json"):
        for position in range(6, 24):
            decoder.step(IDS[:, position : position + 1])
    assert not list(tmp_path.glob("plans/*"))
    events = json.loads((tmp_path / "trace.json").read_text("utf-8"))["traceEvents"]
    on_caches = {event["name"] for event in events if "256, 16]" in json.dumps(event.get("args"))}
    assert on_caches == {"scatter", "attention"}


@pytest.mark.parametrize("kind", ["GroupQueryAttention", "spelt out", "softcap"])
def test_a_step_that_fails_loses_nothing(load, kind):
    model = KINDS[kind]()
    wanted = models.peer_logits(model, IDS)
    decoder = load(model).decoder(10)
    decoder.step(IDS[:, :8])
    mistakes = {
        "would pass max_tokens, which is 10": IDS[:, :3],
        "50": [[1], [models.VOCABULARY]],
        "id -1 is not in the vocabulary": [[1], [-1]],
        "rewind to 0": [[1]],
        r"integers of \[batch, tokens\]": [1, 2],
        "but are f32": [[1.5], [2.0]],
        "a token or more": np.zeros((2, 0), np.int64),
    }
    for message, ids in mistakes.items():
        with pytest.raises((IndexError, ValueError), match=message):
            decoder.step(ids)
    for length in (-1, 9):
        with pytest.raises(IndexError, match="the decoder has 8"):
            decoder.rewind(length)
    assert decoder.length == 8
    assert_logits(decoder.step(IDS[:, 8:10].astype(np.int32)), wanted[:, 9])
    decoder.rewind(0)
    assert_logits(decoder.step(IDS[1:, :3]), wanted[1:, 2])


def test_decoders_share_a_model_and_outlive_it(load):
    model = models.appending_model()
    wanted = models.peer_logits(model, IDS)
    opened = load(model)
    decoders = [opened.decoder(24 + 10 * row) for row in range(2)]
    whole = opened.run(models.first_inputs(model, IDS))["logits"]
    assert_logits(whole, wanted)
    del opened
    found = [[], []]

    def continue_text(row):
        found[row] += [decoders[row].step([[int(token)]]).numpy()[0] for token in IDS[row]]

    threads = [threading.Thread(target=continue_text, args=(row,)) for row in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-4)


def test_a_plain_run_takes_the_past_that_it_gave(load):
    model = models.genai_model()
    opened = load(model)
    first = opened.run(models.first_inputs(model, IDS[:, :6]))
    past = {
        name: first[name.replace("past_key_values", "present")]
        for name in models.cache_names("past_key_values")
    }
    second = opened.run(
        past | {"input_ids": IDS[:, 6:7], "attention_mask": np.ones((2, 7), np.int64)}
    )
    assert second["present.0.key"].shape == (2, models.GROUPS, 7, models.SIZE)
    assert_logits(second["logits"], models.peer_logits(model, IDS)[:, 6:7])


def test_the_encoders_output_is_copied(load):
    model = models.merged_model()
    states = ENCODED["encoder_hidden_states"].copy()
    decoder = load(model).decoder(8, {"encoder_hidden_states": states})
    states[...] = 0
    assert_logits(decoder.step(IDS[:, :2]), models.peer_logits(model, IDS, ENCODED)[:, 1])


def renamed(model, old, new):
    graph = model.graph
    for port in [*graph.input, *graph.output]:
        port.name = port.name.replace(old, new)
    for node in graph.node:
        node.input[:] = [name.replace(old, new) for name in node.input]
        node.output[:] = [name.replace(old, new) for name in node.output]
    return model


def test_presents_of_other_names_are_taken_in_their_order(load):
    model = models.appending_model()
    wanted = models.peer_logits(model, IDS)
    decoder = load(renamed(model, "present", "new")).decoder(8)
    decoder.step(IDS[:, :3])
    assert_logits(decoder.step(IDS[:, 3:4]), wanted[:, 3])


def test_it_says_what_it_misses(load):
    with pytest.raises(NotImplementedError, match=r"no input named input_ids(.|\n)*tokens: i64"):
        load(renamed(models.appending_model(), "input_ids", "tokens")).decoder()
    with pytest.raises(NotImplementedError, match="no KV cache"):
        load(renamed(models.appending_model(), "past_key_values", "memory")).decoder()
    with pytest.raises(ValueError, match=r"cannot supply(.|\n)*encoder_hidden_states: f32"):
        load(models.merged_model()).decoder()
    opened = load(models.appending_model())
    with pytest.raises(ValueError, match="itself supplies the input 'attention_mask'"):
        opened.decoder(8, {"attention_mask": np.ones((1, 1), np.int64)})
    with pytest.raises(ValueError, match="max_tokens is 0"):
        opened.decoder(0)


def test_bench_times_a_prompt_and_each_token(opdock, tmp_path):
    onnx.save(models.genai_model(), file := tmp_path / "model.onnx")
    line = ["bench", file, "--device", "cpu", "--prompt-tokens", 9, "--generate", 4]
    report = json.loads(opdock(*line, "--json", "--profile").stdout)
    assert (report["prompt_tokens"], len(report["token_ms"])) == (9, 4)
    assert "block_matmul" in json.dumps(report["token_profile"])
    assert "for 9 tokens" in opdock(*line).stdout
    assert "--prompt-tokens" in opdock("bench", file, "--prompt-tokens", 0, status=2).stderr
