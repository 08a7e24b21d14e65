"""Builds models that reach or exceed the limits in docs/limits.md, for tests and server.py."""

import onnx
from onnx import helper

HEADER = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'


def parse(text: str) -> bytes:
    return bytes(onnx.parser.parse_model(f"{HEADER} graph {text}").SerializeToString())


def field(number: int, payload: bytes) -> bytes:
    """Encodes a nested protobuf message directly, since protobuf's library limits the nesting."""
    length, size = b"", len(payload)
    while size >= 0x80:
        length, size = length + bytes([size & 0x7F | 0x80]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def nested_branches(depth: int) -> bytes:
    def returning(name: str) -> bytes:
        return bytes(onnx.GraphProto(output=[onnx.ValueInfoProto(name=name)]).SerializeToString())

    def branch(name: str, graph: bytes) -> bytes:
        attribute = onnx.AttributeProto(name=name, type=onnx.AttributeProto.GRAPH)
        return field(5, attribute.SerializeToString() + field(6, graph))

    graph = returning("x")
    for _ in range(depth):
        node = helper.make_node("If", ["c"], ["y"]).SerializeToString()
        node += branch("then_branch", graph) + branch("else_branch", returning("x"))
        graph = field(1, node) + returning("y")
    return parse("(float[2] x, bool c) => () {}") + field(7, graph)


def calls(depth: int, each: int, leaf: str = "b = Neg(a)") -> bytes:
    """Returns a model with `depth` functions, each of which calls the previous `each` times."""
    header = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    text = f"{header} F1(a) => (b) {{ {leaf} }}"
    for level in range(2, depth + 1):
        names = ["a", *(f"t{i}" for i in range(each - 1)), "b"]
        body = " ".join(f"{names[i + 1]} = local.F{level - 1}({names[i]})" for i in range(each))
        text += f"{header} F{level}(a) => (b) {{ {body} }}"
    return parse(f"(float[2] x) => (float[2] y) {{ y = local.F{depth}(x) }} {text}")


def many_nodes(count: int) -> bytes:
    node = helper.make_node("Neg", ["x"], ["y"]).SerializeToString()
    return parse("(float[2] x) => (float[2] y) {}") + field(7, field(1, node) * count)


def many_attributes(count: int) -> bytes:
    attributes = ", ".join(f"__{i} = {i}" for i in range(count))
    return parse(f"(float[2] x) => (float[2] y) {{ y = Neg <{attributes}> (x) }}")


def filled(*shape: int) -> bytes:
    sizes = f"int64[{len(shape)}] s = {{{', '.join(map(str, shape))}}}"
    return parse(f"() => (float[] y) <{sizes}> {{ y = ConstantOfShape(s) }}")


def past_the_limits() -> dict[str, tuple[bytes, str]]:
    """Maps a description to a model past a limit, and to text that its error must contain."""
    numbers = ",".join(["1.0"] * 100_000)
    constant = f"c = Constant <value_floats = [{numbers}]> () b = Neg(a)"
    inlining = "copies of functions are past the limit of 256 MB"
    return {
        "65 nested graphs": (nested_branches(65), "past the limit of 64"),
        "5,000 nested graphs": (nested_branches(5000), "past the limit of 64"),
        "65 nested functions": (calls(65, 1), "past the limit of 64"),
        "2^39 calls": (calls(40, 2), inlining),
        "4,096 copies of 400 kB": (calls(13, 2, constant), inlining),
        "1,000,001 nodes": (many_nodes(1_000_001), "past the limit of 1000000 nodes"),
        "10,000,000 nodes": (many_nodes(10_000_000), "past the limit of 1000000 nodes"),
        "1,025 attributes": (many_attributes(1025), "past the limit of 1024 attributes"),
        "rank 17": (filled(*[1] * 17), "past the limit of 16"),
        "2^64 elements": (filled(2**32, 2**32), "past the limit of 2^48"),
    }
