// The figures behind the charts, and the notes that say how to read them.

import { written } from "./charts.js";
import { html } from "./dom.js";

const COLUMNS = { time: "Runtime", wall: "Wall time", flop_rate: "FLOPS", bandwidth: "Bandwidth", intensity: "Intensity" };

export function dataTable(config, source) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  const heads = ["Variant", ...(config.sweep ? [config.sweepLabel] : []), ...Object.values(COLUMNS), "Samples"];
  const rows = source.points.map((point) =>
    row("td", [
      config.variants[point.variant] ?? point.variant,
      ...(config.sweep ? [written(point.params[config.sweep])] : []),
      ...Object.keys(COLUMNS).map((name) => point.figures[name].text),
      String(point.samples),
    ]),
  );
  return html("table", {}, html("thead", {}, row("th", heads)), html("tbody", {}, ...rows));
}

export function fixedSettings(config, source) {
  const fixed = Object.entries(source.params).filter(([name]) => name !== config.sweep);
  return fixed.map(([name, value]) => `${name} = ${written(value)}`).join(", ");
}

export function notes(config, source, overlay) {
  const found = [];
  if (overlay) found.push(`Overlay: ${[overlay.stamp, fixedSettings(config, overlay)].filter(Boolean).join(" · ")}.`);
  for (const gap of source.gaps) {
    found.push(`${config.variants[gap.variant]}: ${gap.failed ? "stopped early." : "some points are left out."} ${gap.reason}`);
  }
  const memory = source.device?.ceilings.find((ceiling) => ceiling.name === "memory" && ceiling.source === "measured");
  if (memory && source.points.some((point) => point.figures.bandwidth.value > 1.03 * memory.value)) {
    found.push("A point can pass the memory's ceiling when some of its bytes are served by the cache and never reach memory.");
  }
  if (source.points.length) {
    found.push("Times are medians from a cold cache; bars run from the 20th to the 80th percentile. FLOPs and bytes are modelled from the code.");
  }
  return [...new Set(found)].map((note) => html("li", {}, note));
}
