"""The files that the commands read and write: .npz, strings, links, and writes that fail."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import BUILD, build, command, noise

X, Z = noise(2, 3), noise(3)
RUN = "run", "m.onnx", "-i", "x=x.npy", "-i", "a/z:0=z.npy"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = build("y = Sub(x, z)", {"x": X, "z": Z})
    model.graph.input[1].name = model.graph.node[0].input[1] = "a/z:0"
    onnx.save(model, "m.onnx")
    np.save("x.npy", X)
    np.save("z.npy", Z)


def names(folder):
    return sorted(os.listdir(folder))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("unnamed", "named", "inputs"),
    [
        ([], {"a/z:0": Z.astype(">f4"), "x": np.asfortranarray(X)}, ["lr=1.npz"]),
        ([X, Z], {}, ["lr=1.npz"]),
        ([], {"x": X}, ["lr=1.npz", "a/z:0=z.npy"]),
        ([], {"other": Z, "x": X}, ["x=lr=1.npz", "a/z:0=z.npy"]),
        ([Z], {}, ["x=x.npy", "a/z:0=lr=1.npz"]),
    ],
)
def test_inputs_from_an_archive(save, unnamed, named, inputs):
    save("lr=1.npz", *unnamed, **named)
    command("run", "m.onnx", *(f"--input={text}" for text in inputs), "-o", "out")
    np.testing.assert_array_equal(np.load("out/output_0.npy"), X - Z, strict=True)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-30], "in.npz: the .npz file is truncated"),
        (lambda data: data.replace(X.tobytes(), (-X).tobytes()), "in.npz: x.npy: the .npz file is"),
        (lambda data: b"", "in.npz: this is not an .npz file"),
        (lambda data: data.replace(b"x.npy", b"w.npy"), 'in.npz: the model has no input "w"'),
    ],
)
def test_a_bad_archive(damage, message):
    np.savez("in.npz", x=X)
    Path("in.npz").write_bytes(damage(Path("in.npz").read_bytes()))
    assert message in command("run", "m.onnx", "-i", "in.npz", status=1).stderr


WORDS = np.array([["größe", "", "a\0b"], ["模型", "🙂", "x" * 40]])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (WORDS, WORDS),
        (np.asfortranarray(WORDS.astype(">U50")), WORDS),
        (np.strings.encode(WORDS, "utf-8"), WORDS),
        (np.array([b"\xff", b"ab"]), np.array([b"\xff", b"ab"])),
        (np.array(""), np.array("")),
        (np.array([], str), np.array([], str)),
    ],
)
def test_strings(given, expected):
    onnx.save(build("y = Identity(x)", {"x": given.astype(object)}), "text.onnx")
    np.save("text.npy", given)
    command("run", "text.onnx", "-i", "x=text.npy", "-o", "out", errors="replace")
    np.testing.assert_array_equal(np.load("out/output_0.npy"), expected, strict=True)


def test_only_the_further_outputs_that_tenon_wrote_are_removed():
    onnx.save(build("y = Neg(x) n = Size(x)", {"x": X}, outputs="ynynynyn"), "many.onnx")
    command("run", "many.onnx", "-i", "x=x.npy", "-o", "out")
    Path("out/output_2.npy").rename("out/output_02.npy")
    Path("out/output_2.npy").symlink_to("output_02.npy")
    np.save("out/output_3.npy", np.load("out/output_3.npy"))
    np.save("out/output_4.npy", np.load("out/output_4.npy"))
    Path("out/output_5.npy").write_text("notes")
    Path("out/output_8.npy").mkdir()
    before = names("out")
    command(*RUN[:4], "-o", "out", status=1)
    assert names("out") == before
    command(*RUN, "-o", "out")
    assert names("out") == [f"output_{n}.npy" for n in ("0", "02", "2", "3", "4", "5", "8")]


@pytest.mark.parametrize("exists", [False, True])
def test_a_link_stays_and_its_target_is_written(exists):
    for folder in "out", "store":
        Path(folder).mkdir()
    Path("out/output_0.npy").symlink_to("../store/link")
    Path("store/link").symlink_to("y.npy")
    if exists:
        Path("store/y.npy").touch(0o600)
    command(*RUN, "-o", "out")
    assert Path("out/output_0.npy").is_symlink()
    assert names("store") == ["link", "y.npy"]
    np.testing.assert_array_equal(np.load("store/y.npy"), X - Z)
    assert not exists or Path("store/y.npy").stat().st_mode & 0o777 == 0o600


def test_a_link_to_itself():
    Path("output_0.npy").symlink_to("output_0.npy")
    assert "symbolic links" in command(*RUN, "-o", ".", status=1).stderr


def test_a_pipe_is_written_in_place():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        command("reduce", "config", "m.onnx", "-o", "pipe")
        assert "Sub" in reader.read()
    assert Path("pipe").is_fifo()


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def fill_the_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limit_files(3)


@pytest.mark.parametrize(
    "call", [RUN, (*RUN, "--json"), ("inspect", "m.onnx"), ("providers",), ("--version",)]
)
def test_a_failed_write_to_standard_output_is_a_failure(call):
    with open("report", "w") as report:
        words = BUILD / "bin/tenon", *call
        result = subprocess.run(
            words, stdout=report, stderr=subprocess.PIPE, preexec_fn=fill_the_disk
        )
    assert result.returncode == 1
    assert b"cannot write to standard output" in result.stderr


def test_the_limit_on_a_files_size_leaves_no_part():
    command(*RUN, "-o", "out", status=-signal.SIGXFSZ, preexec_fn=lambda: limit_files(3))
    assert names("out") == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_leaves_all_outputs_or_none(number):
    count = 2000
    onnx.save(build("y = Neg(x)", {"x": X}, outputs="y" * count), "many.onnx")
    Path("out").mkdir()
    words = BUILD / "bin/tenon", "run", "many.onnx", "-i", "x=x.npy", "-o", "out"
    # Nobody reads the pipe, so the command cannot end before the signal.
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        while not names("out"):
            assert process.poll() is None
        process.send_signal(number)
        assert process.wait() == -number
    assert names("out") in ([], sorted(f"output_{i}.npy" for i in range(count)))
