// Each function makes one chart of a run, or nothing if the run has no data for it.

const data = JSON.parse(document.getElementById("data").textContent);

// A precision looks the same in every chart.
const precisions = [...new Set(data.runs.flatMap((run) => run.rows.map((row) => row.precision)))];
const precisionLook = (name) => look(precisions.indexOf(name));

const groupOf = (row) => `${row.caseTitle}, ${row.size}`;
const titleOf = (row) => `${row.precision} ${row.kernel}`;
const batchOf = (row) => row.shape[0];
const kernelRows = (run) => run.rows.filter((row) => row.tflops > 0 && !row.steps);
const firstOption = (groups) => [[...groups.keys()], 0];
const lastOption = (groups) => [[...groups.keys()], groups.size - 1];

function point(row, x, y, figure) {
  return { x, y, text: `${groupOf(row)}, ${titleOf(row)}: ${figure}` };
}

// One dataset for each precision, whose marks are hollow off the Tensor Cores.
function marksByPrecision(rows, pointOf) {
  return [...groupBy(rows, (row) => row.precision)].flatMap(([precision, all]) =>
    [true, false]
      .map((tensor) => all.filter((row) => row.tensor === tensor))
      .filter((some) => some.length > 0)
      .map((some, i) => ({
        ...precisionLook(precision),
        ...(some[0].tensor ? {} : { backgroundColor: "transparent" }),
        label: i === 0 ? precision : "",
        borderWidth: 1.5,
        data: some.map(pointOf),
      })),
  );
}

// One line for each key, through its fastest row at each batch.
function linesByBatch(rows, keyOf, lookOf, figure, unit) {
  return [...groupBy(rows, keyOf)].map(([label, all], i) => ({
    ...lookOf(label, i),
    label,
    data: fastestBy(all, batchOf)
      .sort((a, b) => batchOf(a) - batchOf(b))
      .map((row) => point(row, batchOf(row), row[figure], `${short(row[figure])}${unit}`)),
  }));
}

const batchAxis = (datasets) => doublingAxis("Batch (rows of X)", pointsOf(datasets).map((p) => p.x));

// A library picks the hardware for FP64, which on some cards is the Tensor Cores.
function hollowKey(run, rows) {
  const fp64 = rows.some((row) => row.precision === "fp64") ? ", or in fp64" : "";
  return `Filled marks ran on ${run.tensorUnit}, and hollow ones on ${run.plainUnit}${fp64}.`;
}

function roofline(run) {
  // The whole MLP would only hide layer 1, which is nearly all of its work.
  const hidden = run.rows.some((row) => row.case === "layer1") ? "mlp" : null;
  const known = kernelRows(run).filter((row) => row.intensity > 0 && row.case !== hidden);
  const rows = fastestBy(known, (row) => `${groupOf(row)} ${row.precision} ${row.tensor}`);
  if (rows.length === 0 || run.peaks.length === 0 || !(run.gbps > 0)) return null;
  const ridge = (tflops) => (tflops * 1000) / run.gbps;
  const peaks = [...groupBy(run.peaks, (peak) => Number(short(peak.tflops)))].sort((a, b) => b[0] - a[0]);
  const x = logAxis("Arithmetic intensity (FLOP/byte)", [...rows.map((row) => row.intensity), 4 * ridge(peaks[0][0])]);
  const y = logAxis("Speed (TFLOPS)", [...rows.map((row) => row.tflops), 1.5 * peaks[0][0]]);
  const roofs = peaks.map(([tflops, units]) => ({
    ...guide("", [{ x: ridge(tflops), y: tflops }, { x: x.max, y: tflops }]),
    note: `${units.map((peak) => peak.unit).join("/").replaceAll("/tensor-", "/")}: ${short(tflops)}`,
  }));
  const lowest = Math.max(x.min, ridge(y.min));
  const slope = [{ x: lowest, y: (lowest * run.gbps) / 1000 }, { x: ridge(peaks[0][0]), y: peaks[0][0] }];
  const marks = marksByPrecision(rows, (row) => point(row, row.intensity, row.tflops, `${short(row.tflops)} TFLOPS`));
  return {
    title: "Roofline",
    key:
      `The fastest row of each size and precision. ${hollowKey(run, rows)} ` +
      `The slope is the DRAM's ${short(run.gbps)} GB/s, and each level is a unit's peak.`,
    plots: () => [{ type: "scatter", datasets: [...marks, guide("", slope), ...roofs], x, y, height: 460 }],
  };
}

