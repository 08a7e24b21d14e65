"""Generating text with the two examples, on a small decoder with Optimum's names."""

import json
import runpy

import numpy as np
import onnx
import pytest

from harness import BUILD, ROOT, command, noise, parse, run, session

WORDS = ["Once", "Ġupon", "Ġa", "Ġ", "a", '"', "Ċ", "Ġtime", "Ġand", "Ġthen"]
CACHE = "float[batch, 2, past, 4]"
GRAPH = f"""(int64[batch, new] input_ids, int64[batch, all] attention_mask,
        int64[batch, new] position_ids, {CACHE} k, {CACHE} v)
    => (float[batch, new, 10] logits, {CACHE} k2, {CACHE} v2) {{
    w = Gather(table, input_ids) p = Gather(places, position_ids) x = Add(w, p)
    r = Reshape(x, heads) q = Transpose <perm = [0, 2, 1, 3]> (r)
    k2 = Concat <axis = 2> (k, q) v2 = Concat <axis = 2> (v, q)
    t = Transpose <perm = [0, 1, 3, 2]> (k2) s = MatMul(q, t)
    c = Cast <to = 1> (attention_mask) m = Add(s, c) a = Softmax(m) o = MatMul(a, v2)
    b = Transpose <perm = [0, 2, 1, 3]> (o) f = Reshape(b, flat) logits = MatMul(f, head) }}"""
NAMES = {"k": "past_key_values.0.key", "v": "past_key_values.0.value"}
NAMES |= {"k2": "present.0.key", "v2": "present.0.value"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoder")
    constants = {"table": noise(10, 8), "places": noise(200, 8), "head": noise(8, 10)}
    model = parse(GRAPH, constants | {"heads": [0, 0, 2, 4], "flat": [0, 0, 8]})
    for port in [*model.graph.input, *model.graph.output]:
        port.name = NAMES.get(port.name, port.name)
    for names in (names for node in model.graph.node for names in (node.input, node.output)):
        names[:] = [NAMES.get(name, name) for name in names]
    onnx.save(model, folder / "model.onnx")
    vocabulary = json.dumps({word: i for i, word in enumerate(WORDS)}, ensure_ascii=False)
    (folder / "vocab.json").write_text(vocabulary, encoding="utf-8")
    return folder


def without_a_cache(folder, tokens, count):
    """The model has one layer, so its last position depends only on the tokens."""
    runner = session(onnx.load(folder / "model.onnx"))
    empty = {NAMES[name]: np.zeros((1, 2, 0, 4), np.float32) for name in "kv"}
    for _ in range(count):
        ids = np.array([tokens])
        feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1}
        feeds["position_ids"] = np.arange(ids.size)[None]
        tokens = [*tokens, int(runner.run(["logits"], feeds | empty)[0][0, -1].argmax())]
    return tokens[-count:]


def test_python(folder):
    generate = runpy.run_path(str(ROOT / "examples/generate/generate.py"))["generate"]
    tokens = list(generate(str(folder / "model.onnx"), [0, 1, 2], 40))
    assert tokens == without_a_cache(folder, [0, 1, 2], 40)
    assert len(set(tokens)) > 3


def test_cpp(folder):
    text = "".join(WORDS[i] for i in [0, 1, 2, *without_a_cache(folder, [0, 1, 2], 50)])
    expected = text.replace("Ġ", " ").replace("Ċ", "\n") + "\n"
    assert run(BUILD / "bin/generate", folder, "Once upon a").stdout == expected
    assert "plain English" in run(BUILD / "bin/generate", folder, "Twice", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "past", "new"),
    [
        ([], 127, 1),
        (["--shape", "input_ids=1x8"], 120, 8),
        (["--shape", "attention_mask=1x30"], 29, 1),
        (["--shape", "past_key_values.0.key=1x2x0x4", "--shape", "input_ids=1x5"], 0, 5),
    ],
)
def test_bench_makes_up_a_decoders_inputs(folder, flags, past, new):
    report = command("bench", folder / "model.onnx", "--runs", 1, *flags).stdout
    assert f"attention_mask: int64 [1, {past + new}]" in report
    assert f"position_ids: int64 [1, {new}]" in report
    assert f"past_key_values.0.value: float32 [1, 2, {past}, 4]" in report
