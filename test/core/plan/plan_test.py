"""Saved plans: what they hold, where they open, and what happens when they do not fit."""

import ctypes
import json
import pickle
import resource
import shutil
import signal
import struct
import sys

import numpy as np
import onnx
import pytest

import tenon
from harness import (
    DEVICE,
    ISAS,
    PROVIDERS,
    assert_close,
    build,
    command,
    noise,
    parse,
    run,
)
from tenon import errors

FEEDS = {"x": noise(3, 256)}
WEIGHTS = {"w": noise(256, 512), "v": noise(512, 256), "b": noise(256)}
NODES = "m = MatMul(x, w) r = Relu(m) n = MatMul(r, v) y = Add(n, b)"


@pytest.fixture
def source(tmp_path):
    model = build(NODES, FEEDS, WEIGHTS, free=True)
    onnx.helper.set_model_props(model, {"author": "größe"})
    onnx.save(model, tmp_path / "my model.onnx")
    return tmp_path / "my model.onnx"


@pytest.fixture
def plan(source):
    command("compile", source, "-o", source.with_suffix(".tenon"))
    return source.with_suffix(".tenon")


def result(model, *arguments, **options):
    session = tenon.InferenceSession(model, tenon.SessionOptions(**options), *arguments)
    return session.run(None, FEEDS)[0]


def with_text_replaced(plan, old, new):
    """Changes a plan and makes its checksum right again."""
    contents = plan.read_bytes()
    assert old in contents
    body = contents[16:].replace(old, new, 1)
    plan.write_bytes(contents[:8] + struct.pack("<Q", xxh64(body)) + body)


def xxh64(data):
    function = ctypes.CDLL(f"{sys.prefix}/lib/libxxhash.so").XXH64
    function.restype = ctypes.c_uint64
    return function(data, ctypes.c_size_t(len(data)), ctypes.c_uint64(0))


def test_it_holds_each_weight_once_and_opens_wherever_a_model_does(source, plan):
    expected = result(source)
    assert plan.stat().st_size < 1.01 * source.stat().st_size
    source.unlink()
    for lends in False, True:
        for model in plan, plan.read_bytes():
            np.testing.assert_array_equal(result(model, lend_model=lends), expected)
    session = pickle.loads(pickle.dumps(tenon.InferenceSession(plan)))
    assert session.get_modelmeta().custom_metadata_map == {"author": "größe"}
    assert session.get_inputs() == [tenon.NodeArg("x", "tensor(float)", [None, None])]
    assert session.run(None, {"x": noise(70, 256)})[0].shape == (70, 256)
    steps = json.loads(command("inspect", plan, "--json").stdout)["nodes"]
    assert [step["op"] for step in steps] == 2 * ["tenon.lowered.MatMul"]


def test_compiling_twice_gives_the_same_file(source, plan):
    first = plan.read_bytes()
    command("compile", source, "-o", plan, "--threads", 1)
    assert plan.read_bytes() == first
    assert plan.stat().st_mode == source.stat().st_mode


def test_it_keeps_control_flow_strings_defaults_and_containers(tmp_path):
    model = parse(
        """(int64 n, float[2] x, float[2] shift) => (float[2] y, string[2] t, seq(float[]) s)
        <float[2] shift = {1, 2}, string[2] words = {"a", "größe"}> {
        y = Loop(n, , x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] z) {
            d = Identity(c) z = Add(v, shift) }>
        u = Cast <to = 8> (y) t = StringConcat(words, u)
        e = SequenceEmpty() s = SequenceInsert(e, y) }""",
        opset=20,
    )
    tenon.compile(model.SerializeToString(), tmp_path / "plan")
    y, t, s = tenon.InferenceSession(tmp_path / "plan").run(None, {"n": 3, "x": [0, 0]})
    assert (y.tolist(), t.tolist(), s[0].tolist()) == ([3, 6], ["a3", "größe6"], [3, 6])