function throughput(run, runs) {
  const familyOf = (row) => (row.case === "gemm" ? `N = ${row.shape[1]}, K = ${row.shape[2]}` : row.caseTitle);
  const batched = (one) => kernelRows(one).filter((row) => batchOf(row) > 0);
  const families = groupBy(batched(run), familyOf);
  for (const [name, rows] of families) {
    if (new Set(rows.map(batchOf)).size < 2) families.delete(name);
  }
  if (families.size === 0) return null;
  const plain = (label, i) => look(i);
  const views = new Map();
  const lines = (rows, keyOf, lookOf) => linesByBatch(rows, keyOf, lookOf, "tflops", " TFLOPS");
  views.set("Each precision's fastest", (family) => lines(families.get(family), (row) => row.precision, precisionLook));
  for (const precision of new Set(batched(run).map((row) => row.precision))) {
    const wanted = (row) => row.precision === precision;
    views.set(`Kernels in ${precision}`, (family) => lines(families.get(family).filter(wanted), (row) => row.kernel, plain));
    if (runs.length < 2) continue;
    views.set(`Runs in ${precision}`, (family) => {
      const rowsOf = (one) => batched(one).filter((row) => wanted(row) && familyOf(row) === family);
      return lines(runs.flatMap((one) => rowsOf(one).map((row) => ({ ...row, run: one.title }))), (row) => row.run, plain);
    });
  }
  return {
    title: "Speed against batch",
    key: "A line rises with the batch while memory bounds it, and levels off where compute does.",
    menus: { Case: firstOption(families), Lines: firstOption(views) },
    plots(family, view) {
      const datasets = views.get(view)(family);
      const y = logAxis("Speed (TFLOPS)", pointsOf(datasets).map((p) => p.y));
      return [{ type: "line", datasets, x: batchAxis(datasets), y }];
    },
  };
}

function speedups(run) {
  const isLayer = (row) => ["layer1", "layer2"].includes(row.case) && row.speedup > 0 && batchOf(row) > 0;
  const rows = kernelRows(run).filter(isLayer);
  if (rows.every((row) => row.precision === "fp32")) return null;
  const layers = [...groupBy(rows, (row) => row.caseTitle)].map(([name, all]) => ({
    title: `${name}: N = ${all[0].shape[1]}, K = ${all[0].shape[2]}`,
    datasets: linesByBatch(all, (row) => row.precision, precisionLook, "speedup", " times as fast"),
  }));
  const [, most] = extent(layers.flatMap((layer) => pointsOf(layer.datasets).map((p) => p.y)));
  const y = axis("Speed-up over FP32 (times)", { min: 0, suggestedMax: most });
  return {
    title: "Each layer's speed-up",
    key: `${run.title}: each precision's fastest row over the fastest FP32 row on ${run.plainUnit}, before the cast.`,
    plots: () => layers.map((layer) => ({ ...layer, type: "line", x: batchAxis(layer.datasets), y })),
  };
}

// The rows that no other beats in both error and speed, by rising error.
function paretoFront(rows) {
  const front = [];
  for (const row of [...rows].sort((a, b) => a.error - b.error || b.tflops - a.tflops)) {
    if (front.length === 0 || row.tflops > front.at(-1).tflops) front.push(row);
  }
  return front;
}

