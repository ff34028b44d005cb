"use strict";

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);

// Strings become text nodes, so nothing that a model wrote is ever read as markup.
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const bullets = (lines) => lines.length > 0 && html("ul", {}, lines.map((line) => html("li", {}, line)));

function table(title, header, rows) {
  const cell = (text) => html("td", { class: { met: "good", MISSED: "bad" }[text] ?? "" }, text);
  const head = html("thead", {}, html("tr", {}, header.map((text) => html("th", { scope: "col" }, text))));
  const body = html("tbody", {}, rows.map((row) => html("tr", {}, row.map(cell))));
  return html("section", {}, html("h3", {}, title), html("table", {}, head, body));
}

function unpacked(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

