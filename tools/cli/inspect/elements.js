// Small pieces of the page. Names from the model are only ever inserted as text nodes or as the
// values of attributes, so they cannot inject HTML.

const PALETTE = ["#1f6fb4", "#c2620a", "#2c8540", "#8e4bb3", "#b83a5e", "#0f7f86"];
const providers = [...new Set(steps.map((step) => step.provider))].filter((name) => name !== "host");

const byId = (id) => document.getElementById(id);
const colourOf = (provider) => PALETTE[providers.indexOf(provider) % PALETTE.length] ?? "#6e7781";
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b ?? 0), 0);
const byteCount = (bytes) => bytes < 1e6
  ? `${Number((bytes / 1e3).toPrecision(3))} kB` : `${Number((bytes / 1e6).toPrecision(3))} MB`;
const milliseconds = (ms) => ms === null ? "" : `${ms.toFixed(3)} ms`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// `children` may hold nested lists, and false for a child that is left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const span = (style, ...children) => html("span", { class: style }, children);
const joined = (list, separator) => list.map((item, index) => [index > 0 && separator, item]);

const chip = (text, provider) => provider === undefined
  ? span("chip port", text)
  : html("span", { class: "chip", style: `background: ${colourOf(provider)}` }, text);
const bar = (share, provider) =>
  html("span", { class: "bar", style: `width: ${100 * share}%; background: ${colourOf(provider)}` });

// Such as "float32 [batch_size, ?, 64]", with the names in a colour of their own.
function typeOf({ type, shape }) {
  const dimension = (size) => isName(size) ? span("dim", size) : `${size ?? "?"}`;
  return span("type", span("quiet", type), shape && [" [", joined(shape.map(dimension), ", "), "]"]);
}

// A link that goes to an item's row. Without an item, it is plain text.
function link(text, item) {
  const onclick = (event) => {
    event.preventDefault();
    goTo(item);
  };
  return item ? html("a", { href: "#", onclick }, text) : text;
}

// Returns pairs of a key and its members, with the most members first.
function tally(list, keyOf) {
  const members = new Map();
  for (const item of list) {
    const key = keyOf(item);
    if (!members.has(key)) members.set(key, []);
    members.get(key).push(item);
  }
  return [...members].sort((a, b) => b[1].length - a[1].length);
}
