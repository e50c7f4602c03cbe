// Returns what a reader would stumble over on the page as it is now, each with its card's title.
() => {
  const faults = [];
  const report = (node, what) => faults.push(`${node.closest(".card")?.querySelector("h3, h2")?.textContent}: ${what}`);
  const all = (parent, selector) => [...parent.querySelectorAll(selector)].filter((node) => node.textContent.trim() && node.checkVisibility({ opacityProperty: true }));
  const SLACK = 3; // pixels; a text's box is larger than its letters
  const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]);

  if (document.documentElement.scrollWidth > innerWidth) report(document.body, "the page scrolls sideways");

  // The labels of times differ from one run of a test to the next.
  for (const plot of document.querySelectorAll(".plot:not(#time-per-stage *)")) {
    if (!plot.querySelector(".point, .js-line, .hm, .slice, .value-arc")) report(plot, "the figure is empty");
    if (plot.querySelector(".legend .scrollbar")?.getBBox().height) report(plot, "the legend hides some names");
    const frame = plot.getBoundingClientRect();
    const labels = all(plot, "svg text").map((node) => [node, node.getBoundingClientRect()]);
    labels.forEach(([node, box], at) => {
      if (shared(box, frame, "left", "right") < box.width - SLACK || shared(box, frame, "top", "bottom") < box.height - SLACK) report(plot, `"${node.textContent}" is cut off`);
      if (/rotate\((?!-?90|0)/.test(node.getAttribute("transform"))) return; // A slanted text fills little of its box.
      for (const [other, its] of labels.slice(0, at))
        if (shared(box, its, "left", "right") > SLACK && shared(box, its, "top", "bottom") > SLACK) report(plot, `"${node.textContent}" overprints "${other.textContent}"`);
    });
    for (const letter of "xy") {
      const axis = plot.layout[`${letter}axis`], ticks = all(plot, `.${letter}tick text`).map((node) => node.textContent);
      if (!axis || axis.visible === false) continue;
      if (ticks.length < Math.min(axis.tickvals?.length ?? 2, 2)) report(plot, `the ${letter} axis has no scale`);
      if (letter === "x" && axis.range && axis.type === "linear" && axis.ticktext?.every(isNaN) && ticks.length < axis.ticktext.length) report(plot, "a category has no label");
      if (/^(Epoch|Qubits|Rank|Candidates|Two-qubit)/.test(axis.title?.text) && ticks.some((tick) => /\.\d+$/.test(tick))) report(plot, "a count has fractions");
    }
  }

  const nav = document.querySelector("nav");
  if (innerWidth > 760 && nav?.scrollWidth > nav?.clientWidth) report(nav, "the last sections' links are cut off");
  for (const cell of all(document, ".sentences td")) if (innerWidth <= 760 && cell.getBoundingClientRect().right > innerWidth) report(cell, "a sentence is cut off");

  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function luminance(layers) {
    for (pen.fillStyle of layers) pen.fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => (value / 255) ** 2.2);
    return 0.05 + 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }
  const behind = (node) => (node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : ["white"]);
  function needsContrast(node, colour, least) {
    const ratio = luminance([...behind(node), colour]) / luminance(behind(node));
    if (Math.max(ratio, 1 / ratio) < least) report(node, `${colour} is hard to see in <${node.tagName}>`);
  }
  for (const node of all(document, "h1, h2, p, a, button, select, figcaption, thead th:first-child")) needsContrast(node, getComputedStyle(node).color, 3);
  for (const node of document.querySelectorAll("[placeholder]")) needsContrast(node, getComputedStyle(node, "::placeholder").color, 3);
  for (const node of all(document, ".xtick text, .ytick text, .legendtext, .annotation-text")) needsContrast(node, getComputedStyle(node).fill, 3);
  for (const node of document.querySelectorAll(".js-line, .yerror")) needsContrast(node, getComputedStyle(node).stroke, 1.8);
  if (matchMedia("(prefers-color-scheme: dark)").matches !== luminance(behind(document.body)) < 0.5) report(document.body, "the page ignores the system's theme");

  for (const node of all(document, "h2, figcaption, .sentence, td, svg text")) {
    const [raw] = node.textContent.match(/\{['"]\w+['"]:|\b(None|nan|NaN|undefined)\b|\d\.\d{9,}/) ?? [];
    if (raw) report(node, `it shows ${raw}`);
  }
  return [...new Set(faults)];
}
