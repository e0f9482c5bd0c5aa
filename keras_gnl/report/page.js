// Draws the report's charts. Nodes are positions in `data.names`.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [BLUE, GRAY, ORANGE] = ["#2563b8", "#5b6775", "#d2601a"];
const COLORS = [BLUE, ORANGE, "#1b9e77", "#8b5cc6", "#d6458f", "#b8960c", GRAY];

// Decodes base64 float32 values into rows of `width` numbers.
function unpack(text, width) {
  const bytes = Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
  return chunks([...new Float32Array(bytes.buffer)], width);
}

function chunks(items, size) {
  return Array.from({ length: items.length / size }, (_, i) =>
    items.slice(i * size, (i + 1) * size));
}

// Plotly reads tags and TeX in labels, so every name reaches it through here.
// Long names lose their middle, as similar ones tend to differ at an end.
function label(node, limit = 60) {
  const chars = [...data.names[node]];
  if (chars.length > limit) {
    chars.splice(limit / 2, chars.length - limit + 1, "…");
  }
  return chars.join("").replace(/[&<>$]/g, (c) => `&#${c.charCodeAt(0)};`);
}

function fillTable(id, rows) {
  byId(id).replaceChildren();
  for (const cells of rows) {
    const row = byId(id).insertRow();
    for (const cell of cells) row.insertCell().textContent = cell;
  }
}

function plot(id, traces, { xaxis, yaxis, ...layout }) {
  const axis = { automargin: true, gridcolor: "#eef1f5", zeroline: false };
  Plotly.react(id, traces, {
    height: 360,
    margin: { l: 50, r: 36, t: 30, b: 40 },
    modebar: { orientation: "v" },
    font: { family: "system-ui, sans-serif", color: "#3a4654" },
    colorway: COLORS,
    hovermode: "x unified",
    hoverlabel: { namelength: -1 },
    legend: { orientation: "h", y: 1.02, yanchor: "bottom" },
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, hoverformat: ".6~g", ...yaxis },
    ...layout,
  }, {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
  });
}

function drawSkill({ methods, steps, mae, table }) {
  fillTable("skill-rows", table);
  const traces = unpack(mae, steps.length).map((y, i) => ({
    type: steps.length === 1 ? "bar" : "scatter",
    name: methods[i], x: steps, y,
  }));
  plot("skill-plot", traces, {
    height: 250,
    colorway: [BLUE, GRAY, ORANGE],
    xaxis: {
      title: { text: "Steps ahead" }, dtick: Math.ceil(steps.length / 12),
    },
    yaxis: { title: { text: "MAE" }, rangemode: "tozero" },
  });
}

function drawOutlook(chart) {
  const { past, coming } = chart;
  const series = unpack(chart.values, past.length + 3 * coming.length);
  const picker = byId("outlook-node");
  picker.append(...chart.nodes.map((node) => new Option(data.names[node])));
  picker.selectedIndex = chart.selected;
  picker.onchange = () => {
    const values = series[picker.selectedIndex];
    const [forecast, lower, upper] =
      chunks(values.slice(past.length), coming.length);
    const bound = { x: coming, mode: "lines", line: { width: 0, color: BLUE } };
    const shade = "rgba(37, 99, 184, 0.2)";
    const single = coming.length === 1;
    plot("outlook-plot", [
      { ...bound, name: "Lower", y: lower, showlegend: false },
      {
        ...bound, name: chart.interval, y: upper, showlegend: !single,
        fill: "tonexty", fillcolor: shade,
        hovertemplate: "%{y}<extra>Upper</extra>",
      },
      {
        name: single ? `Forecast and ${chart.interval}` : "Forecast",
        x: coming, y: forecast, mode: "lines+markers",
        line: { color: BLUE }, marker: { size: single ? 8 : 4 },
        // A band over one step has no width, so a bar stands in for it.
        error_y: {
          visible: single, color: BLUE, symmetric: false,
          array: [upper[0] - forecast[0]], arrayminus: [forecast[0] - lower[0]],
        },
      },
      {
        name: "History", x: past, y: values.slice(0, past.length),
        mode: "lines+markers", line: { color: GRAY, width: 1.5 },
        marker: { size: 3 },
      },
    ], { xaxis: { title: { text: chart.axis } } });
  };
  picker.onchange();
}

function drawDrivers({ times, sources, targets, weights, limit, listed }) {
  const maps = chunks(unpack(weights, targets.length), sources.length);
  const text = sources.map((source) =>
    targets.map((target) => `${label(source)} → ${label(target)}`));
  // Cells sit at positions, so that names such as "10" never become numbers.
  const axis = (title, nodes) => ({
    title: { text: title, standoff: 12 }, showgrid: false,
    ticks: "outside", tickcolor: "white",
    tickvals: nodes.map((_, i) => i),
    ticktext: nodes.map((node) => label(node, 20)),
    tickfont: { size: nodes.length > 20 ? 10 : 12 },
  });
  const slider = byId("drivers-time");
  slider.max = times.length - 1;
  slider.value = slider.max;
  slider.oninput = () => {
    const time = slider.valueAsNumber;
    byId("drivers-label").textContent = times[time];
    byId("drivers-caption").textContent =
      `${listed[time].length ? "Strongest" : "No"} edges at this time`;
    fillTable("drivers-rows", listed[time].map(([source, target, weight]) =>
      [data.names[source], data.names[target], weight]));
    plot("drivers-plot", [{
      type: "heatmap", z: maps[time], zmin: -limit, zmax: limit, text,
      xgap: 1, ygap: 1,
      colorscale: [[0, ORANGE], [0.5, "#f4f6f9"], [1, BLUE]],
      colorbar: { title: { text: "Weight" }, thickness: 12, outlinewidth: 0 },
      hovertemplate: "%{text}<br>%{z:.3~g}<extra></extra>",
    }], {
      height: Math.max(420, 160 + 13 * sources.length),
      hovermode: "closest",
      modebar: { orientation: "h" },
      uirevision: "keep the zoom",
      xaxis: axis("Target", targets),
      yaxis: { ...axis("Source", sources), autorange: "reversed" },
    });
  };
  slider.oninput();
}

function drawChange({ times, edges, weights, marked }) {
  const traces = unpack(weights, times.length).map((y, i) => ({
    name: edges[i].map((node) => label(node, 30)).join(" → "),
    x: times, y, mode: "lines",
  }));
  plot("change-plot", traces, {
    showlegend: true,
    yaxis: { title: { text: "Weight" }, rangemode: "tozero" },
    shapes: marked.length ? [{
      type: "rect", x0: marked[0], x1: marked[1], yref: "paper", y0: 0, y1: 1,
      layer: "below", fillcolor: "#dde2e9", line: { width: 0 },
    }] : [],
  });
}

for (const [key, draw] of Object.entries({
  skill: drawSkill,
  outlook: drawOutlook,
  drivers: drawDrivers,
  change: drawChange,
})) {
  if (data[key]) draw(data[key]);
  else byId(key).remove();
}
