"use strict";
const dark = matchMedia("(prefers-color-scheme: dark)");

// A copy with other colours. Plotly writes into what it is given, so each drawing needs one anyway.
function recoloured(figure, colours) {
  const swap = (value) => (Array.isArray(value) ? value.map(swap) : (colours[value] ?? value));
  return JSON.parse(JSON.stringify(figure), (key, value) => (/colors?$/.test(key) ? swap(value) : value));
}
