// The geometry and each moment's pens, inks and texts come ready made; this only draws them.
const LEAST_READABLE_SCALE = 0.72;
const CLOSE_UP_SCALE = 0.9;
const TALLEST_PX = 576;
const URGENCY = ["switched", "dead", "warning", "emergency", "fault"];

function drawDiagram(layout, moment) {
  const shapes = layout.shapes.map(([points, name], at) => {
    const pen = DATA.pens[moment.pens[at]];
    const look = { stroke: pen.stroke, "stroke-width": pen.width, "stroke-dasharray": pen.dash.join(" "), fill: pen.fill };
    return pen.width > 0 && svg("polyline", { points: points.join(" "), ...look }, name && svg("title", {}, name));
  });
  const labels = layout.labels.map(([x, y, name], at) => {
    const ink = DATA.inks[moment.inks[at]];
    const width = moment.texts[at].length * DATA.type.char;
    const ground = { x: x - width / 2, y: y - DATA.type.row / 2, width, height: DATA.type.row, fill: ink.ground };
    const look = { x, y, fill: ink.colour, "font-weight": ink.bold ? "bold" : "normal" };
    return svg("g", {}, name && svg("title", {}, name), svg("rect", ground), svg("text", look, moment.texts[at]));
  });
  const attributes = { viewBox: `0 0 ${layout.width} ${layout.height}`, "font-size": DATA.type.size, role: "img" };
  return svg("svg", { ...attributes, "aria-label": [moment.caption, ...moment.troubles].join("; ") }, shapes, labels);
}

function keyEntry([ink, meaning]) {
  const entry = html("span", {}, meaning);
  Object.assign(entry.style, { color: DATA.inks[ink].colour, background: DATA.inks[ink].ground });
  return [entry, " "];
}

const fittingScale = (layout) =>
  Math.min((byId("diagram").offsetWidth - 4) / layout.width, TALLEST_PX / layout.height, 1.1);

function scaleDiagram(layout, closeUp) {
  const scale = closeUp ? Math.max(CLOSE_UP_SCALE, 1.4 * fittingScale(layout)) : fittingScale(layout);
  filled(byId("diagram").firstChild, { width: layout.width * scale, height: layout.height * scale }, []);
  byId("zoom").textContent = closeUp ? "Whole grid" : "Close up";
  return scale;
}

function scrollToTrouble(layout, moment, scale) {
  const urgency = (at) => URGENCY.indexOf(moment.inks[at]);
  const worst = moment.inks.reduce((found, _, at) => (urgency(at) > urgency(found) ? at : found), 0);
  const [x, y] = layout.labels[worst] ?? [layout.width / 2, layout.height / 2];
  const view = byId("diagram");
  view.scrollTo(x * scale - view.clientWidth / 2, y * scale - view.clientHeight / 2);
}

