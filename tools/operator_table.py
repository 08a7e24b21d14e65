"""Prints docs/operators.md from the tables. The argument is the path of the tenon command."""

import json
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent
DOMAINS = {
    "Onnx": "",
    "Ml": "ai.onnx.ml",
    "Preview": "ai.onnx.preview",
    "Training": "ai.onnx.preview.training",
    "Microsoft": "com.microsoft",
}
FAMILIES = {
    "floats": "float32 float64",
    "halves": "float16 bfloat16",
    "integers": "int8 int16 int32 int64 uint8 uint16 uint32 uint64",
    "float8": "float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz",
    "packed": "int4 uint4 int2 uint2 float4e2m1 float6e2m3 float6e3m2",
    "complex": "complex64 complex128",
}
INTRODUCTION = """# Operators

`tools/dev operators` writes this page from the tables in the source. Every operator of ONNX 1.24
runs, up to opset 29, except ImageDecoder and Gradient. A model of a newer opset is
[refused](limits.md#opsets) unless the caller allows it.

An operator that is *made of* others is replaced by them while loading, so any provider's kernels
serve it. If its formula depends on a rank that only the run knows, it becomes a node `tenon.ByRank`
with one branch for each rank that fits. Control flow, containers and views belong to the
*executor*.

The types are those of the data that `cpu` has kernels for. A node that no provider takes is
computed in a wider type: float32 for the floats of 16 bits or fewer, and a byte for the integers of
4 and 2 bits. With the optimizer, values stay wide from one such node to the next.

| Short for | Types |
|---|---|"""
LIMITS = """
## Limits

- Where ONNX 1.24 corrects a definition, Tenon follows that: in Attention with a padded cache or
  with rows that see no key, in Resize with `align_corners` or a crop, and in MaxUnpool with an
  `output_shape`.
- ONNX leaves the Cast of a float that is out of range undefined. An integer of 2 or 4 bits wraps
  around, or from opset 28 on becomes 0, as in ONNX's own cases of those opsets.
- MaxPool ignores a NaN, unless its window holds nothing else.
- Resize rounds an interpolated integer half to even, as ONNX's reference does. ONNX Runtime
  truncates it.
- Complex numbers are only moved, not computed with.
- A seed fixes the series of a session's random draws, so each run gives other numbers. They are not
  those of NumPy or of ONNX Runtime.
- Regular expressions have RE2's syntax, without `\\C`, and are matched without backtracking.
- MatMulNBits with `accuracy_level` 4 and `dot_products` rounds each block of its input to int8, if
  its weights have 4 or 8 bits and no `g_idx`. Otherwise it computes in float32.
- Where the CPU kernel of ONNX Runtime contradicts its own schema, Tenon follows the schema: in
  MatMulNBits with `g_idx` and either 2 bits or packed zero points, in MatMulBnb4 without `transB`,
  and in MatMulIntegerToFloat with a bias and a scale for each row.
- DynamicQuantizeLSTM computes in float32, on dequantized weights.
- MoE and QMoE compute in float32, whatever their `accuracy_level`. They take the activations relu,
  gelu, silu, identity and interleaved swiglu. They refuse `use_sparse_mixer` and a third
  projection, and QMoE refuses float8 weights and weights in a GPU's layout.
- The `router_weights` of QMoE may be negative, and are always normalized if the node asks for
  that. ONNX Runtime skips an expert whose weight is negative."""
