// One traced call, as bars along time and as a flame graph.

import { colour } from "./dom.js";
import { fitted } from "./labels.js";
import { axis, plain, plot, scaleFor, TOOLBAR_PX } from "./plotly.js";

const NOT_TRACED = "not traced";

function spansOf(timeline) {
  return timeline.spans.map(([name, lane, depth, start, duration, link, regime, merged = 1]) => ({
    name: timeline.names[name],
    lane,
    depth,
    start,
    duration,
    link,
    regime: timeline.names[name].startsWith(`${NOT_TRACED}: `) ? NOT_TRACED : regime,
    merged,
    onGpu: timeline.lanes[lane].startsWith("GPU"),
  }));
}

// Plotly draws this many bars at once without stalling the page.
const MOST_BARS = 2500;

// The spans between two times. If they are too many, brief neighbours in a row share one bar.
function inView(spans, from, to) {
  const visible = spans.filter((span) => span.start <= to && span.start + span.duration >= from);
  let bars = visible;
  for (let slot = (to - from) / MOST_BARS; bars.length > MOST_BARS && slot < to - from; slot *= 1.5) {
    const merged = new Map();
    bars = visible.filter((span) => span.duration >= slot);
    for (const span of visible.filter((span) => span.duration < slot)) {
      const key = `${span.lane} ${span.depth} ${Math.floor(span.start / slot)}`;
      const bar = merged.get(key);
      merged.set(key, bar ? together(bar, span) : span);
    }
    bars = bars.concat([...merged.values()]);
  }
  return bars;
}

// Their lengths add up. A bar from the first's start to the last's end would draw idle time as work.
function together(bar, span) {
  const longest = span.duration > (bar.longest ?? bar).duration ? span : (bar.longest ?? bar);
  const sums = { duration: bar.duration + span.duration, merged: bar.merged + span.merged };
  return { ...longest, ...sums, start: bar.start, link: 0, longest };
}

function hoverText(span, widthPx) {
  const others = span.merged > 1 ? ` and ${(span.merged - 1).toLocaleString("en")} more` : "";
  return `${fitted(span.name, widthPx)}${others}<br>${Number(span.duration.toFixed(2))} µs`;
}

export async function drawTimeline(element, timeline) {
  const all = spansOf(timeline);
  const end = all.reduce((latest, span) => Math.max(latest, span.start + span.duration), 0);
  await drawBars(element, timeline, all, end);
  // A zoom changes which bars are merged, and how much of each name fits.
  element.removeAllListeners("plotly_relayout");
  element.on("plotly_relayout", (change) => {
    if (change["xaxis.autorange"]) {
      drawBars(element, timeline, all, end);
    } else if ("xaxis.range[0]" in change || "xaxis.range" in change) {
      drawBars(element, timeline, all, end, [...element.layout.xaxis.range]);
    }
  });
}