function pareto(run) {
  const groups = groupBy(run.rows.filter((row) => row.error >= 0 && !row.steps), groupOf);
  for (const [name, rows] of groups) {
    if (rows.length < 2 || !rows.some((row) => row.tflops > 0)) groups.delete(name);
  }
  if (groups.size === 0) return null;
  return {
    title: "Speed against error",
    key:
      "Up and to the left is better, and no row beats one on the front in both. " +
      `${hollowKey(run, run.rows)} A dotted line is a format that has an error here but no time. An exact row is at the left edge.`,
    menus: { Size: lastOption(groups) },
    plots(group) {
      const all = groups.get(group);
      const timed = all.filter((row) => row.tflops > 0);
      const errors = [...all.map((row) => row.error), run.budget].filter((error) => error > 0);
      const x = logAxis("Relative error against FP64", errors.length > 0 ? errors : [1e-7]);
      const y = logAxis("Speed (TFLOPS)", timed.map((row) => row.tflops));
      const at = (row) => Math.max(row.error, x.min);
      const pointOf = (row) => point(row, at(row), row.tflops, `${short(row.tflops)} TFLOPS, error ${short(row.error)}`);
      const untimed = all.filter((row) => !(row.tflops > 0)).map((row) => ({
        ...guide("", [y.min, y.max].map((end) => point(row, at(row), end, `error ${short(row.error)}, no time`)), [2, 3]),
        ...precisionLook(row.precision),
        label: `${row.precision} (no time)`,
      }));
      const front = { ...guide("Pareto front", paretoFront(timed).map(pointOf)), stepped: "before" };
      const budget = guide("Budget", [y.min, y.max].map((end) => ({ x: run.budget, y: end })), [6, 4]);
      const applies = run.budget > 0 && !(run.byTop1 && all[0].case === "mlp");
      const datasets = [...marksByPrecision(timed, pointOf), ...untimed, front, ...(applies ? [budget] : [])];
      return [{ type: "scatter", datasets, x, y }];
    },
  };
}

const STEPS = ["Upload", "Cast", "Kernels", "Download"];
const tripOf = (row) => `${row.size}, ${row.precision}`;
const stepLook = (step) => ({ label: STEPS[step], backgroundColor: look(step).backgroundColor, pointStyle: "rect" });

function latency(run) {
  const groups = groupBy(run.rows.filter((row) => row.steps), tripOf);
  if (groups.size === 0) return null;
  return {
    title: "Latency from host to host",
    key: "The device time of each step, and the time that the caller waits. Where steps overlap, that is less than their sum.",
    menus: { Size: lastOption(groups) },
    plots(group) {
      const rows = groups.get(group);
      const steps = STEPS.map((_, step) => ({ ...stepLook(step), stack: "steps", data: rows.map((row) => row.steps[step]) }));
      const wait = { label: "Caller's wait", stack: "wait", pointStyle: "rect", backgroundColor: theme("--faint"), barPercentage: 0.4, data: rows.map((row) => row.us) };
      const x = axis("Time (µs)", { stacked: true });
      const labels = rows.map((row) => row.kernel);
      return [{ type: "bar", sideways: true, labels, datasets: [...steps, wait], x, y: { stacked: true }, height: 340 }];
    },
  };
}

// A chunk's upload follows the one before it, and its cast waits for that and for the last kernel.
function layOut(steps, chunks, uploadLane, computeLane) {
  const bars = STEPS.map(() => []);
  const add = (step, lane, start, us) => {
    bars[step].push({ x: [start, start + us], y: lane, text: `${STEPS[step]}: ${short(us)} µs` });
    return start + us;
  };
  let uploaded = 0;
  let computed = 0;
  for (const share of chunks) {
    uploaded = add(0, uploadLane, uploaded, share * steps[0]);
    computed = add(1, computeLane, Math.max(uploaded, computed), share * steps[1]);
    computed = add(2, computeLane, computed, share * steps[2]);
  }
  add(3, computeLane, computed, steps[3]);
  return bars;
}

// Each chunk's share of the batch, from a label such as "mma, 8 x 512", which a colon and the
// configuration may follow. The last may be short.
function chunksOf(row) {
  const [, count, rows] = (/^[^:]*, (\d+) x (\d+)(?::|$)/.exec(row.label) ?? [0, 0, 0]).map(Number);
  if (count < 2 || count > 4096 || (count - 1) * rows >= batchOf(row)) return [];
  return Array.from({ length: count }, (_, i) => Math.min(rows, batchOf(row) - i * rows) / batchOf(row));
}