ACCURACY = """
## Accuracy

On `cpu`, arithmetic, Sqrt, Reciprocal, Mod and the casts are correctly rounded. The table gives the
largest error of the other elementwise functions, in units of the last place (ULP). It holds for
float32 and float64, for every argument and on every instruction set. NaN, the infinities and the
sign of zero are treated as in C.

| Functions | Largest error |
|---|---|
| Pow | 1.5 ULP |
| Exp | 2 ULP |
| Log, Log1p, Expm1, Sin, Cos, the inverse and the hyperbolic functions | 4 ULP |
| Softplus, Elu, Selu, Celu | 4 ULP |
| Tan, Mish | 6 ULP |
| Erf, Gelu, Sigmoid, Swish | `1e-6 * abs(y) + 2e-7 * min(abs(x), 3)` |"""
ABSENT = """
## What is absent from com.microsoft

An operator of com.microsoft means what the CPU kernel of ONNX Runtime 1.32 computes, and so do the
retired operators of ONNX, such as ImageScaler. What only its GPU kernels implement is refused:
`do_rotary` and masks of four axes in Attention and QAttention, the norm weights of
GroupQueryAttention, `state_window`, the prepacked weights of MatMulNBits, and the like.

ONNX Runtime's CPU provider also has the domain com.microsoft.nchwc, which its optimizer writes for
one processor, and these operators, which Tenon lacks:
"""

Key = tuple[str, str]


def entries(*patterns: str) -> list[list[str]]:
    """The macro's name and then the columns, for each line of some tables."""
    text = "".join(path.read_text() for each in patterns for path in sorted(ROOT.glob(each)))
    lines = re.findall(r"^[A-Z]+\(.*", text, re.MULTILINE)
    return [[quoted or bare for quoted, bare in re.findall(r'"(.*?)"|(\w+)', x)] for x in lines]


def absent() -> list[str]:
    """The operators that ONNX Runtime has a CPU kernel for, and Tenon only knows by name."""
    text = (ROOT / "op_reduction/names.def").read_text()
    entry = text.partition("with a kernel of its CPU provider")[2].partition("}")[0]
    _domain, *lines = re.findall(r'"(.*?)"', entry)
    return "".join(lines).split()


def shorten(types: list[str]) -> str:
    whole = {
        name: each.split() for name, each in FAMILIES.items() if set(each.split()) <= set(types)
    }
    return ", ".join([*whole, *(x for x in types if not any(x in each for each in whole.values()))])


def main() -> None:
    listing = subprocess.check_output([sys.argv[1], "providers", "-p", "cpu", "--json"])
    kernels = json.loads(listing)["providers"][0]["kernels"]
    types = {(kernel["domain"], kernel["op"]): shorten(kernel["types"]) for kernel in kernels}
    others: defaultdict[Key, dict[str, None]] = defaultdict(dict)
    for provider in "dnnl", "opencl", "blas":
        for _, domain, op, *_ in entries(f"providers/{provider}/kernels.def"):
            others[domain, op][provider] = None

    firsts: defaultdict[Key, list[int]] = defaultdict(list)
    ways: dict[Key, str] = {}
    records = entries("core/schema/operators.def", "contrib_ops/operators.def")
    # An operator's old forms are composites, so any other record of it describes it better.
    records.sort(key=lambda record: record[0] != "COMPOSITE")
    for macro, domain, op, first, _, _, _, parts, *_ in records:
        firsts[domain, op].append(int(first))
        if macro == "COMPOSITE":
            names = [name.rpartition(".")[2] for name in parts.split()]
            ways[domain, op] = "made of " + (", ".join(names) if len(names) <= 6 else "others")
        else:
            ways[domain, op] = types.get((DOMAINS.get(domain, domain), op), "executor")

    print(INTRODUCTION)
    for name, members in FAMILIES.items():
        print(f"| {name} | {members.replace(' ', ', ')} |")
    print(LIMITS)
    print(ACCURACY)
    for domain, name in DOMAINS.items():
        print(f"\n## {name or 'ai.onnx'}\n")
        print("| Operator | From opset | On `cpu` | Also on |\n|---|---:|---|---|")
        for key in sorted(key for key in ways if key[0] == domain):
            print(f"| {key[1]} | {min(firsts[key])} | {ways[key]} | {', '.join(others[key])} |")
    print(ABSENT)
    print(textwrap.fill(", ".join(absent()) + ".", 100))


if __name__ == "__main__":
    main()
