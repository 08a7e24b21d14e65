"""Causal attention in which each token sees only its neighbours and the first block of tokens.

Needs the packages tenon and onnx. The pattern is an input, so each run may have another.
"""

import numpy as np
import onnx

import tenon
from tenon import sparse

BLOCK, HEADS, TOKENS, WIDTH = 16, 4, 1000, 64

MODEL = f"""
<ir_version: 10, opset_import: ["" : 21, "tenon" : 1]>
attention (float[h, t, d] q, float[h, t, d] k, float[h, t, d] v,
           int64[n] indices, int64[m] offsets) => (float[h, t, d] y)
<float scale = {{{WIDTH**-0.5}}}>
{{
    tokens = Shape <start = 1, end = 2> (q)
    shape = Concat <axis = 0> (tokens, tokens)
    scaled = Mul(q, scale)
    scores = tenon.SampledMatMul <block = {BLOCK}, transB = 1> (scaled, k, indices, offsets)
    weights = tenon.SparseSoftmax <block = {BLOCK}, causal = 1> (scores, indices, offsets, shape)
    y = tenon.SparseMatMul <block = {BLOCK}> (weights, indices, offsets, shape, v)
}}
"""


def main() -> None:
    query, key = np.indices((TOKENS, TOKENS)) // BLOCK
    sees = (key == 0) | ((key <= query) & (query - key < 4))
    pattern = sparse.from_dense(sees).to_csr(BLOCK)

    q, k, v = np.random.default_rng(0).standard_normal((3, HEADS, TOKENS, WIDTH), np.float32)
    session = tenon.InferenceSession(onnx.parser.parse_model(MODEL).SerializeToString())
    feeds = {"q": q, "k": k, "v": v, "indices": pattern.indices, "offsets": pattern.offsets}
    (y,) = session.run(None, feeds)

    weights = np.exp(q @ k.swapaxes(1, 2) * WIDTH**-0.5) * np.tril(sees)
    expected = weights / weights.sum(-1, keepdims=True) @ v
    print(f"{sees.mean():.0%} of the scores were computed")
    print(f"largest difference from dense attention: {np.abs(y - expected).max():.1e}")


if __name__ == "__main__":
    main()
