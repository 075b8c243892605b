// The figures behind the charts, and the notes that say how to read them.

import { written } from "./charts.js";
import { html } from "./dom.js";

const COLUMNS = { time: "Runtime", wall: "Wall time", flop_rate: "FLOPS", bandwidth: "Bandwidth", intensity: "Intensity" };

const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
const table = (heads, rows) => html("table", {}, html("thead", {}, row("th", heads)), html("tbody", {}, ...rows));

// Each cure against the code as written.
export function comparison(config, source) {
  const base = source.points.find((point) => point.variant === "eager");
  const rows = Object.entries(config.variants).map(([variant, label]) => {
    const point = source.points.find((each) => each.variant === variant);
    if (!point || !base) {
      const gap = source.gaps.find((each) => each.variant === variant);
      const reason = gap?.reason ?? (source.active ? "…" : "Not measured.");
      return html("tr", {}, html("td", {}, label), html("td", { colspan: 3, class: "quiet" }, html("span", { class: "message" }, reason)));
    }
    const speedUp = `${Number((base.figures.wall.value / point.figures.wall.value).toPrecision(2))}×`;
    const moved = point.drift === null ? "nothing to compare" : point.drift ? `${point.drift.toExponential(1)} of its largest value` : "not at all";
    return row("td", [label, point.figures.wall.text, ...(point === base ? ["", ""] : [speedUp, moved])]);
  });
  return table(["Version", "Wall time", "Speed-up", "The output moved by"], rows);
}

export function dataTable(config, source) {
  const heads = ["Variant", ...(config.sweep ? [config.sweepLabel] : []), ...Object.values(COLUMNS), "Samples"];
  const rows = source.points.map((point) =>
    row("td", [
      config.variants[point.variant] ?? point.variant,
      ...(config.sweep ? [written(point.params[config.sweep])] : []),
      ...Object.keys(COLUMNS).map((name) => point.figures[name].text),
      String(point.samples),
    ]),
  );
  return table(heads, rows);
}

export function fixedSettings(config, source) {
  const fixed = Object.entries(source.params).filter(([name]) => name !== config.sweep);
  return fixed.map(([name, value]) => `${name} = ${written(value)}`).join(", ");
}

export function notes(config, source, overlay) {
  const found = [];
  if (overlay) found.push(`Overlay: ${[overlay.stamp, fixedSettings(config, overlay)].filter(Boolean).join(" · ")}.`);
  for (const gap of source.gaps) {
    const told = gap.reason === source.status?.message || (config.compare && !source.points.some((point) => point.variant === gap.variant));
    if (!told) found.push(`${config.variants[gap.variant]}: ${gap.failed ? "stopped early. " : ""}${gap.reason}`);
  }
  const memory = source.device?.ceilings.find((ceiling) => ceiling.name === "memory" && ceiling.source === "measured");
  if (memory && source.points.some((point) => point.figures.bandwidth.value > 1.03 * memory.value)) {
    found.push("A point can pass the memory's ceiling when some of its bytes are served by the cache and never reach memory.");
  }
  if (source.points.length && config.charts.length) {
    found.push("Runtime is the median on the device, from a cold cache; bars run from the 20th to the 80th percentile. FLOPs and bytes are modelled from the code.");
  }
  return [...new Set(found)].map((note) => html("li", {}, note));
}