// `range` is the zoomed stretch, in the axis's unit.
function drawBars(element, timeline, all, end, range) {
  const [factor, unit] = scaleFor("s", end / 1e6);
  const [from, to] = range?.map((value) => value * factor * 1e6) ?? [0, end];
  const spans = inView(all, from, to);
  const firstRows = [];
  let rows = 0;
  timeline.lanes.forEach((_, lane) => {
    firstRows.push(rows);
    rows += 2 + Math.max(0, ...new Set(all.filter((span) => span.lane === lane).map((span) => span.depth)));
  });
  const rowOf = (span) => firstRows[span.lane] + span.depth;
  const scaled = (microseconds) => microseconds / 1e6 / factor;
  // Plotly widens every bar to a pixel, so thousands of slivers would make an idle GPU look busy.
  const pixel = (to - from) / (0.95 * element.clientWidth);
  const labelOf = (span) => {
    const visible = Math.min(to, span.start + span.duration) - Math.max(from, span.start);
    return fitted(span.name, visible / pixel);
  };
  const isCrowded = all.length > MOST_BARS || all.some((span) => span.merged > 1);
  const opacityOf = (span) => (isCrowded ? Math.min(1, Math.max(0.08, span.duration / pixel)) : 1);

  const bars = [...new Set(spans.map((span) => span.regime))].map((regime) => {
    const own = spans.filter((span) => span.regime === regime);
    return {
      type: "bar",
      orientation: "h",
      width: 0.86,
      name: { unexplained: "device work" }[regime] ?? regime ?? "on the CPU",
      base: own.map((span) => scaled(span.start)),
      x: own.map((span) => scaled(span.duration)),
      y: own.map(rowOf),
      text: own.map(labelOf),
      textposition: "inside",
      insidetextanchor: "start",
      textangle: 0,
      constraintext: "none",
      textfont: { size: 10 },
      hovertext: own.map((span) => hoverText(span, Math.min(480, 0.6 * element.clientWidth))),
      hoverinfo: "text",
      marker: {
        color: colour({ unexplained: "mixed", [NOT_TRACED]: "line" }[regime] ?? regime ?? "line"),
        pattern: { shape: regime === NOT_TRACED ? "/" : "", fillmode: "overlay", fgcolor: colour("card") },
        opacity: own.map(opacityOf),
        line: { color: colour("card"), width: regime || (isCrowded && spans.length > 400) ? 0 : 0.5 },
      },
    };
  });
  const launches = new Map(spans.filter((span) => span.link && !span.onGpu).map((span) => [span.link, span]));
  const pairs = spans.filter((span) => span.onGpu && launches.has(span.link)).map((
    span,
  ) => [launches.get(span.link), span]);
  const links = {
    mode: "lines",
    hoverinfo: "skip",
    showlegend: false,
    line: { color: colour("mixed"), width: 0.6 },
    x: pairs.flatMap(([launch, kernel]) => [scaled(launch.start), scaled(kernel.start), null]),
    y: pairs.flatMap(([launch, kernel]) => [rowOf(launch) + 0.43, rowOf(kernel) - 0.43, null]),
  };
  element.style.height = `${Math.min(640, 160 + 28 * rows)}px`;
  // Each lane is named in the empty row above it. Names at the side would take a third of a phone's width.
  const laneNames = timeline.lanes.map((lane, index) => ({
    text: `<b>${plain(lane)}</b>`,
    xref: "paper",
    x: 0,
    xanchor: "left",
    y: firstRows[index] - 0.45,
    yanchor: "bottom",
    showarrow: false,
    borderpad: 0,
  }));
  return plot(element, [...bars, links], {
    barmode: "overlay",
    xaxis: axis(`Time (${unit})`, range ? { range } : { rangemode: "tozero" }),
    yaxis: axis("", { visible: false, range: [rows - 1.3, -1.3], fixedrange: true }),
    annotations: laneNames,
    margin: { l: 6, r: 8, t: TOOLBAR_PX, b: 42 },
    showlegend: true,
    legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom" },
    uirevision: "keep the tool that was chosen",
    hovermode: "closest",
  });
}

// Each box of the flame graph has its `total` time, and its `own` without the boxes above it.
function boxesOf(timeline, whole) {
  const root = { id: "call", label: whole, parent: "", total: 0, own: 0 };
  const nodes = new Map([[root.id, root]]);
  const add = (parent, name, duration) => {
    const id = `${parent.id}/${name}`;
    if (!nodes.has(id)) nodes.set(id, { id, label: name, parent: parent.id, total: 0, own: 0 });
    const node = nodes.get(id);
    node.total += duration;
    node.own += duration;
    if (parent === root) root.total += duration;
    else parent.own -= duration;
    return node;
  };
  if (timeline.flames?.length) { // Merged bars no longer say what called what, so the boxes come ready.
    const boxes = [];
    for (const [name, parent, duration] of timeline.flames) {
      boxes.push(add(boxes[parent] ?? root, plain(timeline.names[name]), duration));
    }
  } else {
    const stacks = timeline.lanes.map(() => []);
    for (const { lane, depth, name, duration } of spansOf(timeline).filter((span) => !span.onGpu)) {
      stacks[lane][depth] = add(stacks[lane][depth - 1] ?? root, plain(name), duration);
    }
  }
  return [...nodes.values()];
}

// `whole` names the box at the bottom.
export function drawFlameGraph(element, timeline, whole) {
  const all = boxesOf(timeline, whole);
  const [root] = all;
  const flames = {
    type: "icicle",
    tiling: { orientation: "v", flip: "y" },
    branchvalues: "remainder",
    pathbar: { visible: false },
    ids: all.map((node) => node.id),
    labels: all.map((node) => node.label),
    parents: all.map((node) => node.parent),
    values: all.map((node) => Math.max(0, node.own)),
    customdata: all.map((node) => node.total),
    hovertemplate: "%{label}<br>%{customdata:.4~g} µs<extra></extra>",
    leaf: { opacity: 1 },
    textfont: { color: colour("ink") },
    marker: {
      colors: all.map((node) => colour(node === root ? "tint" : "line")),
      line: { color: colour("card"), width: 2 },
    },
  };
  return plot(element, [flames], {
    margin: { l: 0, r: 0, t: TOOLBAR_PX, b: 0 },
    uniformtext: { mode: "hide", minsize: 9 },
  });
}

// A timeline by itself, drawn when the element around it is opened.
export function setUpTimeline(root) {
  const timeline = JSON.parse(root.querySelector("script").textContent);
  root.addEventListener("toggle", () => root.open && drawTimeline(root.querySelector(".plot"), timeline));
}
