"""The page of `tenon inspect --html`, as Chromium shows it."""

import html
import json
import shutil

import onnx
import pytest

from harness import DEVICE, build, command, noise, run, steps

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
PROBE = """<script>
const all = (query) => [...document.querySelectorAll(query)];
const text = (query) => all(query).map((element) => element.textContent);
document.body.textContent = "[[" + JSON.stringify((() => { %s })()) + "]]";
</script>"""


@pytest.fixture
def browse(tmp_path):
    """Returns what a script returns in the model's page."""

    def evaluate(model, script, *flags):
        onnx.save(model, tmp_path / "model.onnx")
        page = tmp_path / "page.html"
        command("inspect", tmp_path / "model.onnx", "--html", page, *flags)
        page.write_text(page.read_text() + PROBE % script)
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        flags = ["--headless", "--no-sandbox", "--window-size=1400,900", *offline]
        dom = run(
            "chromium", *flags, f"--user-data-dir={tmp_path}/profile", "--dump-dom", page
        ).stdout
        return json.loads(html.unescape(dom.partition("<body>[[")[2].rpartition("]]")[0]))

    return evaluate


def test_each_part_is_there(browse):
    feeds = {"x": noise(64, 4096)}
    nodes = """s = Sigmoid(x) g = Mul(x, s) c = Cos(g) m = MatMul(c, w) t = Tanh(m)
        u = Sigmoid(t) v = Mul(t, u) y = Sub(v, u)"""
    model = build(nodes, feeds, {"w": noise(4096, 8)})
    script = """for (const item of items) item.isOpen = true;
      layOut();
      return {
        legend: text("#legend .chip"), rows: text(".node .chip"), edges: all("#graph path").length,
        colours: new Set(all(".node .chip").map((e) => getComputedStyle(e).backgroundColor)).size,
        time: text("#time .chip"), memory: text("#memory a")[0], made: text("#made summary"),
        refused: text("#refused summary"), declined: text("#declined summary")};"""
    seen = browse(model, script, "-p", DEVICE)
    assert [entry.split(":")[0] for entry in sorted(seen["legend"])] == ["cpu", "device", "host"]
    # The input and the output have rows too, and a colour of their own.
    assert (len(seen["rows"]), seen["colours"]) == (len(steps(model, "-p", DEVICE)) + 2, 4)
    assert seen["edges"] >= 8
    assert {"Cos", "MatMul"} <= set(seen["time"])
    assert 1 <= float(seen["memory"].split()[2]) < 4  # One value is 1 MB.
    assert any(line.startswith("FuseActivationIntoProduct") for line in seen["made"])
    assert any(line.startswith('FuseSwish: "u" has another reader') for line in seen["refused"])
    assert any(line.startswith("Cos, by device: no kernel") for line in seen["declined"])


def test_a_thousand_nodes_stay_readable_and_can_be_found(browse):
    nodes = " ".join(f"v{i + 1} = Max(v{i}, v{max(i - 7, 0)})" for i in range(1000))
    script = """const search = document.getElementById("search");
        const folded = all(".row").length;
        search.value = "V777";
        search.dispatchEvent(new Event("input"));
        const boxes = all(".row").map((e) => e.getBoundingClientRect());
        const chosen = all(".node.chosen")[0].getBoundingClientRect();
        return {
          few: folded < 50, reads: text("#details .label"), lit: all("path.chosen").length,
          apart: boxes.every((box, i) => i == 0 || box.top >= boxes[i - 1].bottom),
          legible: boxes.every((box) => box.height >= 13 && box.width > 200),
          visible: chosen.top > 0 && chosen.bottom < innerHeight};"""
    seen = browse(build(nodes, {"v0": noise(4)}, outputs=["v1000"]), script)
    assert seen == {"reads": ["v776", "v769", "v777"], "lit": 4} | dict.fromkeys(
        ["few", "apart", "legible", "visible"], True
    )


def test_layers_are_folded(browse):
    nodes = " ".join(f"v{i + 1} = Max(v{i}, v{max(i - 2, 0)})" for i in range(120))
    model = build(nodes, {"v0": noise(4)}, outputs=["v120"])
    for i, node in enumerate(model.graph.node):
        node.name = f"/model/layers.{i // 20}/Max_{i}"
    script = """const [groups, before] = [text(".group .name"), all(".node").length];
        all(".group").at(-1).click();
        return [groups, before, all(".node").length];"""
    layers = [f"layers.{i}" for i in range(6)]
    assert browse(model, script, "--no-optimize") == [["model", *layers], 2, 22]


def test_attributes_and_named_dimensions_show_and_shape_arithmetic_hides(browse):
    nodes = """t = Transpose <perm = [1, 0]> (x) s = Shape(t) c = ConstantOfShape(s)
        y = Concat <axis = 0> (t, c)"""
    model = build(nodes, {"x": noise(2, 3)})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    script = """const first = [text(".node .chip"), text(".node .remark"), text(".node .type")];
        document.getElementById("shapes").click();
        return [...first, text(".node.shape .chip")];"""
    ops, remarks, types, hidden = browse(model, script, "--no-optimize")
    assert ops == ["input", "Transpose", "ConstantOfShape", "Concat", "output"]
    assert remarks[1].strip() == "perm=[1, 0]"
    assert types[1:4] == ["float32 [3, batch]", "float32 [3, batch]", "float32 [6, batch]"]
    assert hidden == ["Shape"]


def test_names_stay_text(browse):
    name = '</script><!--<img src=x onerror="document.title=1"> & REPORT \u2028'
    model = build("y = Neg(x)", {"x": noise(2)})
    model.graph.node[0].name = name
    script = 'return [text(".name"), all("img").length, document.title];'
    assert browse(model, script) == [["x", name, "y"], 0, "model.onnx"]


def test_a_model_that_made_up_inputs_do_not_suit(browse):
    model = build("y = Reshape(x, s)", {"x": noise(7)}, {"s": [7]}, free=True)
    rows, note = browse(model, 'return [all(".node").length, text("#time")[0]];')
    assert rows == 3
    assert "give some with -i" in note
