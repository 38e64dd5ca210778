// The accuracy and speed charts. Lines differ in the shape of their points as well as in colour.
"use strict";

const COLOURS = ["#2b7fd6", "#dd7a10", "#1d9e77", "#c45ba0", "#8a72dd", "#9c9420", "#5f9ea8"];
const BAD = { borderColor: "#e03131", pointStyle: "circle" };
const KNOWN = { borderColor: "#b8860b", pointStyle: "rectRounded" };
const SHAPES = ["circle", "triangle", "rect", "rectRot", "crossRot", "star"];

function line(label, points, index, extra = {}) {
  const colour = COLOURS[index % COLOURS.length];
  return {
    label, data: points, borderColor: colour, backgroundColor: colour, borderWidth: 1.5,
    pointStyle: SHAPES[index % SHAPES.length], pointRadius: 4, ...extra,
  };
}

function level(label, lines) {
  const xs = lines.flatMap((each) => each.data.map((point) => point.x));
  const points = [Math.min(...xs) / 1.2, Math.max(...xs) * 1.2].map((x) => ({ x, y: 1 }));
  return { label, data: points, borderColor: Chart.defaults.color, borderDash: [6, 4], borderWidth: 1.5, pointRadius: 0, pointStyle: "line" };
}

// Rings around the points that need a second look, with an entry of their own in the legend.
function marked(label, lines, isMarked, style) {
  const points = lines.flatMap((each) => each.data).filter(isMarked);
  const dataset = { label, data: points, showLine: false, backgroundColor: "transparent", borderWidth: 2, pointRadius: 9, pointHoverRadius: 10 };
  return points.length ? [{ ...dataset, ...style }] : [];
}

function draw(id, title, datasets, x, y) {
  const canvas = byId(id);
  Chart.getChart(canvas)?.destroy();
  canvas.parentNode.hidden = !datasets.length;
  if (!datasets.length) return;
  canvas.setAttribute("aria-label", `${title}: ${y.text} by ${x.text}`);
  const ticks = { maxTicksLimit: 10, maxRotation: 0, format: { minimumFractionDigits: 0 } };
  const axis = ({ text, ...rest }) => ({ type: "logarithmic", title: { display: true, text }, ticks, ...rest });
  new Chart(canvas, {
    type: "line",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      scales: { x: axis(x), y: axis(y) },
      plugins: {
        title: { display: true, text: title },
        legend: { position: "bottom", labels: { usePointStyle: true, filter: (item) => item.text } },
        tooltip: { callbacks: { footer: (items) => items.map((item) => item.raw.note ?? "") } },
      },
    },
  });
}

// A section's menu of charts. The address holds the choice, under the section's id.
function chooser(section, groups, plot) {
  const select = byId(`${section}-choice`);
  if (!select) return;
  select.append(...[...groups.keys()].map((name) => new Option(name, name)));
  const redraw = () => {
    const known = groups.has(wanted(section));
    select.value = known ? wanted(section) : select.options[0].value;
    Chart.defaults.color = isDark() ? "#a0abb8" : "#56616e";
    Chart.defaults.borderColor = isDark() ? "#2a323d" : "#e6eaee";
    plot(select.value, groups.get(select.value));
    return wanted(section) && !known && `This report has no ${section} chart for “${wanted(section)}”.`;
  };
  select.addEventListener("change", () => go(addressWith({ [section]: select.value, at: section })));
  addEventListener("theme", redraw);
  follow([section], redraw);
}

function plotAccuracy(routine, rows) {
  const backends = [...new Set(data.accuracy.map((row) => row[1]))].sort();
  // A logarithmic axis has no zero, so an exact result is drawn at the floor.
  const point = ([x, y, known]) => ({ x: Math.max(x, 1), y: Math.max(y, 1e-4), known, note: `${y} of the bound` });
  const lines = rows.map(([, backend, points]) => line(backend, points.map(point), backends.indexOf(backend)));
  const marks = [
    ...marked("fails", lines, (each) => each.y > 1 && !each.known, BAD),
    ...marked("known deviation", lines, (each) => each.known, KNOWN),
  ];
  draw("accuracy-chart", routine, [...lines, level("bound", lines), ...marks],
    { text: "length of the sums" }, { text: "error ÷ bound", suggestedMax: 3 * Math.max(1, ...lines.flatMap((each) => each.data.map(({ y }) => y))) });
}

function plotSpeed(_, timings) {
  const shapes = [...Map.groupBy(timings.toSorted((a, b) => a.size - b.size), (each) => each.shape || "this run")];
  const flops = timings.every((each) => each.gflops);
  const rate = (each) => (flops ? each.gflops : each.gbytes_per_second);
  const points = (rows, y) => rows.map((each) => ({ x: Math.max(each.size, 1), y: y(each), note: each.label, verdict: each.verdict }));
  const slower = (lines) => marked("slower", lines, (point) => point.verdict === "slower", BAD);
  const rates = [], rivals = [], ratios = [], intervals = [];
  shapes.forEach(([shape, rows], index) => {
    const compared = rows.filter((each) => each.ratio !== null);
    rates.push(line(shape, points(rows, rate), index));
    if (!compared.length) return;
    const hollow = { borderDash: [4, 4], backgroundColor: "transparent" };
    rivals.push(line(`${shape}, other library`, points(compared, (each) => rate(each) * each.ratio), index, hollow));
    ratios.push(line(shape, points(compared, (each) => each.ratio), index));
    for (const each of compared) {
      const ends = [each.low, each.high].flatMap((end) => points([each], () => end ?? each.ratio));
      intervals.push(line("", ends, index, { pointStyle: "line", pointRadius: 5 }));
    }
  });
  draw("speed-chart", "Speed", [...rates, ...rivals, ...slower(rates)],
    { text: "size" }, { text: flops ? "GFLOP/s" : "GB/s", type: "linear", beginAtZero: true });
  draw("ratio-chart", "Ratio of times, with intervals",
    ratios.length ? [...ratios, ...intervals, level("no change", ratios), ...slower(ratios)] : [],
    { text: "size" }, { text: "above 1 is slower", type: "linear" });

  const runs = [...new Map(timings.flatMap((each) => each.history).map(([started, commit]) => [started, commit]))].sort();
  const order = new Map(runs.map(([started], index) => [started, index]));
  const past = timings.filter((each) => each.history.length > 1).map((each, index) => line(each.label,
    each.history.map(([started, commit, seconds]) => ({ x: order.get(started), y: seconds / each.seconds, note: `${commit} ${started}` })), index));
  const ticks = { precision: 0, maxRotation: 0, callback: (index) => runs[index]?.[1] || runs[index]?.[0].slice(0, 10) };
  draw("history-chart", "History", past, { text: "commit", type: "linear", ticks }, { text: "time ÷ this run's", type: "linear" });
}

chooser("accuracy", Map.groupBy(data.accuracy, (row) => row[0]), plotAccuracy);
chooser("speed", Map.groupBy(data.speeds, (each) => `${each.cell} ${each.routine}`), plotSpeed);
