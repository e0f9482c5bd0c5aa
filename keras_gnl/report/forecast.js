// Sections 1, 2 and 5. Each function sets one up, and returns what draws it.

function skillChart({ methods, steps, mae, table }) {
  fillTable("skill-rows", table);
  const single = steps.length === 1;
  const traces = chunks(unpack(mae), steps.length).map((y, i) => ({
    type: single ? "bar" : "scatter", mode: "lines+markers",
    name: methods[i], x: steps, y,
  }));
  return () => plot("skill-plot", traces, {
    height: 210, colorway: [BLUE, GRAY, RED, "#c99700"], showlegend: true,
    hovermode: "x unified",
    xaxis: {
      title: { text: "Steps ahead" }, dtick: Math.ceil(steps.length / 12),
    },
    yaxis: { title: { text: "MAE" }, rangemode: "tozero" },
  });
}

// `rows` are the picked series' values as text, one for each step.
function explain(rows) {
  const parts = data.parts?.[state.node] ?? [];
  byId("why").hidden = !parts.length;
  const ends = rows.filter((_, i) => !i || i === rows.length - 1);
  byId("why-head").replaceChildren(element("tr", {},
    ...["Part", ...ends.map(([time]) => time)]
      .map((text) => element("th", {}, text))));
  // What is added to the level gets three digits of the largest such part.
  const largest = Math.max(
    ...parts.slice(1).flatMap(([, ...values]) => values.map(Math.abs)), 1e-18);
  const signed = (value) => value.toLocaleString("en", {
    signDisplay: "exceptZero", useGrouping: false,
    maximumFractionDigits: Math.max(0, 2 - Math.floor(Math.log10(largest))),
  });
  fillTable("why-rows", [
    ...parts.map(([part, ...values], i) => [
      typeof part === "string" ? part : ["Edge from ", link(part)],
      ...values.map((value) => (i ? signed(value) : number(value, 4))),
    ]),
    ["Forecast", ...ends.map(([, forecast]) => forecast)],
  ]);
}

function forecastChart(chart) {
  const { past, coming, axis, interval, ahead, values, double } = chart;
  const series = chunks(unpack(values, double ? Float64Array : Float32Array),
    past.length + 3 * coming.length);
  const single = coming.length === 1;
  const bound = { x: coming, mode: "lines", line: { width: 0, color: BLUE } };
  const answer = byId("forecast").querySelector(".answer");
  const ofFirstPick = answer.textContent;
  return () => {
    const own = series[data.shown.indexOf(state.node)];
    const [forecast, lower, upper] =
      chunks(own.subarray(past.length), coming.length);
    const rows = coming.map((time, i) =>
      [String(time), ...[forecast, lower, upper].map((y) => number(y[i], 4))]);
    fillTable("forecast-rows", rows);
    explain(rows);
    const [, end, least, most] = rows.at(-1);
    answer.textContent = state.node === data.picked ? ofFirstPick
      : `After ${ahead}, “${shorten(data.names[state.node], 60)}” is ` +
        `forecast at ${end} (${interval} ${least} to ${most}).`;
    plot("forecast-plot", [
      { ...bound, name: "Lower", y: lower, showlegend: false },
      {
        ...bound, name: interval, y: upper, showlegend: !single,
        fill: "tonexty", fillcolor: `${BLUE}33`,
        hovertemplate: "%{y}<extra>Upper</extra>",
      },
      {
        name: single ? `Forecast and ${interval}` : "Forecast",
        x: coming, y: forecast, mode: "lines+markers",
        line: { color: BLUE }, marker: { size: single ? 8 : 4 },
        // A band over one step has no width, so a bar stands in for it.
        error_y: {
          visible: single, color: BLUE, symmetric: false,
          array: [upper[0] - forecast[0]], arrayminus: [forecast[0] - lower[0]],
        },
      },
      {
        name: "History", x: past, y: own.subarray(0, past.length),
        mode: "lines+markers", line: { color: GRAY, width: 1.5 },
        marker: { size: 3 },
      },
    ], {
      height: 300, showlegend: true, zooms: true, hovermode: "x unified",
      hoverlabel: { namelength: -1 }, xaxis: { title: { text: axis } },
    });
  };
}

function trustChart(chart) {
  const { times, promise, counts, bounds } = chart;
  const series = chunks(unpack(chart.series), 3);
  const record = (node) => series[data.shown.indexOf(node)];
  const excess = (node) => record(node)[0] / record(node)[1] - 1;
  const weakest = chart.weakest.flatMap((node, i) => [
    i ? ", " : "", link(node), ` (error ${percent(excess(node), "always")})`,
  ]);
  const points = weakest.length ? [["Weakest series", weakest]] : [];
  for (const [term, text] of [...points, ...chart.points]) {
    byId("points").append(
      element("dt", {}, term), element("dd", {}, ...[text].flat()));
  }
  const coverage = unpack(chart.coverage);
  const least = Math.min(promise - 0.1, ...coverage.filter(Number.isFinite));
  const middles = counts.map((_, i) => (bounds[i] + bounds[i + 1]) / 2);
  return () => {
    const [mae, naive, held] = record(state.node);
    byId("record").textContent = Number.isNaN(mae)
      ? "This series has no scored value."
      : `Its past error was ${number(mae, 4)} against ${number(naive, 4)} ` +
        `for naive, and its interval held ${percent(held)} of the values.`;
    plot("coverage-plot", [{
      y: coverage, text: times.map((time) => plain(time)),
      mode: "lines+markers", line: { color: BLUE }, cliponaxis: false,
      hovertemplate: "From %{text}: %{y:.1%}<extra></extra>",
    }], {
      xaxis: timeAxis("coverage-plot", times, 60),
      yaxis: { tickformat: ".0%", range: [least - 0.02, 1] },
      shapes: [rule("y", promise, { color: GRAY, dash: "dash" })],
    });
    const own = [Math.min(1, excess(state.node))].filter(Number.isFinite);
    plot("ratio-plot", [{
      type: "bar", x: middles, y: counts,
      marker: { color: middles.map(signColor) },
      hovertemplate: "%{y} series near %{x:+.0%}<extra></extra>",
    }], {
      bargap: 0.08, margin: { l: 44, r: 8, t: 24, b: 30 },
      xaxis: { tickformat: ".0%", title: { text: "← less error · more →" } },
      yaxis: {
        title: { text: "Series" }, dtick: Math.max(...counts) < 8 ? 1 : null,
      },
      shapes: own.map((x) => rule("x", x)),
      annotations: own.map((x) => ({
        text: label(state.node, 20), x, showarrow: false,
        yref: "paper", y: 1, yanchor: "bottom",
      })),
    });
  };
}
