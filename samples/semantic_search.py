"""Searches a few sentences by meaning, with MiniLM.

pip install huggingface_hub "tokenizers>=1,<2"
python semantic_search.py "What can I cook tonight?" --device cuda,cpu
"""

import argparse

import numpy as np
import opdock as od
from huggingface_hub import hf_hub_download
from tokenizers import CompiledTokenizer, Padding, Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "The night train to Vienna leaves from platform four.",
    "Fry the onions gently, then add the rice and the stock.",
    "Our goalkeeper saved two penalties in the final.",
    "The central bank left interest rates where they were.",
    "A kitten has fallen asleep on my keyboard.",
    "Expect heavy showers and a cold wind by the evening.",
]


def embed(model: od.Model, tokenizer: CompiledTokenizer, texts: list[str]) -> od.Tensor:
    """A unit vector for each text: the direction of the mean of its tokens' states."""
    encodings = tokenizer.encode_batch(texts, padding=Padding())
    ids = np.array([each.ids for each in encodings])
    mask = np.array([each.attention_mask for each in encodings])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    states = model.run(inputs)["last_hidden_state"]
    total = od.sum(states * mask[..., None], axes=1)
    vectors: od.Tensor = total / od.sqrt(od.sum(total * total, axes=1, keep_axes=True))
    return vectors


def main() -> None:
    parser = argparse.ArgumentParser(description="Searches a few sentences by meaning.")
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--device", help="such as cpu, cuda:1 or cuda,cpu")
    options = parser.parse_args()
    try:
        device = od.Device(options.device)
    except (LookupError, ValueError) as error:
        parser.error(str(error))

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    model = od.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"), device)
    vectors = embed(model, tokenizer, [options.query, *options.sentences])
    scores, order = od.sort(vectors[1:] @ vectors[0], descending=True)
    print(f"on {device}:")
    for score, position in zip(scores.tolist(), order.tolist(), strict=True):
        print(f"{score:6.3f}  {options.sentences[position]}")


if __name__ == "__main__":
    main()
