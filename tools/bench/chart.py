"""Draws speed-ups as bars, in SVG."""

import math
from pathlib import Path
from xml.etree import ElementTree

COLOURS = ["#1f6fb4", "#e08a1e"]
LEFT, TOP, WIDTH, BAR = 130, 56, 480, 10


def draw(file: Path, title: str, series: dict[str, dict[str, float]]) -> None:
    """Writes a bar chart. `series` maps each label of the legend to a speed-up for each model."""
    models = list(next(iter(series.values())))
    pitch = BAR * len(series) + 8
    bottom = TOP + pitch * len(models)
    halves = math.ceil(2 * max(max(ratios.values()) for ratios in series.values()))
    unit = 2 * WIDTH / halves
    svg = ElementTree.Element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        width=str(LEFT + WIDTH + 50),
        height=str(bottom + 26),
        style="font: 12px sans-serif; background: white",
    )

    def add(tag: str, text: str = "", **attributes: float | str) -> None:
        values = {name.replace("_", "-"): value for name, value in attributes.items()}
        texts = {name: v if isinstance(v, str) else f"{v:.0f}" for name, v in values.items()}
        ElementTree.SubElement(svg, tag, texts).text = text

    add("text", title, x=LEFT, y=20, font_weight="bold")
    for half in range(halves + 1):
        x, stroke = LEFT + unit * half / 2, "#333" if half == 2 else "#ddd"
        add("line", x1=x, x2=x, y1=TOP - 6, y2=bottom, stroke=stroke)
        add("text", f"{half / 2:g}", x=x, y=bottom + 16, text_anchor="middle")
    for row, model in enumerate(models):
        add("text", model, x=LEFT - 8, y=TOP + row * pitch + pitch / 2, text_anchor="end")
    for index, (name, ratios) in enumerate(series.items()):
        colour = COLOURS[index % len(COLOURS)]
        add("text", f"\N{BLACK SQUARE} {name}", x=LEFT + 100 * index, y=40, fill=colour)
        for model, ratio in ratios.items():
            y = TOP + models.index(model) * pitch + index * BAR
            add("rect", x=LEFT, y=y, width=unit * ratio, height=BAR - 1, fill=colour)
            add("text", f"{ratio:.2f}", x=LEFT + unit * ratio + 4, y=y + 8, style="font-size: 10px")
    ElementTree.indent(svg)
    file.write_text(ElementTree.tostring(svg, encoding="unicode") + "\n", encoding="utf-8")
