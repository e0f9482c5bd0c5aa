// Sections 3 and 4. Each function sets one up, and returns what draws it.

// More nodes than this don't fit on a ring.
const RING = 20;
const [MAX_OWN_ARROWS, MAX_OTHER_ARROWS] = [60, 20];

function readEdges({ ends, weights, units, times }) {
  const [nodes, scale] = [unpack(ends, Int32Array), unpack(units)];
  return chunks(unpack(weights, Int8Array), times.length).map((row, i) => ({
    source: nodes[i], target: nodes[scale.length + i], peak: 127 * scale[i],
    at: (time) => row[time] * scale[i],
    // Only the decimals that a byte holds.
    rounded: (time) => Number((row[time] * scale[i])
      .toFixed(Math.min(20, Math.max(0, -Math.log10(scale[i]))))),
  }));
}

// The edges are in the order of their mean absolute weight.
const edges = data.drivers ? readEdges(data.drivers) : [];
const heaviest = (some) => some.reduce((top, e) => Math.max(top, e.peak), 0);
const edgeText = (edge, limit) =>
  `${label(edge.source, limit)} → ${label(edge.target, limit)}`;
const ofPicked = (edge) => [edge.source, edge.target].includes(state.node);

const faint = data.drivers?.faint * heaviest(edges);
const isOn = (edge, time) => Math.abs(edge.rounded(time)) > faint;

// Returns those that are not faint now, the strongest first.
function strongest(some) {
  const size = (edge) => Math.abs(edge.at(state.time));
  return some.filter((edge) => isOn(edge, state.time))
    .sort((a, b) => size(b) - size(a));
}

// Tells whether an edge is "new" or "lost" since the last time with data.
function fate(edge) {
  const { gaps } = data.drivers;
  const before = gaps.slice(0, state.time).lastIndexOf(false);
  const now = isOn(edge, state.time);
  if (gaps[state.time] || before < 0 || now === isOn(edge, before)) return "";
  return now ? "new" : "lost";
}

function weightCells(weight, full) {
  const bar = element("span", { className: "bar" });
  bar.style.width = `${Math.max(1, 40 * Math.abs(weight) / full)}px`;
  bar.style.background = signColor(weight);
  return [bar, number(weight, 2)];
}

function fillList(id, most, some, cells) {
  const rest = some.length - most;
  fillTable(id, [
    ...some.slice(0, most).map(cells),
    ...(rest > 0 ? [[`and ${rest.toLocaleString("en")} more`]] : []),
  ]);
}

// Maps nodes to angles: all if they fit, or else the picked one's neighbours,
// with its drivers on the left. Time moves none of them.
function ringAngles() {
  const turn = (nodes, from, span) => nodes.map((node, i) =>
    [node, from - span * Math.PI * (i + 0.5) / nodes.length]);
  if (data.shown.length <= RING) return new Map(turn(data.shown, Math.PI, 2));
  const [left, right] = [[], []];
  for (const { source, target } of edges.filter(ofPicked)) {
    const [side, node] =
      target === state.node ? [left, source] : [right, target];
    if (side.length < RING / 2 && ![...left, ...right].includes(node)) {
      side.push(node);
    }
  }
  return new Map([
    ...turn(left, 0.6 * Math.PI, -0.8), ...turn(right, 0.4 * Math.PI, 0.8),
  ]);
}

// Returns a bowed arrow, so that the edge the other way has room.
function arrow(edge, [x0, y0], [x1, y1], full) {
  const weight = edge.rounded(state.time);
  const [dx, dy] = [x1 - x0, y1 - y0];
  const gap = 8 / Math.hypot(dx, dy);
  const along = range(11).map((i) => gap + (1 - 3.2 * gap) * i / 10);
  const bow = (t) => 0.25 * t * (1 - t);
  const width = 0.7 + 3.5 * Math.abs(weight) / full;
  return {
    x: along.map((t) => x0 + t * dx + bow(t) * dy),
    y: along.map((t) => y0 + t * dy - bow(t) * dx),
    mode: "lines+markers", opacity: ofPicked(edge) ? 1 : 0.25,
    line: { color: signColor(weight), width },
    marker: {
      symbol: "triangle-up", angleref: "previous", opacity: 1,
      size: along.map((_, i) => (i > 9) * (5 + 2 * width)),
      line: { width: 0 },
    },
    text: `${edgeText(edge)}: ${number(weight, 2)}`, hoverinfo: "text",
  };
}

function drawRing() {
  const width = byId("drivers-plot").clientWidth;
  const height = Math.min(380, width);
  const limit = width < 400 ? 8 : 14;
  const angles = ringAngles();
  const longest = Math.max(0, ...[...angles.keys()].map((node) =>
    Math.min(limit, data.names[node].length)));
  const radius = Math.min(width / 2 - 8 * longest - 14, height / 2 + 20);
  const points = new Map([[state.node, [0, 0]]]);
  for (const [node, angle] of angles) {
    const y = (height / 2 - 34) * Math.sin(angle);
    points.set(node, [radius * Math.cos(angle), y]);
  }
  const among = edges.filter(({ source, target }) =>
    points.has(source) && points.has(target));
  const drawn = [
    ...strongest(among.filter((edge) => !ofPicked(edge)))
      .slice(0, MAX_OTHER_ARROWS),
    ...strongest(among.filter(ofPicked)).slice(0, MAX_OWN_ARROWS),
  ];
  const nodes = [...points.keys()];
  // Many arrows would run through the centre's name.
  const named = (node) => angles.has(node) || angles.size <= 6;
  const side = ([x, y]) => {
    if (!x && !y) return "top center";
    const end = y > 0 ? "top" : "bottom";
    const row = Math.abs(y) > 0.3 * height ? end : "middle";
    return `${row} ${x > 0 ? "right" : "left"}`;
  };
  plot("drivers-plot", [
    ...drawn.map((edge) => arrow(
      edge, points.get(edge.source), points.get(edge.target), heaviest(among))),
    {
      x: nodes.map((node) => points.get(node)[0]),
      y: nodes.map((node) => points.get(node)[1]),
      mode: "markers+text", customdata: nodes, cliponaxis: false,
      text: nodes.map((node) => (named(node) ? label(node, limit) : "")),
      textposition: nodes.map((node) => side(points.get(node))),
      textfont: { color: INK, size: 13, shadow: "auto" },
      hovertext: nodes.map((node) => label(node)), hoverinfo: "text",
      marker: {
        size: 15, line: { color: INK, width: 1.5 },
        color: nodes.map((node) => (node === state.node ? INK : "white")),
      },
    },
  ], {
    height, margin: { l: 0, r: 0, t: 0, b: 0 },
    xaxis: { visible: false, range: [-width / 2, width / 2] },
    yaxis: { visible: false, range: [-height / 2, height / 2] },
    onclick: ({ customdata }) => pick(customdata),
  });
}

