const { theme, darkColours, blocks } = JSON.parse(document.getElementById("content").textContent);
const touch = matchMedia("(pointer: coarse)").matches;
const TITLE_HEIGHT = 40;

// Labels of rows may take about two fifths of the width. Beyond that they break between words, or
// inside a word that is much too long: after a colon or an underscore if it has one.
function wrapLabels({ yaxis }, width) {
  if (!yaxis?.fixedrange || !yaxis.ticktext) return 1;
  const most = Math.max(Math.floor(width / 17), 18), letter = "(?:&#?\\w+;|[^& ])";
  const words = `(?:${letter}| ){1,${most}}(?= |$)`, part = `${letter}{1,${most + 4}}`;
  const line = new RegExp(`(?=\\S)(?:${words}|${part}(?= |$)|${part}(?<=[:_])|${part})`, "gu");
  const lines = yaxis.ticktext.map((label) => label.match(line) ?? []);
  yaxis.ticktext = lines.map((parts) => parts.join("<br>"));
  return Math.max(...lines.map((parts) => parts.length), 1);
}

async function draw(card, index) {
  const plot = card.querySelector(".plot");
  const view = blocks[card.id].views[index];
  const defaults = { height: 340, template: { layout: theme }, dragmode: touch ? false : "zoom" };
  const figure = { data: view.data, layout: { ...defaults, ...view.layout } };
  const config = { displayModeBar: false, showTips: false, responsive: !view.layout.width };
  plot.dataset.shown = index;
  if (view.layout.width) plot.style.width = `${view.layout.width}px`;
  // Drawn anew for each height, since changing only that would stop it following the page's width.
  const drawWith = (extra) => {
    const { data, layout } = recoloured(figure, isDark() ? darkColours : {});
    const lines = wrapLabels(layout, plot.clientWidth);
    layout.height += extra + 16 * (lines - 1) * (layout.yaxis?.ticktext?.length ?? 0);
    plot.style.minHeight = `${layout.height}px`;
    return Plotly.newPlot(plot, data, layout, config);
  };
  await drawWith(0);
  // A legend that wraps would otherwise take its room from the plot.
  const legend = plot.querySelector(".legend .bg")?.getBBox().height;
  if (legend > 60 && plot.dataset.shown === String(index)) await drawWith(legend - 30);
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
  const plot = card.querySelector(".plot");
  const { title, file } = block.names[plot.dataset.shown];
  const light = Object.fromEntries(Object.entries(darkColours).map(([from, to]) => [to, from]));
  const { data, layout } = recoloured({ data: plot.data, layout: plot.layout }, light);
  const size = { width: layout.width ?? 900, height: layout.height };
  // A draft at the export's width shows how much room the legend takes, and the title goes above.
  const draft = document.body.appendChild(document.createElement("div"));
  draft.style = "position: fixed; visibility: hidden";
  await Plotly.newPlot(draft, structuredClone(data), { ...structuredClone(layout), ...size });
  const [top, topOnPage] = [draft, plot].map((each) => each.querySelector(".nsewdrag").getBBox().y);
  Plotly.purge(draft);
  draft.remove();
  layout.title = { text: title, x: 0.01, y: 1, yanchor: "top", pad: { t: 12 } };
  layout.margin = { ...layout.margin, t: top + TITLE_HEIGHT };
  size.height += TITLE_HEIGHT + top - topOnPage;
  const scale = suffix === "png" ? 2 : 1;
  download(`${file}.${suffix}`, await Plotly.toImage({ data, layout }, { format: suffix, scale, ...size }));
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
async function drawAll() {
  for (const plot of document.querySelectorAll(".plot")) {
    await draw(plot.closest(".card"), plot.dataset.shown ?? 0);
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "";
}

// On a phone, each cell of such a table shows its column's name.
for (const cell of document.querySelectorAll(".sentences td")) {
  cell.dataset.label = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
}

// A line that broke inside an option, such as --out, would make two words of it.
for (const text of document.querySelectorAll(".scope, .intro, .cost:not(:has(code)), .command")) {
  const word = (textContent) => Object.assign(document.createElement("span"), { className: "word", textContent });
  text.replaceChildren(...text.textContent.split(/(?<!\S)(--\S+)/).map((part, at) => (at % 2 ? word(part) : part)));
}

// Another width wraps labels and legends differently. A phone's height changes at every scroll.
let drawnWidth = innerWidth, resizing;
addEventListener("resize", () => {
  if (innerWidth === drawnWidth) return;
  drawnWidth = innerWidth;
  clearTimeout(resizing);
  resizing = setTimeout(drawAll, 300);
});
systemTheme.addEventListener("change", drawAll);
drawAll();
