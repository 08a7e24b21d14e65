// What the page says about the whole model: its time, its memory and the optimizer's decisions.

function drawTime() {
  const total = run.operators.reduce((sum, row) => sum + row.ms, 0);
  const rows = run.operators.map(({ op, provider, nodes: count, ms }) => html("tr", {},
    html("td", {}, chip(shortOp(op), provider), ` \u00d7${count}`),
    html("td", { class: "number" }, milliseconds(ms)),
    html("td", { style: "width: 35%" }, bar(ms / run.operators[0].ms, provider))));
  const inputs = run.inputs.slice(0, 4).join(", ") + (run.inputs.length > 4 ? " and more" : "");
  byId("time").append(html("p", { class: "quiet" }, `${milliseconds(total)} in all, on ${inputs}`),
    html("table", {}, rows.slice(0, 12)));
  if (rows.length <= 12) return;
  byId("time").append(html("details", {}, html("summary", {}, `${rows.length - 12} more`),
    html("table", {}, rows.slice(12))));
}

function drawMemory() {
  const measured = steps.filter((step) => step.bytes !== null);
  const peak = largest(run.bytes);
  const outline = measured.map(({ bytes }) => `V${100 - 95 * bytes / (peak || 1)}h1`).join("");
  const chart = svg("svg", { viewBox: `0 0 ${measured.length} 100`, preserveAspectRatio: "none" },
    svg("path", { d: `M0 100${outline}V100z`, fill: PALETTE[0] }));
  chart.onclick = (event) => {
    const share = event.offsetX / chart.getBoundingClientRect().width;
    const step = measured.at(Math.min(share * measured.length, measured.length - 1));
    if (step) goTo(step);
  };
  const where = peak > 0 && measured.find((step) => step.bytes === peak);
  byId("memory").append(chart, html("p", { class: "quiet" },
    link(`At most ${byteCount(peak)}`, where), " on the host, without weights, inputs and outputs"));
}

// Each entry is a pair of a heading and a node's name. Entries with the same heading are drawn as
// one collapsible line.
function drawEntries(id, entries) {
  const named = new Map(steps.map((step) => [step.name, step]));
  const lines = tally(entries, ([heading]) => heading).map(([heading, list]) =>
    html("details", {}, html("summary", {}, `${heading} \u00d7${list.length}`),
      list.map(([, name]) => html("p", {}, link(name, named.get(name))))));
  const none = report.is_plan ? "A saved plan does not record them. Inspect its model." : "None";
  fill(byId(id), {}, lines.length > 0 ? lines : [html("p", { class: "quiet" }, none)]);
}

function drawSummary() {
  if (run.error === undefined) {
    drawTime();
    drawMemory();
  } else {
    byId("time").append(`The model did not run on made-up inputs; give some with -i. ${run.error}`);
    byId("memory").append(span("quiet", "Not measured"));
  }
  const fusions = (refused) => report.fusions
    .filter(({ refusal }) => (refusal !== "") === refused)
    .map(({ name, node, refusal }) => [refused ? `${name}: ${refusal}` : name, node]);
  drawEntries("made", fusions(false));
  drawEntries("refused", fusions(true));
  drawEntries("declined", steps.flatMap(({ op, name, declined }) =>
    Object.entries(declined).map(([who, why]) => [`${shortOp(op)}, by ${who}: ${why}`, name])));
}
