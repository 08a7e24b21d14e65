"""The JavaScript package, under Node.js and in Chromium."""

import http.server
import os
import queue
import shutil
import subprocess
import threading

import numpy as np
import onnx
import pytest

from harness import DIGITS, ROOT, build, noise, run
from ports.target import EMULATOR, FOLDER

# Draws a 7 and a 0 with the pointer, and sends the page's answers to the server.
PROBE = """<script type="module">
import "./digits.js";
import { env } from "./web/tenon.js";
const canvas = document.querySelector("canvas");
const { left, top } = canvas.getBoundingClientRect();
const oval = Array.from({ length: 21 }, (_, i) =>
  [128 + 55 * Math.sin(i * Math.PI / 10), 128 + 90 * Math.cos(i * Math.PI / 10)]);
const answers = [];
for (const points of [[[70, 40], [185, 40], [150, 130], [105, 220]], oval]) {
  document.querySelector("button").click();
  points.forEach(([x, y], i) => canvas.dispatchEvent(new PointerEvent(
    i === 0 ? "pointerdown" : "pointermove", { buttons: 1, clientX: left + x, clientY: top + y })));
  await new Promise((done) => setTimeout(done));
  answers.push(document.getElementById("answer").textContent);
}
fetch("/", { method: "POST", body: `${answers.join(" ")} ${env.wasm.numThreads > 1}` });
</script>"""


def test_the_module_for_resnet18_is_small(reduced):
    assert (reduced / "web/tenon-wasm.wasm").stat().st_size <= 1_000_000


@pytest.mark.parametrize("threads", [1, 3])
def test_the_package(threads, tmp_path):
    x = {"x": noise(2, 300)}
    model = build("y = MatMul(x, w) n = Neg(x)", x, {"w": np.ones((300, 200), np.float32)}, "yn")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, tmp_path / "product.onnx")
    onnx.save(model, tmp_path / "external.onnx", save_as_external_data=True, location="w.bin")
    for dtype in "float16", "float64", "int8", "int64", "uint64", "bool", "object":
        feeds = {"x": np.array(["a"] if dtype == "object" else [1], dtype)}
        twice = build("y = Concat <axis = 0> (x, x)", feeds, free=True)
        onnx.save(twice, tmp_path / f"{dtype.replace('object', 'string')}.onnx")
    settings = {"PACKAGE": str(FOLDER / "web/tenon.js"), "THREADS": str(threads)}
    run(
        *EMULATOR,
        ROOT / "test/ports/package_test.mjs",
        cwd=tmp_path,
        env=os.environ | settings,
        timeout=120,
    )


def serve(folder, is_isolated, answers):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def end_headers(self):
            if is_isolated:
                self.send_header("Cross-Origin-Opener-Policy", "same-origin")
                self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            super().end_headers()

        def do_POST(self):
            answers.put(self.rfile.read(int(self.headers["Content-Length"])).decode())

    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), lambda *x: Handler(*x, directory=folder)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


@pytest.mark.parametrize("is_isolated", [False, True])
def test_the_example_page_classifies_digits(is_isolated, tmp_path):
    site = shutil.copytree(ROOT / "examples/web", tmp_path / "site")
    shutil.copy(DIGITS, site)
    (site / "web").symlink_to(FOLDER / "web")
    page = (site / "index.html").read_text()
    many = "<script>Object.defineProperty(navigator, 'hardwareConcurrency', { value: 4 })</script>"
    (site / "index.html").write_text(page + many + PROBE)
    answers = queue.Queue()
    server = serve(site, is_isolated, answers)
    offline = (
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    )
    flags = "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile", *offline
    with subprocess.Popen(
        ["chromium", *flags, f"http://127.0.0.1:{server.server_port}/"]
    ) as browser:
        try:
            assert (
                answers.get(timeout=60) == f"This is a 7. This is a 0. {str(is_isolated).lower()}"
            )
        finally:
            browser.terminate()
            server.shutdown()
