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

async function save(card, suffix) {
  const block = blocks[card.id];
  const name = `${card.id}.${suffix}`;
  if (!block.views) return download(name, URL.createObjectURL(new Blob([block[suffix]])));
  const { data, layout } = card.querySelector(".plot");
  const title = { text: block.title, x: 0.01, y: 1, yanchor: "top", pad: { t: 12 } };
  const figure = { data, layout: { ...layout, title, margin: { t: 90 } } };
  const size = { width: layout.width ?? 900, height: layout.height + 110 };
  const scale = suffix === "png" ? 2 : 1;
  download(name, await Plotly.toImage(figure, { format: suffix, scale, ...size }));
}

function sort(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[header.cellIndex].textContent;
  const number = (row) => parseFloat(text(row).replaceAll(",", ""));
  // A missing number goes last either way.
  const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b));
  const byText = (a, b) => sign * text(a).localeCompare(text(b), "en", { numeric: true });
  body.append(...[...body.rows].sort(header.matches(".n") ? byNumber : byText));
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
