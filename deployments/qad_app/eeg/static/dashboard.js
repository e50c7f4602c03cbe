// Sends a held-out recording to the service, reading by reading, and shows what comes back.
const SECONDS_PER_READING = 0.5;
const WATCH_SECONDS = 2;
const NEWS_SECONDS = 15;
const WINDOW = 120; // readings on the charts
const [PURPLE, ORANGE, TEAL, GREEN, RED, GREY] = ["#6a3fd4", "#d96f0a", "#0e8f9b", "#2f7d5b", "#d62f4b", "#7f93b2"];
const BANDS = { delta: GREY, theta: PURPLE, alpha: TEAL, beta: ORANGE, gamma: "#d6338a" };

const $ = (id) => document.getElementById(id);
const say = (texts) => Object.entries(texts).forEach(([id, text]) => ($(id).textContent = text));
const axis = (text, settings) => ({ title: { text }, ...settings });

let colours, status, recordings, newsTimer;
// A new replay replaces this object, so that an answer still on its way finds that it is stale.
// Its session is one subject's calibration and readings, and may span several recordings.
let replay = { session: newSession(null), readings: [], next: 0, playing: false };

function newSession(subject) {
  return { subject, client: null, sent: [], history: [], exported: 0 };
}

// The service cannot be reached, or has forgotten this page's session. `watch` mends both.
class Interrupted extends Error {}

async function ask(path, options = {}, client = null) {
  const headers = { ...options.headers, ...(client && { "X-Client": client }) };
  // No cookie is sent or kept, so that each tab has a calibration of its own.
  const settings = { ...options, headers, credentials: "omit", signal: AbortSignal.timeout(30_000) };
  const response = await fetch(path, settings).catch(() => null);
  if (!response || response.status > 500) throw new Interrupted("It cannot be reached.");
  if (client && response.status === 404) throw new Interrupted("It has restarted.");
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}
const get = async (path, client) => (await ask(path, {}, client)).json();
const pause = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));

function show(id, text) {
  say({ [id]: text });
  $(id).hidden = !text;
}

function announce(text) {
  show("news", text);
  clearTimeout(newsTimer);
  newsTimer = setTimeout(() => show("news", ""), 1000 * NEWS_SECONDS);
}

const guarded = (action, failure) => async () => {
  try {
    await action();
  } catch (error) {
    announce(`${failure} ${error.message}`);
  }
};

// Each chart's latest figure in its light colours, to draw again when the theme changes.
const figures = new Map();

function draw(figure, id) {
  const { data, layout } = recoloured(figure, isDark() ? colours.darkColours : {});
  Plotly.react(id, data, layout, { displayModeBar: false, responsive: true });
}

function plot(id, data, layout = {}) {
  figures.set(id, { data, layout: { template: { layout: colours.theme }, height: 230, dragmode: false, ...layout } });
  draw(figures.get(id), id);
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
  plot("losses", curves, { xaxis: axis("Epoch", { dtick: Math.ceil(losses.length / 8) }), yaxis: axis("Loss") });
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
  plot("shares", [{ type: "pie", labels, values: Object.values(metrics.band_power), marker, hole: 0.45, sort: false, textposition: "inside", insidetextfont: { color: "white" } }]);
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

async function analyze(reading, client) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(reading) };
  return (await ask("analyze", options, client)).json();
}

// Changes to a session take turns, so that its readings reach the service once each, and in order.
let turn = Promise.resolve();
const inTurn = (work) => (turn = turn.then(work, work));

async function send(own) {
  const { session, recording } = own;
  const [subject, video] = [recording.subject, recording.video].map((name) => name.slice(0, 100));
  const reading = { ...own.readings[own.next], sensitivity: Number($("sensitivity").value), subject, video };
  const answer = await analyze(reading, session.client);
  session.client = answer.client;
  session.sent.push(reading);
  session.history = [...session.history, { reading, ...answer }].slice(-WINDOW);
  own.next += 1;
}

