// Sends a held-out recording to the service, reading by reading, and shows what comes back.
const SECONDS_PER_READING = 0.5;
const WINDOW = 120; // readings on the charts
const [PURPLE, ORANGE, TEAL, GREEN, RED, GREY] = ["#6a3fd4", "#d96f0a", "#0e8f9b", "#2f7d5b", "#d62f4b", "#7f93b2"];
const BANDS = { delta: GREY, theta: PURPLE, alpha: TEAL, beta: ORANGE, gamma: "#d6338a" };

const $ = (id) => document.getElementById(id);
const say = (texts) => Object.entries(texts).forEach(([id, text]) => ($(id).textContent = text));
const axis = (text, settings) => ({ title: { text }, ...settings });

let theme, status, recordings;
// A new replay replaces this object, so that an answer still on its way finds that it is stale.
let replay = { client: null, playing: false };

async function ask(path, options = {}, client = null) {
  const headers = { ...options.headers, ...(client && { "X-Client": client }) };
  // No cookie is sent or kept, so that each tab has a calibration of its own.
  const response = await fetch(path, { ...options, headers, credentials: "omit" });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}
const get = async (path, client) => (await ask(path, {}, client)).json();

const guarded = (action) => async () => {
  try {
    $("error").hidden = true;
    await action();
  } catch (error) {
    setPlaying(false);
    say({ error: `The service did not answer as expected: ${error.message}` });
    $("error").hidden = false;
  }
};

function plot(id, data, layout = {}) {
  const common = { template: { layout: structuredClone(theme) }, height: 230, dragmode: false };
  return Plotly.react(id, data, { ...common, ...layout }, { displayModeBar: false, responsive: true });
}

function fillTable(id, rows) {
  $(id).replaceChildren();
  for (const cells of rows) {
    const row = $(id).insertRow();
    for (const cell of cells) row.insertCell().textContent = cell;
  }
}

const line = (name, x, y, color, style) => ({ name, x, y, mode: "lines", line: { color, width: 2, ...style } });

function showTraining({ losses, kept_epoch, split, scores, names, scope }) {
  const column = (key) => losses.map((epoch) => epoch[key]);
  const curves = [
    line("training", column("epoch"), column("train_loss"), PURPLE),
    line(split === "published" ? "test" : "validation", column("epoch"), column("validation_loss"), ORANGE),
  ];
  plot("losses", curves, { xaxis: axis("Epoch"), yaxis: axis("Loss") });
  say({ kept: `Epoch ${kept_epoch} was kept.`, scope: `${scope}.` });
  const score = (row) => `${row.roc_auc.toFixed(2)} (${row.low.toFixed(2)} to ${row.high.toFixed(2)})`;
  fillTable("scores", scores.map((row) => [names[row.label], names[row.split], names[row.method], score(row), row.outcome]));
}

function showReading({ metrics, analysis }) {
  const p = metrics.lapse_probability;
  const outside = metrics.outside_training_range.join(", ");
  say({
    state: analysis.state,
    advice: analysis.advice,
    probability: p.toFixed(3),
    baseline: metrics.is_calibrating ? `${metrics.readings} of ${status.calibration_readings}…` : metrics.baseline_value.toFixed(3),
    deviation: metrics.is_calibrating ? "" : (p - metrics.baseline_value).toFixed(3),
    confidence: metrics.confidence.toFixed(2),
    ratio: metrics.focus_ratio.toFixed(2),
    entropy: `${metrics.entropy.toFixed(2)} bits`,
    focused: `${metrics.focused_readings * SECONDS_PER_READING} of ${metrics.readings * SECONDS_PER_READING} s`,
    interventions: metrics.interventions,
    outside: outside && `Outside the training range: ${outside}.`,
  });
  const color = 1 - p > 0.7 ? GREEN : 1 - p < 0.4 ? RED : ORANGE;
  const gauge = { axis: { range: [0, 1], tickvals: [0, 0.4, 0.7, 1] }, bar: { color, thickness: 1 }, bgcolor: "#eef0f5", borderwidth: 0 };
  plot("gauge", [{ type: "indicator", mode: "gauge+number", value: 1 - p, number: { valueformat: ".2f" }, gauge }], { margin: { l: 20, r: 20 } });
  const labels = Object.keys(metrics.band_power);
  const marker = { colors: labels.map((band) => BANDS[band]) };
  plot("shares", [{ type: "pie", labels, values: Object.values(metrics.band_power), marker, hole: 0.45, sort: false, textposition: "inside" }]);
  plot("qubits", [{ type: "bar", x: status.features, y: metrics.research.pauli_z, marker: { color: PURPLE } }], { yaxis: axis("⟨Z⟩", { range: [-1, 1] }) });
}

