"""Times one token of SmolLM2-135M with a kept cache, beside llama.cpp built for this processor.

llama.cpp gets a file with the model's shapes and random weights, which take as long as real ones.
"""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from turns import ratio

import tenon

LAYERS, WIDTH, HIDDEN, HEADS, KEY_HEADS, VOCABULARY = 30, 576, 1536, 9, 3, 49152
STEPS = 16  # The tokens of one round.

Step = Callable[[int], object]  # Computes the token at a position.


def write_bfloat16(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(8192)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("none")
    keys = WIDTH // HEADS * KEY_HEADS
    layer = {"attn_norm": (WIDTH,), "attn_q": (WIDTH, WIDTH), "attn_k": (keys, WIDTH)}
    layer |= {"attn_v": (keys, WIDTH), "attn_output": (WIDTH, WIDTH), "ffn_norm": (WIDTH,)}
    layer |= {"ffn_gate": (HIDDEN, WIDTH), "ffn_up": (HIDDEN, WIDTH), "ffn_down": (WIDTH, HIDDEN)}
    shapes = {"token_embd": (VOCABULARY, WIDTH), "output_norm": (WIDTH,)}
    shapes |= {f"blk.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        kind = gguf.GGMLQuantizationType.BF16 if len(shape) == 2 else gguf.GGMLQuantizationType.F32
        weights = gguf.quants.quantize(random.standard_normal(shape, np.float32) / 30, kind)
        writer.add_tensor(f"{name}.weight", weights, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_q4_0(source: Path, path: Path) -> None:
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
    if llama_cpp.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(options)) != 0:
        raise SystemExit(f"llama.cpp cannot quantize {source}")


def llama_decoder(path: Path, past: int, threads: int) -> Step:
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    options = llama_cpp.llama_context_default_params()
    options.n_ctx = options.n_batch = past + STEPS
    options.n_threads = options.n_threads_batch = threads
    context = llama_cpp.llama_init_from_model(model, options)

    def decode(count: int) -> None:
        tokens = (llama_cpp.llama_token * count)(*range(1000, 1000 + count))
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, count)) != 0:
            raise SystemExit("llama.cpp cannot decode")

    def step(position: int) -> None:
        if position == past:
            llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(context), 0, past, -1)
        decode(1)

    decode(past)
    return step


def tenon_decoder(path: Path, past: int, threads: int) -> Step:
    session = tenon.InferenceSession(path, tenon.SessionOptions(intra_op_num_threads=threads))
    names = [port.name for port in session.get_inputs()]
    caches = [name for name in names if name.startswith("past_key_values")]
    state = session.create_state({x.replace("past_key_values", "present"): x for x in caches})
    cache = np.random.default_rng(0).standard_normal((1, KEY_HEADS, past, 64), np.float32)

    def step(position: int) -> None:
        feeds = {"input_ids": np.array([[1000]]), "attention_mask": np.ones((1, position + 1), int)}
        if "position_ids" in names:
            feeds["position_ids"] = np.array([[position]])
        state.run(["logits"], feeds | (dict.fromkeys(caches, cache) if position == past else {}))

    return step


def time_round(step: Step, past: int) -> float:
    """Goes back to `past` tokens, and returns the median time of the next ones."""
    time.sleep(0.2)  # The other runtime's threads are still spinning.
    times = []
    for position in range(past, past + STEPS):
        start = time.perf_counter()
        step(position)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-llama", description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--folder", type=Path, required=True, help="where the models are kept")
    options = parser.parse_args()
    silence = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(silence, None)
    llama_cpp.llama_backend_init()
    bfloat16, q4_0 = (options.folder / f"smollm-{kind}.gguf" for kind in ("bf16", "q4_0"))
    write_bfloat16(bfloat16)
    write_q4_0(bfloat16, q4_0)

    print(f"llama-cpp-python {llama_cpp.__version__}, {options.threads} threads")
    print("Model, tokens in the cache; milliseconds on Tenon and on llama.cpp; that over Tenon's")
    for name, file in ("smollm-decode", bfloat16), ("smollm-q4", q4_0):
        for past in 255, 2047:
            ours = tenon_decoder(options.folder / name / "model.onnx", past, options.threads)
            theirs = llama_decoder(file, past, options.threads)
            rounds = [(time_round(ours, past), time_round(theirs, past)) for _ in range(7)]
            times = list(zip(*rounds, strict=True))
            figures = " | ".join(f"{1e3 * statistics.median(each):6.2f}" for each in times)
            print(f"{name:13} | {past:4} | {figures} | {ratio(times[1], times[0]):.2f}", flush=True)


if __name__ == "__main__":
    main()
