// Draws an experiment's charts: measured series, an overlay, the device's ceilings and the learner's curve.

import { colour, html, svg } from "./dom.js";
import { axis, logTicks, plain, plot, scaleFor } from "./plotly.js";

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star"];
const GLYPHS = "●■◆▲▼✚✖★";
const DASHES = { solid: "", dash: "6 4", dot: "2 3" };

export function written(value) {
  const power = Math.log2(value);
  return Number.isInteger(power) && value > 4096 ? `2^${power}` : String(value);
}

export async function drawCharts(root, config, shown, overlay) {
  const elements = [...root.querySelectorAll(".chart")];
  const legend = new Map();
  for (const [index, chart] of config.charts.entries()) {
    const lines = [
      ...guides(chart, config, shown),
      ...(overlay ? series(chart, config, overlay, true) : []),
      ...predictions(chart, config, shown),
      ...series(chart, config, shown, false),
    ];
    for (const line of lines.toReversed()) legend.set(line.name, legend.get(line.name) ?? line);
    await draw(elements[index], chart, config, lines, shown, root.querySelector("[data-log]").checked);
    link(elements[index], elements);
  }
  root.querySelector(".legend").replaceChildren(...[...legend.values()].map(legendEntry));
}

const xOf = (config, point) => (config.sweep ? point.params[config.sweep] : plain(config.variants[point.variant]));

function series(chart, config, source, faint) {
  return Object.entries(config.variants).flatMap(([variant, label], index) => {
    const points = source.points.filter((point) => point.variant === variant);
    if (!points.length) return [];
    const figures = points.map((point) => point.figures[chart.name]);
    const name = faint ? `${label} (overlay)` : label;
    const x = points.map((point) => xOf(config, point));
    return [{ name, x, y: figures.map((figure) => figure.value), figures, colour: `series-${index}`, symbol: index, faint }];
  });
}

function predictions(chart, config, source) {
  return config.curves.flatMap((curve) => {
    const first = source.points.find((point) => point.variant === curve.variant && xOf(config, point) === curve.points[0][0]);
    if (curve.chart !== chart.name || (curve.relative && !first)) return [];
    const base = curve.relative ? first.figures[chart.name].value : 1;
    const [x, y] = [curve.points.map(([x]) => x), curve.points.map(([, y]) => y * base)];
    return [{ name: "Your prediction", x, y, colour: "guess", dash: "dash" }];
  });
}

// Rates get the device's ceilings. Times get the floor that those ceilings imply.
function guides(chart, config, source) {
  const ceilings = (source.device?.ceilings ?? []).filter((ceiling) => config.ceilings.includes(ceiling.name));
  if (chart.unit !== "s") {
    return ceilings
      .filter((ceiling) => ceiling.unit === chart.unit)
      .map((ceiling) => ({
        name: `${ceiling.label}, ${ceiling.source}: ${ceiling.text}`,
        level: ceiling.value,
        y: [ceiling.value],
        colour: chart.unit === "B/s" ? "bandwidth" : "compute",
        dash: ceiling.source === "measured" ? "solid" : "dash",
      }));
  }
  const best = (unit) => Math.max(0, ...ceilings.filter((c) => c.unit === unit && c.source === "measured").map((c) => c.value));
  const floor = ({ figures }) => Math.max(figures.bytes.value / (best("B/s") || Infinity), figures.flops.value / (best("FLOP/s") || Infinity));
  return Object.keys(config.variants).flatMap((variant) => {
    const points = source.points.filter((point) => point.variant === variant && floor(point));
    const x = points.map((point) => xOf(config, point));
    return points.length ? [{ name: "Floor from the ceilings (modelled)", x, y: points.map(floor), colour: "mixed", dash: "dot" }] : [];
  });
}

async function draw(element, chart, config, lines, shown, logarithmic) {
  const values = lines.flatMap((line) => line.y).filter((value) => value > 0);
  const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [1, 10];
  const [factor, unit] = scaleFor(chart.unit, logarithmic ? Math.sqrt(low * high) : high);
  const xs = [...new Set([...(config.sweep ? shown.params[config.sweep] : Object.values(config.variants).map(plain)), ...lines.flatMap((line) => line.x ?? [])])];
  const ticks = config.scale === "category" ? {} : { tickvals: xs, ticktext: xs.map(written) };
  if (config.scale === "log") ticks.range = [Math.log10(Math.min(...xs)) - 0.12, Math.log10(Math.max(...xs)) + 0.12];
  const scale = logarithmic
    ? { ...logTicks(low / factor, high / factor), range: [Math.log10(low / factor / 1.4), Math.log10((high / factor) * 1.4)] }
    : { type: "linear", range: [0, (high / factor) * 1.08] };
  await plot(element, lines.filter((line) => line.x).map((line) => trace(line, factor, unit, config.scale)), {
    xaxis: axis(config.sweepLabel, { type: config.scale, ...ticks }),
    yaxis: axis(`${chart.label} (${unit})`, scale),
    hovermode: "x",
    uirevision: `${shown.id} ${logarithmic} ${unit}`,
    shapes: lines
      .filter((line) => line.level)
      .map((line) => ({
        type: "line", layer: "below", xref: "paper", x0: 0, x1: 1, y0: line.level / factor, y1: line.level / factor,
        line: { color: colour(line.colour), dash: line.dash, width: 1.5 },
      })),
  });
}

function trace(line, factor, unit, scale) {
  const color = colour(line.colour);
  const common = { name: plain(line.name), x: line.x, y: line.y.map((y) => y / factor) };
  if (!line.figures) {
    const marker = { color, symbol: "line-ew-open", size: 18 };
    const mode = scale === "category" ? "markers" : "lines";
    return { ...common, mode, marker, hoverinfo: "skip", line: { color, dash: line.dash, width: 1.5 } };
  }
  return {
    ...common,
    mode: scale === "category" ? "markers" : "lines+markers",
    opacity: line.faint ? 0.45 : 1,
    line: { color, width: 2 },
    marker: { color, size: 7, symbol: SYMBOLS[line.symbol] + (line.faint ? "-open" : "") },
    error_y: {
      array: line.figures.map((figure) => (figure.high - figure.value) / factor),
      arrayminus: line.figures.map((figure) => (figure.value - figure.low) / factor),
      color, thickness: 1, width: 3,
    },
    text: line.figures.map((figure) => `${plain(line.name)}: ${figure.text}`),
    hovertemplate: "%{text}<extra></extra>",
  };
}

// Pointing at a value in one chart shows the same runs in the others.
function link(element, elements) {
  if (element.dataset.linked) return;
  element.dataset.linked = "yes";
  const others = () => elements.filter((other) => other !== element && other.data);
  element.on("plotly_hover", ({ event, xvals }) => {
    if (event) for (const other of others()) window.Plotly.Fx.hover(other, { xval: xvals[0] });
  });
  element.addEventListener("mouseleave", () => others().forEach((other) => window.Plotly.Fx.unhover(other)));
}

function legendEntry(line) {
  const paint = `var(--${line.colour})`;
  const sample = svg("svg", { width: 26, height: 14, "aria-hidden": true, opacity: line.faint ? 0.45 : 1 });
  sample.append(svg("path", { d: "M0 7H26", stroke: paint, "stroke-width": 2, "stroke-dasharray": DASHES[line.dash ?? "solid"] }));
  if (line.figures) {
    sample.append(svg("text", { x: 13, y: 11, fill: paint, "font-size": 11, "text-anchor": "middle" }, GLYPHS[line.symbol]));
  }
  return html("li", {}, sample, line.name);
}