function showHistory(history) {
  const each = (pick) => history.map(pick);
  const seconds = each(({ metrics }) => metrics.readings * SECONDS_PER_READING);
  const p = each(({ metrics }) => metrics.lapse_probability);
  const threshold = line("threshold", seconds, each(({ metrics }) => metrics.threshold), RED, { dash: "dot", shape: "vh" });
  plot("trace", [line("p", seconds, p, PURPLE), threshold], { xaxis: axis("Seconds"), yaxis: axis("Probability", { range: [0, 1] }) });
  const power = (band) => each(({ reading }) => reading[band] ?? reading[`${band}1`] + reading[`${band}2`]);
  const bands = Object.entries(BANDS).map(([band, color]) => line(band, seconds, power(band), color, { width: 1.4 }));
  plot("bands", bands, { xaxis: axis("Seconds"), yaxis: axis("Power", { type: "log", dtick: 1 }) });
  const dots = { mode: "markers", x: each(({ metrics }) => metrics.research.svm_score), y: p, marker: { color: PURPLE, opacity: 0.6 } };
  plot("rivals", [dots], { xaxis: axis("SVM margin"), yaxis: axis("Circuit's p") });
}

async function send(own) {
  const reading = own.readings[own.next];
  const body = JSON.stringify({ ...reading, sensitivity: Number($("sensitivity").value) });
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const answer = await (await ask("analyze", options, own.client)).json();
  own.client = answer.client;
  own.next += 1;
  own.history = [...own.history, { reading, ...answer }].slice(-WINDOW);
}

// A faster replay sends more readings between two drawings, which cost far more than a reading.
async function step(own) {
  const stop = Math.min(own.next + Number($("speed").value), own.readings.length);
  while (own.next < stop && own === replay) await send(own);
  const logs = await get("research/logs", own.client);
  if (own !== replay) return;
  showReading(own.history.at(-1));
  showHistory(own.history);
  fillTable("logs", logs.reverse().map((log) => [log.reading, ...[log.focus_ratio, log.lapse_prob, log.svm_score].map((x) => x.toFixed(3)), log.state]));
  say({ position: `Reading ${own.next} of ${own.readings.length}` });
  $("export").disabled = false;
}

function setPlaying(playing) {
  replay.playing = playing;
  say({ play: playing ? "Pause" : "Play" });
}

async function play() {
  const own = replay;
  setPlaying(true);
  if (own.looping) return; // Paused and resumed within one reading.
  own.looping = true;
  try {
    while (own === replay && own.playing && own.next < own.readings.length) {
      const wait = new Promise((done) => setTimeout(done, 1000 * SECONDS_PER_READING));
      await Promise.all([step(own), wait]);
    }
  } finally {
    own.looping = false;
  }
  if (own === replay) setPlaying(false);
}

// A calibration belongs to a person, so it carries over only to another recording of theirs.
async function start(anew) {
  const { subject } = recordings[$("recording").value];
  const carried = !anew && subject === replay.subject;
  const own = (replay = { subject, client: carried ? replay.client : null, history: carried ? replay.history : [], next: 0, readings: [] });
  own.readings = await get(`recordings/${$("recording").value}`);
  if (own === replay) await play();
}

async function save() {
  const href = URL.createObjectURL(await (await ask("research/export", {}, replay.client)).blob());
  Object.assign(document.createElement("a"), { download: "eeg-export.zip", href }).click();
}

guarded(async () => {
  let results;
  [theme, status, recordings, results] = await Promise.all(["static/theme.json", "./", "recordings", "research/training_results"].map((path) => get(path)));
  say({
    target: status.target,
    notice: status.notice,
    validity: status.validity,
    rule: `Distracted means theta / beta above ${status.distracted_ratio}, a fixed rule. Confused means p above the baseline plus the sensitivity, or above 0.5 during the first ${status.calibration_readings} readings.`,
  });
  showTraining(results);
  $("recording").append(...recordings.map((r, i) => new Option(`Subject ${r.subject}, video ${r.video}, label ${r.label}`, i)));
  $("recording").onchange = guarded(() => start(false));
  $("restart").onclick = guarded(() => start(true));
  $("export").onclick = guarded(save);
  $("play").onclick = guarded(() => (replay.playing ? setPlaying(false) : replay.next < replay.readings.length ? play() : start(false)));
  $("play").disabled = $("restart").disabled = false;
  await start(true);
})();
