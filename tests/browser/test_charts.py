"""Whatever was measured, a chart's axes can be read."""

import pytest

pytestmark = pytest.mark.slow
DRAW = """async ({ step, pairs }) => {
  const { drawCharts } = await import("/static/js/charts.js");
  const { Source } = await import("/static/js/source.js");
  const panel = document.querySelector(`#step-${step} .panel`);
  const config = JSON.parse(panel.querySelector("script").textContent);
  const source = new Source(config.recordings[0]);
  await source.load();
  source.points.length = 2;

  // A copy, so that the panel's own drawing does not interfere.
  const root = panel.cloneNode(true);
  root.querySelectorAll(".chart").forEach((chart) => chart.replaceChildren());
  root.querySelector("[data-log]").checked = true;
  panel.after(root);
  const labels = [];
  for (const pair of pairs) {
    for (const [index, value] of pair.entries()) {
      for (const { name } of config.charts[0].parts) source.points[index].figures[name] = { value, text: "" };
    }
    await drawCharts(root, { ...config, charts: config.charts.slice(0, 1) }, source, null);
    const ticks = [...root.querySelectorAll(".xtick text")].filter((tick) => tick.style.display !== "none");
    labels.push(ticks.map((tick) => tick.textContent));
  }
  return labels;
}"""


@pytest.mark.parametrize("ratio", [1, 2.7, 8.5])
def test_dots_close_together_on_a_logarithmic_axis_have_a_scale(ratio, visitor):
    visitor.goto("/labs/overhead/")
    pairs = [(low, ratio * low) for low in (1e-5 * 10 ** (step / 60) for step in range(60))]
    labels = visitor.evaluate(DRAW, {"step": "cures", "pairs": pairs})
    assert [(pair, shown) for pair, shown in zip(pairs, labels, strict=True) if len(shown) < 2] == []
