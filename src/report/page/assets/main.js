// Fills the page in, and draws the charts again when the run or the colour scheme changes.

function showCharts(chosen) {
  const place = document.getElementById("charts");
  clearPlots(place);
  Object.assign(Chart.defaults, { color: theme("--ink"), borderColor: theme("--line") });
  Chart.defaults.font.family = "system-ui, sans-serif";
  matchMedia("(prefers-color-scheme: dark)").onchange = () => showCharts(chosen);

  const { runs } = data;
  // Thousands of marks take a second to draw, which would hold up the verdict.
  const whenSeen = runs[chosen].rows.length > 3000;
  const sideBySide = compared(runs);
  if (sideBySide) showChart(place, "compared", sideBySide, whenSeen);
  const own = element(place, "div");
  if (runs.length > 1) {
    const controls = element(own, "div", { className: "controls run" });
    addMenu(controls, "Charts of", runs.map((run) => run.title), chosen, showCharts);
  }
  const makers = { roofline, throughput, speedups, pareto, latency, timeline, energy, clocks };
  for (const [id, make] of Object.entries(makers)) {
    const chart = make(runs[chosen], runs);
    if (chart) showChart(own, id, chart, whenSeen);
  }
}

for (const place of document.querySelectorAll(".table")) {
  showTable(place, JSON.parse(place.firstChild.textContent));
}
if (typeof Chart !== "undefined") showCharts(0);