function driversChart({ times, listed, partners }) {
  const slider = byId("time");
  slider.max = state.time = times.length - 1;
  slider.oninput = () => moveTo(slider.valueAsNumber);
  byId("earlier").onclick = () => moveTo(Math.max(state.time - 1, 0));
  byId("later").onclick = () => moveTo(Math.min(state.time + 1, slider.max));
  // A label of changing width would move the slider under the pointer.
  byId("time-label").style.width =
    `${Math.max(...times.map((time) => time.length)) + 2}ch`;
  byId("partners").hidden = !partners;
  byId("around").hidden = data.shown.length <= RING;
  const pairs = unpack(partners?.ends ?? "", Int32Array);
  const together = unpack(partners?.weights ?? "");
  const list = (id, some, name, full) => fillList(id, listed,
    strongest(some), (edge) =>
      [name(edge), ...weightCells(edge.rounded(state.time), full)]);
  return () => {
    slider.value = state.time;
    byId("time-label").textContent = times[state.time];
    slider.setAttribute("aria-valuetext", times[state.time]);
    const own = edges.filter(ofPicked);
    const full = heaviest(own);
    const having = (end) => own.filter((edge) => edge[end] === state.node);
    list("driver-rows", having("target"), (edge) => link(edge.source), full);
    list("follower-rows", having("source"), (edge) => link(edge.target), full);
    const named = (edge) => [link(edge.source), " → ", link(edge.target)];
    list("leader-rows", edges, named, heaviest(edges));
    fillList("change-rows", listed, edges.filter(fate),
      (edge) => [named(edge), fate(edge)]);
    fillTable("partner-rows", range(together.length)
      .filter((i) => pairs[together.length + i] === state.node)
      .map((i) => [link(pairs[i]), ...weightCells(together[i], 1)]));
    drawRing();
  };
}

function changeChart({ times, moved, rows }) {
  const { places, needed } = data.drivers;
  const shares = unpack(moved);
  // Edges that are strong at the same times become neighbours.
  const pattern = (edge) => places.map((_, time) =>
    Number(Math.abs(edge.at(time)) < edge.peak / 2)).join("");
  byId("own-edges").onchange = () => redraw("change");
  return () => {
    const drawn = byId("own-edges").checked
      ? edges.filter(ofPicked).slice(0, rows) : needed.map((i) => edges[i]);
    drawn.sort((a, b) => pattern(a).localeCompare(pattern(b)));
    const narrow = byId("change-plot").clientWidth < 500;
    const [full, tall] = [heaviest(drawn), 17 * Math.max(3, drawn.length)];
    plot("change-plot", [{
      type: "bar", x0: 0.5, y: shares, yaxis: "y2", marker: { color: GRAY },
      hovertext: times.slice(1).map((time) => plain(time)),
      hovertemplate: "%{y:.0%} moved by %{hovertext}<extra></extra>",
    }, {
      type: "heatmap", x: places, zmin: -full, zmax: full, ygap: 2,
      z: drawn.map((edge) => places.map((_, time) => edge.rounded(time))),
      text: drawn.map((edge) => {
        const name = edgeText(edge);
        return places.map((place) => `${name}<br>${plain(times[place])}`);
      }),
      hovertemplate: "%{text}: %{z:.2~g}<extra></extra>",
      colorscale: [[0, BLUE], [0.5, PALE], [1, RED]],
      colorbar: {
        title: { text: "Weight" }, thickness: 10, outlinewidth: 0,
        ...(narrow && { orientation: "h", nticks: 3 }),
      },
    }], {
      height: tall + (narrow ? 180 : 130), bargap: 0,
      xaxis: timeAxis("change-plot", times, narrow ? 110 : 240),
      yaxis: {
        domain: [0, tall / (tall + 80)], range: [drawn.length - 0.5, -0.5],
        tickvals: range(drawn.length), showgrid: false,
        ticktext: drawn.map((edge) => edgeText(edge, narrow ? 7 : 18)),
        tickfont: { size: narrow ? 10 : 12 }, ticklabelstandoff: 6,
      },
      yaxis2: {
        domain: [1 - 64 / (tall + 80), 1], fixedrange: true, nticks: 3,
        range: [0, Math.max(0.1, ...shares)], tickformat: ".0%",
        title: { text: "Moved", font: { size: 12 } },
      },
      shapes: [rule("x", places[state.time])],
      onclick: ({ x, curveNumber }) => {
        // A bar lies between two times, and leads to the graph after it.
        moveTo(places.findIndex((place) => place >= x));
        if (!curveNumber) goTo("drivers");
      },
    });
  };
}