@pytest.mark.parametrize("provider", [*PROVIDERS, DEVICE])
def test_it_keeps_its_providers_and_shapes(source, provider, tmp_path):
    options = tenon.SessionOptions(shapes={"x": [3, 256]})
    tenon.compile(source, tmp_path / "plan", options, [provider])
    expected = result(source, [provider], shapes={"x": [3, 256]})
    source.unlink()
    if provider == DEVICE:
        with pytest.raises(errors.NotImplemented, match='no provider "device"'):
            result(tmp_path / "plan")
    session = tenon.InferenceSession(tmp_path / "plan", None, [DEVICE] * (provider == DEVICE))
    assert session.get_inputs()[0].shape == [3, 256]
    assert_close(session.run(None, FEEDS)[0], expected)


@pytest.mark.parametrize("isa", ISAS)
def test_it_runs_with_the_instruction_set_that_it_was_made_for(source, isa, tmp_path):
    tenon.compile(source, tmp_path / "plan", providers=[("cpu", {"isa": isa})])
    np.testing.assert_array_equal(
        result(tmp_path / "plan"), result(source, [("cpu", {"isa": isa})])
    )


def test_one_for_another_processor_is_refused_with_its_command(source):
    command("compile", source.name, "-p", "cpu:isa=neon", "-o", "arm.tenon", cwd=source.parent)
    error = command("run", source.with_name("arm.tenon"), status=1).stderr
    assert 'the isa "neon" is not available' in error
    assert error.endswith("tenon compile 'my model.onnx' -p cpu:isa=neon -o arm.tenon\n")
    with pytest.warns(UserWarning, match="compiled in its place"):
        actual = result(source.with_name("arm.tenon"), [("cpu", {"isa": "baseline"})])
    assert_close(actual, result(source))


@pytest.mark.parametrize(
    ("providers", "options", "cause"),
    [
        ([DEVICE], {}, "made for the providers cpu, not for device"),
        ([("cpu", {"sparse": "off"})], {}, "not made with cpu:sparse=off"),
        (None, {"shapes": {"x": [3, 256]}}, 'other options for "x"'),
        (None, {"graph_optimization_level": 0}, "--no-optimize"),
    ],
)
def test_other_options_compile_the_source_or_are_refused(source, plan, providers, options, cause):
    with pytest.warns(UserWarning, match=f"does not fit: .*{cause}.* was compiled in its place"):
        assert_close(result(plan, providers, **options), result(source))
    source.write_bytes(source.read_bytes().replace("größe".encode(), b"another"))
    with pytest.raises(errors.NotImplemented, match=f"{cause}.*\n.*tenon compile .*my model.onnx"):
        result(plan, providers, **options)


def test_a_source_whose_external_data_has_changed_is_not_compiled(source):
    onnx.save(onnx.load(source), source, save_as_external_data=True, location="weights.bin")
    plan, other = source.with_suffix(".tenon"), {"shapes": {"x": [3, 256]}}
    command("compile", source, "-o", plan)
    with pytest.warns(UserWarning, match="was compiled in its place"):
        assert_close(result(plan, None, **other), result(source))
    data = source.with_name("weights.bin")
    data.write_bytes(data.read_bytes()[:-4] + bytes(4))
    with pytest.raises(errors.NotImplemented, match="its external data has changed"):
        result(plan, None, **other)


def test_one_from_another_build_is_compiled_again_with_its_options(source, tmp_path):
    (tmp_path / "plans").mkdir()
    command("compile", source, "--shape", "x=3x256", "-o", tmp_path / "plans/old.tenon")
    with_text_replaced(tmp_path / "plans/old.tenon", b"0.1.0+", b"0.0.9+")
    moved = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name} moved"))
    source.unlink()
    with pytest.warns(UserWarning, match=r"made by Tenon 0.0.9\+"):
        session = tenon.InferenceSession(moved / "plans/old.tenon")
    assert session.get_inputs()[0].shape == [3, 256]
    with pytest.raises(errors.NotImplemented, match="--shape x=3x256"):
        tenon.InferenceSession(tmp_path / "plans/old.tenon")


