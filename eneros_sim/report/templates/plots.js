const LINES = {
  agent: { stroke: "#0072b2", "stroke-width": 2.5 },
  reference: { stroke: "#1c2530", "stroke-width": 1.5, "stroke-dasharray": "5 3" },
  actual: { stroke: "#b9c0c8", "stroke-width": 6 },
  limit: { stroke: "#c44e00", "stroke-width": 1.2, "stroke-dasharray": "1.5 2.5" },
};

// Three or so round values that span low..high.
function roundTicks(low, high) {
  const rough = Math.max(high - low, Math.abs(high) * 1e-3, 1e-3) / 3;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step + 1e-9);
  const count = Math.max(Math.ceil(high / step - 1e-9) - first, 1) + 1;
  return Array.from({ length: count }, (_, at) => Number(((first + at) * step).toPrecision(10)));
}

function drawPlot(plot, now) {
  const [width, height] = plot.axis === "step" ? [200, 112] : [400, 180];
  const [left, right, top, bottom] = [40, width - 8, 8, height - 17];
  const points = Object.values(plot.lines).flat();
  if (points.length === 0) return "";
  const [xs, ys] = [points.map(([x]) => x), [...points.map(([, y]) => y), ...plot.limits]];
  const ticks = roundTicks(Math.min(...ys), Math.max(...ys));
  const [first, last] = [Math.min(...xs), Math.max(...xs)];
  const across = (x) => left + ((right - left) * (x - first)) / (last - first || 1);
  const up = (y) => bottom - ((bottom - top) * (y - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const level = (y, look) => svg("line", { x1: left, x2: right, y1: up(y), y2: up(y), ...look });
  const marked = [...new Set(xs)].filter((x) => (x - first) % Math.ceil((last - first) / 8 || 1) === 0);
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${plot.title}, by ${plot.axis}` },
    plot.axis === "step" && svg("rect", { x: across(now) - 4, y: top, width: 8, height: bottom - top, fill: "#e3f0f8" }),
    ticks.map((y) => level(y, { stroke: "#e8ebef" })),
    ticks.map((y) => svg("text", { x: left - 5, y: up(y) + 3, "text-anchor": "end" }, String(y))),
    marked.map((x) => svg("text", { x: across(x), y: height - 3, "text-anchor": "middle" }, String(x))),
    plot.limits.map((y) => level(y, LINES.limit)),
    ["actual", "agent", "reference"].filter((who) => who in plot.lines).map((who) => {
      const points = plot.lines[who].map(([x, y]) => [across(x), up(y)]).join(" ");
      return svg("polyline", { points, fill: "none", "stroke-linejoin": "round", ...LINES[who] });
    }),
  );
  return html("figure", { class: plot.axis }, html("figcaption", {}, html("b", {}, plot.title)), picture);
}

function plotLegend(plots) {
  const names = new Set(plots.flatMap((plot) => [...Object.keys(plot.lines), ...plot.limits.map(() => "limit")]));
  const sample = (name) =>
    svg("svg", { viewBox: "0 0 24 8", style: "display:inline;width:24px" }, svg("line", { x2: 24, y1: 4, y2: 4, ...LINES[name] }));
  const keys = Object.keys(LINES).filter((name) => names.has(name));
  const axis = plots.length > 0 ? `By ${plots[0].axis}:` : "";
  return html("p", { class: "legend" }, axis, keys.map((name) => html("span", {}, sample(name), ` ${name}`)));
}

