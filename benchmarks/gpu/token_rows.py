"""A token of a language model: in int4 by opdock's decoder, and in bf16 by eager transformers."""

import inspect
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from bench import CHECKED_RUN, Bench, Side, agree, optional_module
from device_library import log_lines, replay_note
from llama import SHRUNK, SMOLLM2, Llama
from networks import EPSILON, Array
from rows import Job, Row, Target, judge

TARGET = Target("at most", 0.25, "transformers on PyTorch, bf16, eager")


def parameters_of(llama: Llama) -> dict[str, Array]:
    """By the names that transformers gives them."""
    table = llama.table.values
    found = {"model.embed_tokens": table, "lm_head": table, "model.norm": llama.last_gains}
    for index, layer in enumerate(llama.layers):
        query, key, value = llama.split_qkv(layer.qkv.values)
        own = {
            "input_layernorm": layer.attention_gains,
            "self_attn.q_proj": query,
            "self_attn.k_proj": key,
            "self_attn.v_proj": value,
            "self_attn.o_proj": layer.out.values,
            "post_attention_layernorm": layer.mlp_gains,
            "mlp.gate_proj": layer.gate.values,
            "mlp.up_proj": layer.up.values,
            "mlp.down_proj": layer.down.values,
        }
        found |= {f"model.layers.{index}.{name}": array for name, array in own.items()}
    return {f"{name}.weight": array for name, array in found.items()}


def transformers_side(bench: Bench, llama: Llama, steps: list[Array]) -> Side | str:
    """Takes the first step at once, and another in each run; or says why it cannot."""
    torch = bench.torch
    transformers = torch if isinstance(torch, str) else optional_module("transformers")
    if isinstance(transformers, str):
        return transformers
    sizes = llama.sizes
    config = transformers.LlamaConfig(
        vocab_size=sizes.vocabulary,
        hidden_size=sizes.width,
        intermediate_size=sizes.inner,
        num_hidden_layers=sizes.layers,
        num_attention_heads=sizes.heads,
        num_key_value_heads=sizes.groups,
        rms_norm_eps=EPSILON,
        tie_word_embeddings=True,
    )
    with torch.device(bench.peer_device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    model.load_state_dict({name: torch.from_numpy(x) for name, x in parameters_of(llama).items()})
    # Later releases of transformers 5 have renamed the argument.
    is_renamed = "cache" in inspect.signature(model.forward).parameters
    cache = {"cache" if is_renamed else "past_key_values": transformers.DynamicCache(config=config)}
    remaining = iter([bench.to_torch(ids) for ids in steps])

    def step() -> Any:
        with torch.inference_mode():
            return model(next(remaining), use_cache=True, **cache).logits[:, -1]

    step()
    return bench.torch_side(step)


def measure(bench: Bench, name: str) -> list[Row]:
    writer = optional_module("onnx_llama")
    if isinstance(writer, str):
        return [Row(name, "skipped", writer)]
    sizes, prompt = (SHRUNK, 5) if bench.small else (SMOLLM2, 128)
    llama = Llama(sizes)
    # Both sides get the same text, whatever they would choose.
    text = np.random.default_rng(0).integers(0, sizes.vocabulary, (1, sizes.positions))
    steps = np.split(text, range(prompt, sizes.positions), 1)
    wanted = llama.logits(text[0, : prompt + CHECKED_RUN])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.onnx"
        writer.write_onnx(llama, file)
        step = bench.library.decoder(file, steps)
        step()
        log_lines.clear()
        sides = {"opdock": bench.our_side(step, wanted.shape)}
        peer = transformers_side(bench, llama, steps)
        if isinstance(peer, Side):
            sides["transformers"] = peer
        errors = agree(sides, wanted, "a language model")
        times = {side: 1e3 * own for side, own in bench.seconds(sides, 1).items()}
    theirs = peer if isinstance(peer, str) else times["transformers"]
    return [
        replace(judge(name, TARGET, "ms", times["opdock"], theirs), errors=errors).noting(
            replay_note()
        )
    ]


def token_jobs(bench: Bench) -> Iterator[Job]:
    yield (
        f"a token of SmolLM2-135M{', shrunk' if bench.small else ''}, int4",
        partial(measure, bench),
    )
