"""Continues a text with a language model that Optimum or onnxruntime-genai has exported.

Usage: python generate.py FOLDER "Once upon a time"

The folder has model.onnx and tokenizer.json. Reading the second needs the package `tokenizers`.
"""

import sys
from collections.abc import Iterator

import numpy as np

import tenon


def generate(model: str, prompt: list[int], count: int) -> Iterator[int]:
    session = tenon.InferenceSession(model)
    names = [port.name for port in session.get_inputs()]
    caches = [name for name in names if name.startswith("past_key_values")]
    state = session.create_state({x.replace("past_key_values", "present"): x for x in caches})
    tokens, seen = prompt, 0
    for _ in range(count):
        feeds = {"input_ids": np.array([tokens])}
        feeds["attention_mask"] = np.ones((1, seen + len(tokens)), np.int64)
        if "position_ids" in names:
            feeds["position_ids"] = seen + np.arange(len(tokens))[None]
        (logits,) = state.run(["logits"], feeds)
        tokens, seen = [int(logits[0, -1].argmax())], seen + len(tokens)
        yield tokens[0]


if __name__ == "__main__":
    from tokenizers import Tokenizer

    folder, text = sys.argv[1:]
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    ids = tokenizer.encode(text).ids
    print(tokenizer.decode([*ids, *generate(f"{folder}/model.onnx", ids, count=50)]))
