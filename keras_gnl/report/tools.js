// What all charts share. A node is a key of `data.names`.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [BLUE, RED, GRAY] = ["#2166ac", "#c0392b", "#5b6775"];
const [INK, PALE] = ["#1c2530", "#f4f6f9"];
// The picked node, and the slider's place.
const state = { node: data.picked, time: 0 };

function unpack(text, Kind = Float32Array) {
  const chars = atob(text);
  const bytes = new Uint8Array(chars.length).map((_, i) => chars.charCodeAt(i));
  return new Kind(bytes.buffer);
}

// Returns the rows of `width` values that lie end to end in `values`.
function chunks(values, width) {
  return Array.from({ length: width && values.length / width }, (_, i) =>
    values.subarray(i * width, (i + 1) * width));
}

const range = (count) => [...Array(count).keys()];
const signColor = (value) => (value < 0 ? BLUE : RED);

// Writes `digits` significant digits but never rounds whole units.
const number = (value, digits) => String(Math.abs(value) < 10 ** digits
  ? Number(value.toPrecision(digits)) : Math.round(value));

function percent(share, signDisplay = "auto") {
  return share.toLocaleString("en", { style: "percent", signDisplay });
}

// Long texts lose their middle, as similar ones tend to differ at an end.
function shorten(text, limit) {
  const chars = [...text];
  if (chars.length > limit) {
    chars.splice(limit / 2, chars.length - limit + 1, "…");
  }
  return chars.join("");
}

// Plotly reads tags and TeX, so all of the user's text reaches it through here.
function plain(text, limit = 60) {
  return shorten(text, limit).replace(/[&<>$%]/g, (c) =>
    `&#${c.charCodeAt(0)};`);
}

const label = (node, limit) => plain(data.names[node], limit);

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Makes Tab go on from `place`.
function focusOn(place) {
  place.tabIndex = -1;
  place.focus({ preventScroll: true });
}

function goTo(id) {
  focusOn(byId(id));
  byId(id).scrollIntoView({ behavior: "smooth" });
}

// Returns a node's name, as a button if the node can be picked.
function link(node) {
  const title = data.names[node];
  if (!data.shown.includes(node)) return shorten(title, 40);
  const onclick = ({ target }) => {
    // The rows of a table are about to be replaced.
    focusOn(target.closest("table, dd"));
    pick(node);
  };
  const properties = { className: "name", title, onclick };
  return element("button", properties, shorten(title, 40));
}

// A cell is a string, an element or a list of those.
function fillTable(id, rows) {
  byId(id).replaceChildren(...rows.map((cells) => element("tr", {},
    ...cells.map((cell) => element("td", {}, ...[cell].flat())))));
}

// Returns an axis on which `times` lie at 0, 1, 2 and so on.
function timeAxis(id, times, margin) {
  // The hour, or the run, goes on a second line.
  const lines = times.map((time) => shorten(time, 27).split(/(?<=\d) /));
  const longest = Math.max(...lines.flat().map((line) => line.length));
  const room = (byId(id).clientWidth - margin) / (8 * longest + 20);
  const count = Math.min(times.length, Math.max(1, Math.floor(room)));
  const tickvals = range(count).map((i) =>
    Math.floor((i + 0.5) * times.length / count));
  return {
    tickvals,
    ticktext: tickvals.map((i) => lines[i].map((s) => plain(s)).join("<br>")),
    tickangle: 0, ticks: "outside", showgrid: false,
    range: [-0.5, times.length - 0.5],
  };
}

function rule(axis, at, line) {
  const other = axis === "x" ? "y" : "x";
  return {
    type: "line", [`${axis}0`]: at, [`${axis}1`]: at,
    [`${other}ref`]: "paper", [`${other}0`]: 0, [`${other}1`]: 1,
    line: { color: INK, width: 1.5, ...line },
  };
}

// Only a chart that `zooms` has a tool bar, and none traps a scrolling finger.
function plot(id, traces, { xaxis, yaxis, zooms, onclick, ...layout }) {
  const zoom = Boolean(zooms) && matchMedia("(hover: hover)").matches;
  const axis = {
    automargin: true, gridcolor: "#eef1f5", zeroline: false, fixedrange: !zoom,
  };
  Plotly.react(id, traces, {
    width: byId(id).clientWidth,
    height: 250,
    margin: { l: 44, r: 8, t: 10, b: 30 },
    font: { family: "system-ui, sans-serif", color: "#3a4654" },
    dragmode: zoom && "zoom",
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", font: { color: INK } },
    showlegend: false,
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, hoverformat: ".6~g", ...yaxis },
    ...layout,
  }, {
    displaylogo: false,
    displayModeBar: zoom && "hover",
    modeBarButtons: [["toImage", "resetScale2d"]],
  });
  byId(id).removeAllListeners("plotly_click");
  if (onclick) byId(id).on("plotly_click", ({ points }) => onclick(points[0]));
}