function timeline(run) {
  const groups = groupBy(run.rows.filter((row) => row.steps && chunksOf(row).length > 0), tripOf);
  if (groups.size === 0) return null;
  return {
    title: "Overlapped streams",
    key:
      "Above, the same bytes on one stream. Below, chunks go up while earlier ones are computed. The bars are laid " +
      "out from each step's measured total; gemmscope profile --timeline records a true trace.",
    menus: { Size: lastOption(groups) },
    plots(group) {
      const [row] = groups.get(group);
      const serial = run.rows.find((other) => other.steps && other.kernel === "bytes" && tripOf(other) === group);
      const parts = [layOut(row.steps, chunksOf(row), "Upload stream", "Compute stream")];
      if (serial) parts.push(layOut(serial.steps, [1], "One stream", "One stream"));
      const datasets = STEPS.map((_, step) => ({
        ...stepLook(step),
        grouped: false,
        borderColor: theme("--paper"),
        borderWidth: { right: 1 },
        borderSkipped: false,
        data: parts.flatMap((bars) => bars[step]),
      }));
      const labels = [...(serial ? ["One stream"] : []), "Upload stream", "Compute stream"];
      return [{ type: "bar", sideways: true, labels, datasets, x: axis("Time (µs)"), y: {}, height: 240 }];
    },
  };
}

function energy(run) {
  const groups = groupBy(run.rows.filter((row) => row.joules > 0), groupOf);
  if (groups.size === 0) return null;
  return {
    title: "Energy",
    key: "Of one call under steady load, idle power included.",
    menus: { Size: lastOption(groups) },
    plots(group) {
      const rows = [...groups.get(group)].sort((a, b) => a.joules - b.joules);
      const backgroundColor = rows.map((row) => precisionLook(row.precision).backgroundColor);
      const bars = rows.map((row) => point(row, 1000 * row.joules, titleOf(row), `${short(1000 * row.joules)} mJ`));
      const datasets = [{ label: "", backgroundColor, data: bars }];
      const x = axis("Energy of a call (mJ)");
      const y = { ticks: { autoSkip: false } };
      return [{ type: "bar", sideways: true, labels: rows.map(titleOf), datasets, x, y, height: Math.min(90 + 22 * rows.length, 2000) }];
    },
  };
}

function clocks(run) {
  const groups = groupBy(run.rows.filter((row) => row.trace), groupOf);
  if (groups.size === 0) return null;
  return {
    title: "Clocks over time",
    key: "Each precision's fastest row under steady load, until it settled.",
    menus: { Size: lastOption(groups) },
    plots(group) {
      const rows = fastestBy(groups.get(group), (row) => row.precision);
      const plotOf = (figure, title) => ({
        type: "line",
        x: axis("Time under load (s)", { min: 0 }),
        y: axis(title),
        datasets: rows.map((row) => ({
          ...precisionLook(row.precision),
          label: titleOf(row),
          data: row.trace.filter((moment) => figure in moment).map((moment) => ({ x: moment.seconds, y: moment[figure] })),
        })),
      });
      const sensed = [plotOf("mhz", "SM clock (MHz)"), plotOf("watts", "Power (W)")];
      const plots = sensed.filter((plot) => pointsOf(plot.datasets).length > 0);
      // A processor has neither sensor, and its clock shows only in the time.
      return plots.length > 0 ? plots : [plotOf("us", "Time of a call (µs)")];
    },
  };
}

// Each run's fastest row in one precision, which needs no kernel in common: a CPU may meet a GPU.
function compared(runs) {
  const rows = runs.flatMap((run) => kernelRows(run).map((row) => ({ ...row, run })));
  const groups = groupBy(rows, groupOf);
  for (const [name, some] of groups) {
    if (some.every((row) => row.run === some[0].run)) groups.delete(name);
  }
  if (groups.size === 0) return null;
  return {
    title: "Runs side by side",
    key: "Each run's fastest row in each precision.",
    menus: { Size: lastOption(groups) },
    plots(group) {
      const all = groups.get(group);
      const datasets = [...groupBy(all, (row) => row.run)].map(([run, own]) => ({
        label: run.title,
        backgroundColor: look(runs.indexOf(run)).backgroundColor,
        data: fastestBy(own, (row) => row.precision).map((row) => point(row, row.precision, row.tflops, `${short(row.tflops)} TFLOPS on ${run.title}`)),
      }));
      const labels = [...new Set(all.map((row) => row.precision))];
      return [{ type: "bar", labels, datasets, x: { title: { display: true, text: "Precision" } }, y: axis("Speed (TFLOPS)"), height: 340 }];
    },
  };
}