def test_weights_in_a_layout_that_the_build_lacks_are_never_read(source, plan):
    with_text_replaced(plan, b" matrix", b" matrox")
    source.unlink()
    with pytest.raises(errors.NotImplemented, match="packed for another processor or build"):
        result(plan)


def test_any_damage_is_an_error(plan):
    contents, random = plan.read_bytes(), np.random.default_rng(0)
    places = [*range(8, 200), *random.integers(200, len(contents), 100), len(contents) - 1]
    for place in places:
        flipped = contents[:place] + bytes([contents[place] ^ 4]) + contents[place + 1 :]
        for damaged in flipped, contents[:place]:
            with pytest.raises(errors.InvalidProtobuf, match="truncated or damaged"):
                tenon.InferenceSession(damaged)


def test_a_memory_limit_keeps_untrusted_plans_out(source, plan):
    with pytest.raises(errors.InvalidArgument, match="trust_plan"):
        result(plan, memory_limit=1 << 30)
    assert_close(result(plan, memory_limit=1 << 30, trust_plan=True), result(source))
    with pytest.raises(errors.Fail, match="limit"):
        result(plan, memory_limit=1 << 19, trust_plan=True)


def test_it_is_written_whole_or_not_at_all(source, plan, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))

    (tmp_path / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = {"preexec_fn": limit_file_size, "restore_signals": False}
    assert "too large" in command("compile", source, "-o", plan, status=1, **options).stderr
    for target in source, tmp_path / "notes.txt", tmp_path, "/dev/null":
        assert "is not replaced" in command("compile", source, "-o", target, status=1).stderr
    assert "cannot write" in command("compile", source, "-o", tmp_path / "a/b", status=1).stderr
    assert "plan already" in command("compile", plan, "-o", tmp_path / "new", status=1).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


SHARING = """import gc, re, sys, numpy as np, tenon
def private():
    return int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
options = tenon.SessionOptions(lend_model=sys.argv[1] == "lent")
sessions, sizes, x = [], [private()], {"i": np.arange(4)}
for path in sys.argv[2:]:
    sessions.append(tenon.InferenceSession(path, options))
    sizes.append(private())
results = [float(session.run(None, x)[0].sum()) for session in sessions]
del sessions[0]
gc.collect()
assert results[1:] == [float(session.run(None, x)[0].sum()) for session in sessions]
print([np.diff(sizes).tolist(), results])"""


@pytest.mark.large
def test_sessions_share_equal_weights_and_a_lent_plan_takes_no_private_memory(tmp_path):
    def growth(how, *names):
        paths = [tmp_path / name for name in names]
        return json.loads(run(sys.executable, "-c", SHARING, how, *paths).stdout)

    weights = {"table": noise(2048, 2048), "w": noise(2048, 2048, seed=1)}
    for name in "a.onnx", "b.onnx":
        model = build("g = Gather(table, i) y = MatMul(g, w)", {"i": np.arange(4)}, weights)
        onnx.save(model, tmp_path / name)
        weights["w"][-1, -1] += 100
    tenon.compile(tmp_path / "a.onnx", tmp_path / "a.tenon")
    (first, same, planned, other), sums = growth("own", "a.onnx", "a.onnx", "a.tenon", "b.onnx")
    assert first > 30 > other > 14
    assert max(same, planned) < 5
    assert sums[0] == sums[1] == sums[2] != sums[3]
    assert max(growth("lent", "a.tenon", "a.tenon")[0]) < 5


def test_replacing_a_lent_plan_leaves_its_sessions_alone(source, plan):
    session = tenon.InferenceSession(plan, tenon.SessionOptions(lend_model=True))
    assert len(pickle.dumps(session)) < 10_000
    onnx.save(build("y = Neg(x)", FEEDS), source.with_name("other.onnx"))
    tenon.compile(source.with_name("other.onnx"), plan)
    assert_close(session.run(None, FEEDS)[0], result(source))
