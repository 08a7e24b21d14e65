// Classifies the digit on the canvas. The package and the model lie beside this file, as
// docs/ports.md describes.

import { InferenceSession, Tensor } from "./web/tenon.js";

const canvas = document.querySelector("canvas");
const answer = document.getElementById("answer");
const pen = canvas.getContext("2d");
Object.assign(pen, { lineWidth: 30, lineCap: "round", lineJoin: "round" });

const meters = Array.from({ length: 10 }, (_, digit) => {
  const label = document.getElementById("scores").appendChild(document.createElement("label"));
  label.append(digit, document.createElement("meter"));
  return label.lastChild;
});

const session = await InferenceSession.create("digits.onnx").catch((error) => {
  answer.textContent = `The model did not load: ${error.message}`;
  throw error;
});
let points = [];

// The model was trained on 8 by 8 pixels from 0 to 16, with the digit in the middle at full height.
function pixelsOfDrawing() {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const middle = (list) => (Math.min(...list) + Math.max(...list)) / 2;
  const extent = (list) => Math.max(...list) - Math.min(...list) + pen.lineWidth;
  const side = Math.max(extent(xs), extent(ys));
  const small = new OffscreenCanvas(32, 32).getContext("2d");
  small.drawImage(canvas, middle(xs) - side / 2, middle(ys) - side / 2, side, side, 0, 0, 32, 32);
  const { data } = small.getImageData(0, 0, 32, 32);
  const pixels = new Float32Array(64);
  for (let y = 0; y < 32; ++y) {
    for (let x = 0; x < 32; ++x) pixels[(y >> 2) * 8 + (x >> 2)] += data[(y * 32 + x) * 4 + 3] / 255;
  }
  return new Tensor("float32", pixels, [1, 8, 8]);
}

async function classify() {
  const { probabilities } = await session.run({ pixels: pixelsOfDrawing() });
  probabilities.data.forEach((value, digit) => meters[digit].value = value);
  answer.textContent = `This is a ${probabilities.data.indexOf(Math.max(...probabilities.data))}.`;
}

function clear() {
  points = [];
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (const meter of meters) meter.value = 0;
  answer.textContent = "Draw one large digit in the box.";
}

canvas.onpointerdown = canvas.onpointermove = ({ type, buttons, offsetX, offsetY }) => {
  if (buttons !== 1) return;
  const from = type === "pointerdown" || points.length === 0 ? [offsetX, offsetY] : points.at(-1);
  points.push([offsetX, offsetY]);
  pen.beginPath();
  pen.moveTo(...from);
  pen.lineTo(offsetX, offsetY);
  pen.stroke();
  classify();
};
document.querySelector("button").onclick = clear;
clear();
