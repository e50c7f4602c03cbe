"use strict";
const DARK = "(prefers-color-scheme: dark)";
// Chromium drops a query's change event if `matches` was read first, so each reading makes a new one.
const isDark = () => matchMedia(DARK).matches;
const systemTheme = matchMedia(DARK);

// A copy with other colours. Plotly writes into what it is given, so each drawing needs one anyway.
function recoloured(figure, colours) {
  const swap = (value) => (Array.isArray(value) ? value.map(swap) : (colours[value] ?? value));
  return JSON.parse(JSON.stringify(figure), (key, value) => (/colors?$/.test(key) ? swap(value) : value));
}