// A faster replay sends more readings between two drawings, which cost far more than a reading.
async function step(own) {
  const stop = Math.min(own.next + Number($("speed").value), own.readings.length);
  while (own.next < stop && own === replay) await send(own);
  const logs = await get("research/logs", own.session.client);
  if (own !== replay) return;
  showReading(own.session.history.at(-1));
  showHistory(own.session.history);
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
      const wait = pause(SECONDS_PER_READING);
      if (!own.session.interrupted) await inTurn(() => step(own)).catch((error) => interrupt(own.session, error));
      await wait;
    }
  } finally {
    own.looping = false;
    if (own === replay) setPlaying(false);
  }
  // A recording may be too short to calibrate on. The subject's next one then follows.
  if (own !== replay || own.next < own.readings.length || own.session.sent.length > status.calibration_readings) return;
  if (recordings[own.number + 1]?.subject === own.session.subject) return start(own.number + 1, own.session);
  announce(`This subject has no later recording, and calibration takes ${status.calibration_readings} readings. Choose an earlier one.`);
}

function interrupt(session, error) {
  if (!(error instanceof Interrupted)) throw error;
  session.interrupted = true;
}

// The present replay goes on until the new one's readings have arrived, so a failure loses nothing.
async function start(number, session) {
  const recording = recordings[number];
  try {
    const readings = await get(`recordings/${number}`);
    replay = { number, recording, readings, next: 0, session: session ?? newSession(recording.subject) };
  } finally {
    $("recording").value = replay.number;
  }
  guarded(play, "The replay has stopped.")();
}

const unsaved = () => replay.session.sent.length - replay.session.exported;
const mayDiscard = (why) => !unsaved() || confirm(`${why} The ${unsaved()} readings that you have not exported will be lost. Go on?`);

// A calibration belongs to a person, so it carries over only to another recording of theirs.
async function choose() {
  const number = Number($("recording").value);
  if (recordings[number].subject === replay.session.subject) await start(number, replay.session);
  else if (mayDiscard("Another subject starts a new session.")) await start(number);
  else $("recording").value = replay.number;
}

async function save() {
  const { session } = replay;
  await recover();
  if (session !== replay.session) return;
  const count = session.sent.length;
  const href = URL.createObjectURL(await (await ask("research/export", {}, session.client)).blob());
  Object.assign(document.createElement("a"), { download: "eeg-export.zip", href }).click();
  session.exported = count;
}

async function loadModel(latest) {
  let results;
  [colours, recordings, results] = await Promise.all(["static/theme.json", "recordings", "research/training_results"].map((path) => get(path)));
  say({
    target: latest.target,
    notice: latest.notice,
    validity: latest.validity,
    rule: `Distracted means theta / beta above ${latest.distracted_ratio}, a fixed rule. Confused means p above the baseline plus the margin, or above 0.5 during the first ${latest.calibration_readings} readings. A higher sensitivity has a smaller margin, and so more alerts.`,
  });
  showTraining(results);
  $("recording").replaceChildren(...recordings.map((r, i) => new Option(`Subject ${r.subject}, video ${r.video}, label ${r.label}`, i)));
  await start(0);
  $("play").disabled = $("restart").disabled = false;
}

// The service keeps sessions in memory. The same readings give it the same session again.
async function restore(session) {
  let client = null;
  for (const reading of session.sent) ({ client } = await analyze(reading, client));
  Object.assign(session, { client, interrupted: false });
}

const recover = () =>
  inTurn(async () => {
    const latest = await get("./");
    if (latest.sha256 !== status?.sha256) {
      await loadModel(latest);
      if (status) announce("The service now has another model, so a new session has started.");
    } else if (latest.started_at !== status.started_at || replay.session.interrupted) {
      await restore(replay.session);
      announce("The service is back, and the session goes on.");
    }
    status = latest;
  });

async function watch() {
  for (;;) {
    try {
      await recover();
      show("error", "");
    } catch (error) {
      show("error", `The service has stopped answering. ${error.message} This page keeps your session, and goes on when the service is back.`);
    }
    await pause(WATCH_SECONDS);
  }
}

$("recording").onchange = guarded(choose, "The recording was not changed.");
$("restart").onclick = guarded(() => mayDiscard("This starts a new session.") && start(replay.number), "The session was not restarted.");
$("export").onclick = guarded(save, "Nothing was exported.");
$("play").onclick = guarded(() => (replay.playing ? setPlaying(false) : replay.next < replay.readings.length ? play() : start(replay.number, replay.session)), "The replay has stopped.");
addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
systemTheme.addEventListener("change", () => figures.forEach(draw));
watch();
