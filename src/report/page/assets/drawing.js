// What the charts share: grouping, colours, axes, and the frame with its menus.

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function fastestBy(rows, keyOf) {
  return [...groupBy(rows, keyOf).values()].map((group) => group.reduce((a, b) => (b.us < a.us ? b : a)));
}

function extent(values) {
  return values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
}

const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

// Eight colours and five shapes, so that forty series differ, and neighbours differ in both.
function look(index) {
  const palette = theme("--palette").split(/\s+/);
  const colour = palette[index % palette.length];
  const pointStyle = ["circle", "rect", "triangle", "rectRot", "triangle"][index % 5];
  const marks = { pointStyle, pointRotation: index % 5 === 4 ? 180 : 0, pointRadius: 4 };
  return { borderColor: colour, backgroundColor: colour, borderWidth: 2, ...marks };
}

// A line that is not data: a roof, a front or a limit.
function guide(label, data, borderDash = []) {
  const pointStyle = borderDash.length > 0 ? "dash" : "line";
  const style = { borderColor: theme("--faint"), borderWidth: 1.5, pointRadius: 0, pointStyle };
  return { type: "line", label, data, borderDash, order: 1, ...style };
}

function short(value) {
  if (value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6)) {
    return Number(value.toPrecision(3)).toExponential();
  }
  return String(Number(value.toPrecision(Math.max(3, String(Math.round(value)).length))));
}

function axis(title, more = {}) {
  return { type: "linear", title: { display: true, text: title }, ...more };
}

function logScale(title, marks, ticks) {
  return axis(title, {
    type: "logarithmic",
    min: marks[0],
    max: marks.at(-1),
    afterBuildTicks: (scale) => (scale.ticks = ticks.map((value) => ({ value }))),
    ticks: { callback: short, maxRotation: 0, autoSkipPadding: 8 },
  });
}

// The multiples `steps` of the powers of `base` that are needed to cover `low` to `high`.
function marksAround(low, high, base, steps) {
  const log = (value) => Math.log(value) / Math.log(base);
  const marks = [];
  for (let power = Math.floor(log(low)) - 2; power <= Math.min(log(high) + 3, 300); power++) {
    marks.push(...steps.map((step) => step * base ** power));
  }
  return marks.filter((mark, i) => marks[i + 1] > low && marks[i - 1] < high);
}

// Over a long range, only the powers of ten get a tick.
function logAxis(title, values) {
  const [low, high] = extent(values.filter((value) => value > 1e-300));
  const marks = marksAround(low / 1.05, high * 1.05, 10, [1, 2, 5]);
  const isPower = (mark) => mark.toExponential(0).startsWith("1");
  return logScale(title, marks, marks.length > 12 ? marks.filter(isPower) : marks);
}

function doublingAxis(title, values) {
  const marks = marksAround(...extent(values), 2, [1]);
  return logScale(title, marks, marks);
}

const pointsOf = (datasets) => datasets.flatMap((dataset) => dataset.data);

// Writes each dataset's `note` to the left of its first point, and lower where two would collide.
const notes = {
  id: "notes",
  afterDatasetsDraw(chart) {
    const { ctx, chartArea } = chart;
    ctx.save();
    Object.assign(ctx, { fillStyle: theme("--faint"), font: "11px system-ui", textAlign: "right" });
    let y = -Infinity;
    chart.data.datasets.forEach((dataset, i) => {
      if (!dataset.note) return;
      const [start] = chart.getDatasetMeta(i).data;
      y = Math.max(start.y, y + 11);
      ctx.fillText(dataset.note, start.x - 16, y, start.x - 20 - chartArea.left);
    });
    ctx.restore();
  },
};

// A plot is { type, datasets, x, y }, and perhaps a title, labels, a height and `sideways`.
function drawPlot(place, plot, name) {
  const box = element(place, "div", { className: "plot" });
  if (plot.height) box.style.height = `${plot.height}px`;
  const canvas = element(box, "canvas", { role: "img", ariaLabel: plot.title ?? name });
  const describe = ({ raw, dataset, formattedValue }) => raw.text ?? `${dataset.label}: ${formattedValue}`;
  new Chart(canvas, {
    type: plot.type,
    data: { labels: plot.labels, datasets: plot.datasets },
    plugins: [notes],
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: plot.sideways ? "y" : "x",
      scales: { x: plot.x, y: plot.y },
      datasets: { line: { clip: 8 }, scatter: { clip: 8 } },
      plugins: {
        title: { display: Boolean(plot.title), text: plot.title },
        legend: {
          position: "bottom",
          labels: { usePointStyle: true, boxWidth: 8, boxHeight: 8, filter: (item) => Boolean(item.text) },
        },
        tooltip: { callbacks: { title: () => "", label: describe } },
      },
    },
  });
}

function clearPlots(place) {
  for (const canvas of place.querySelectorAll("canvas")) Chart.getChart(canvas)?.destroy();
  place.replaceChildren();
}

function addMenu(place, name, options, chosen, onChange) {
  const menu = element(element(place, "label", { textContent: `${name} ` }), "select");
  for (const option of options) element(menu, "option", { textContent: option });
  menu.selectedIndex = chosen;
  menu.onchange = () => onChange(menu.selectedIndex);
}

// A chart is { title, key, menus, plots }. `menus` maps a name to a list of options and the index of
// the first to show, and `plots` is given the chosen ones. `whenSeen` puts the drawing off until then.
function showChart(place, id, chart, whenSeen) {
  const section = element(place, "section", { id });
  element(section, "h2", { textContent: chart.title });
  const controls = element(section, "div", { className: "controls" });
  const plots = element(section, "div", { className: "plots" });
  element(section, "p", { className: "key", textContent: chart.key });
  const menus = Object.entries(chart.menus ?? {});
  const chosen = menus.map(([, [options, first]]) => options[first]);
  const draw = () => {
    clearPlots(plots);
    for (const plot of chart.plots(...chosen)) drawPlot(plots, plot, chart.title);
  };
  menus.forEach(([name, [options, first]], i) => {
    if (options.length < 2) return;
    addMenu(controls, name, options, first, (index) => {
      chosen[i] = options[index];
      draw();
    });
  });
  if (!whenSeen) return draw();
  element(plots, "div", { className: "plot" });
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    draw();
  });
  watcher.observe(section);
}

