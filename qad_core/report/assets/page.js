"use strict";
const { theme, blocks } = JSON.parse(document.getElementById("content").textContent);
const touch = matchMedia("(pointer: coarse)").matches;

// Plotly writes into what it is given, so each drawing gets a copy.
async function draw(card, index) {
  const { data, layout } = structuredClone(blocks[card.id].views[index]);
  const plot = card.querySelector(".plot");
  if (layout.width) plot.style.width = `${layout.width}px`;
  const defaults = { height: 340, template: { layout: theme }, dragmode: touch ? false : "zoom" };
  const config = { displayModeBar: false, showTips: false, responsive: !layout.width };
  await Plotly.newPlot(plot, data, { ...defaults, ...layout }, config);
  // A legend that wraps would otherwise take its room from the plot.
  const legend = plot.querySelector(".legend .bg")?.getBBox().height;
  if (legend > 60) await Plotly.relayout(plot, { height: plot.layout.height + legend - 30 });
  plot.style.minHeight = `${plot.layout.height}px`;
}

function download(name, address) {
  Object.assign(document.createElement("a"), { download: name, href: address }).click();
}

function saveTable(card, suffix) {
  const { head, rows, tail } = blocks[card.id][suffix];
  const shown = [...card.querySelectorAll("tbody tr:not([hidden])")].map((row) => rows[row.dataset.row]);
  download(`${card.id}.${suffix}`, URL.createObjectURL(new Blob([head, ...shown, tail])));
}

async function save(card, suffix) {
  const block = blocks[card.id];
  if (!block.views) return saveTable(card, suffix);
  const name = `${card.id}.${suffix}`;
  const { data, layout } = card.querySelector(".plot");
  const title = { text: block.title, x: 0.01, y: 1, yanchor: "top", pad: { t: 12 } };
  const figure = { data, layout: { ...layout, title, margin: { t: 90 } } };
  const size = { width: layout.width ?? 900, height: layout.height + 110 };
  const scale = suffix === "png" ? 2 : 1;
  download(name, await Plotly.toImage(figure, { format: suffix, scale, ...size }));
}

const UNITS = { "": 1, "%": 0.01, ms: 0.001, s: 1, min: 60, h: 3600, days: 86400 };

// The value of a cell such as "1,024", "3e-05", "0.5%" or "7.6 min", and NaN for any other text.
function quantity(text) {
  const [, under, digits, unit] = text.match(/^(under )?([+-]?[\d,.]+(?:e[+-]?\d+)?) ?(.*)$/) ?? [];
  return Number(digits?.replaceAll(",", "")) * UNITS[unit] * (under ? 0.5 : 1);
}

function sort(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[header.cellIndex].textContent;
  // Whatever is no number goes after the numbers either way.
  const order = (first, second) => {
    const [a, b] = [first, second].map((row) => quantity(text(row)));
    if (isNaN(a) && isNaN(b)) return sign * text(first).localeCompare(text(second), "en", { numeric: true });
    return isNaN(a) - isNaN(b) || sign * (a - b);
  };
  body.append(...[...body.rows].sort(order));
}

document.addEventListener("click", ({ target }) => {
  const card = target.closest(".card");
  if (!card || !target.matches("button")) return;
  if (target.dataset.export) return save(card, target.dataset.export);
  if (!target.dataset.view) return sort(target.parentNode);
  for (const tab of target.parentNode.children) tab.ariaPressed = tab === target;
  draw(card, target.dataset.view);
});

document.addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(" ");
  for (const row of target.closest(".card").querySelectorAll("tbody tr")) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !words.every((word) => text.includes(word));
  }
});

// One figure at a time, from the top, so that the page scrolls while the rest are drawn.
(async () => {
  for (const plot of document.querySelectorAll(".plot")) {
    await draw(plot.closest(".card"), 0);
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "";
})();
