// Joins the picker, the slider and the window's size to the charts.

const charts = {};
const stale = new Set();

// Draws once a frame, however fast the slider moves.
function redraw(...keys) {
  if (!stale.size) {
    requestAnimationFrame(() => {
      const due = [...stale];
      stale.clear();
      for (const key of due) charts[key]?.();
    });
  }
  for (const key of keys) stale.add(key);
}

function moveTo(time) {
  state.time = time;
  redraw("drivers", "change");
}

function listSeries(nodes) {
  byId("series").replaceChildren(...nodes.map((node) =>
    new Option(data.names[node], node)));
  if (!nodes.length) byId("series").append(new Option("No match", ""));
}

function pick(node) {
  if (!data.shown.includes(node)) return;
  if (!byId("series").querySelector(`[value="${node}"]`)) {
    byId("search").value = "";
    listSeries(data.shown);
  }
  byId("series").value = state.node = node;
  for (const place of document.querySelectorAll(".picked")) {
    place.textContent = shorten(data.names[node], 60);
  }
  redraw("forecast", "drivers", "change", "trust");
}

byId("series").onchange = ({ target }) => pick(Number(target.value));
byId("search").placeholder =
  `Search ${data.shown.length.toLocaleString("en")} series`;
byId("search").oninput = ({ target }) => {
  const name = (node) => data.names[node].toLowerCase();
  const wanted = target.value.trim().toLowerCase();
  const found = data.shown.filter((node) => name(node).includes(wanted));
  listSeries(found);
  pick(found.find((node) => name(node) === wanted) ??
    (found.includes(state.node) ? state.node : found[0]));
};
for (const tile of document.querySelectorAll("nav button")) {
  tile.onclick = () => goTo(tile.dataset.to);
}

for (const [key, setUp] of Object.entries({
  skill: skillChart,
  forecast: forecastChart,
  drivers: driversChart,
  change: changeChart,
  trust: trustChart,
})) {
  if (data[key]) charts[key] = setUp(data[key]);
  else byId(key).querySelector(".chart").remove();
}
for (const [key, listing] of Object.entries(data.listings)) {
  byId(key).hidden = !listing;
  if (!listing) continue;
  byId(key).querySelector("summary").textContent = listing.summary;
  byId(key).querySelector("table").hidden = !listing.rows.length;
  fillTable(`${key}-rows`, listing.rows);
}
listSeries(data.shown);
pick(state.node);
// The heading is as wide as the page, and the charts don't change its size.
new ResizeObserver(() => redraw(...Object.keys(charts)))
  .observe(document.querySelector("h1"));
