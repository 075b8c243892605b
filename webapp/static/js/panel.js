// One experiment's controls and charts.

import { drawCharts } from "./charts.js";
import { html } from "./dom.js";
import { announceFailure } from "./editor.js";
import { Instruments } from "./instruments.js";
import { PipelineView } from "./pipeline.js";
import { refresh } from "./refresh.js";
import { post } from "./requests.js";
import { boxesDiffer, caption, fillBoxes, fixedSettings } from "./settings.js";
import { Source } from "./source.js";
import { watch } from "./stream.js";
import { comparison, dataTable, notes } from "./table.js";

export class Panel {
  #drawing = false;
  #stale = false;

  constructor(root) {
    this.root = root;
    this.find = (selector) => root.querySelector(selector);
    this.config = JSON.parse(this.find("script").textContent);
    this.form = this.find("form");
    this.runs = this.config.runs.map((run) => new Source(run));
    this.recordings = this.config.recordings.map((recording) => new Source(recording));
    this.overlay = null;
    this.instruments = new Instruments(root, this.config, (action) => this.attempt(action));
    this.pipeline = this.config.pipeline &&
      new PipelineView(this.find(".pipeline"), this.config, (action) => this.attempt(action));
    // A learner who has not run yet starts with empty charts. A visitor starts with a recording.
    // The findings below ignore a cancelled run, so the charts start from the one before it too.
    const latest = this.runs.find((run) => run.state !== "cancelled") ?? this.runs[0];
    this.shown = latest ?? (this.form ? null : this.recordings[0]);
    this.matchBoxes();

    this.on("form", "submit", (event) => {
      event.preventDefault();
      return this.start(new FormData(this.form, event.submitter));
    });
    this.on("[data-adopt]", "click", () => this.start(new URLSearchParams({ card: this.shown.card })));
    this.on("[data-cancel]", "click", () => post(this.followed.cancel));
    this.on("[data-source]", "change", (event) => {
      this.shown = this.byId(event.target.value);
      this.matchBoxes();
      return this.choose({});
    });
    this.form?.addEventListener("input", () => this.compareBoxes());
    this.form?.addEventListener("reset", () => setTimeout(() => this.compareBoxes())); // It fires beforehand.
    this.on("[data-overlay]", "change", (event) => this.choose({ overlay: this.byId(event.target.value) }));
    this.on("[data-log]", "change", () => this.render());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.attempt(() => Promise.all([this.render(), this.instruments.redraw(), this.pipeline?.redraw()]));
    });

    for (const run of this.runs) this.follow(run);
    // A long page has many panels. Each loads and draws when it comes near.
    const near = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      near.disconnect();
      this.attempt(() => this.choose({}));
    }, { rootMargin: "1500px" });
    near.observe(root);
  }

  // The run whose progress is on show: it stays so while the learner looks at a recording.
  get followed() {
    return this.shown?.active ? this.shown : (this.runs.find((run) => run.active) ?? this.shown);
  }

  on(selector, type, handler) {
    this.find(selector)?.addEventListener(type, (event) => {
      this.find(".error").textContent = "";
      this.attempt(() => handler(event));
    });
  }

  async attempt(action) {
    try {
      await action();
    } catch (error) {
      this.find(".error").textContent = error.message;
      if (error.name !== "Error") console.error(error); // A fault of ours, and not a refusal.
    }
  }

  // A recording's sizes may be far too large for this site's device, so they stay out of the boxes.
  matchBoxes() {
    if (this.form && this.shown && !this.shown.recorded) fillBoxes(this.form, this.shown);
  }

  compareBoxes() {
    this.find("[data-differs]").hidden = !(this.form && this.shown && boxesDiffer(this.form, this.shown));
  }

  byId(id) {
    return [...this.runs, ...this.recordings].find((source) => source.id === id);
  }

  async start(fields) {
    const typed = () => String(new URLSearchParams(new FormData(this.form)));
    const sent = typed();
    const description = await post(this.form.action, fields);
    let run = this.byId(description.id);
    if (!run) {
      run = new Source(description);
      this.runs.unshift(run);
      this.follow(run);
    }
    this.shown = run;
    if (typed() === sent) this.matchBoxes(); // "16M" becomes the number that it was read as.
    await this.choose({});
    if (!run.active) await refresh();
  }

  follow(run) {
    if (!run.active) return;
    watch(run.stream, run.id, (message) => {
      // News of a run's phase changes no chart, and drawing takes the CPU, which the run may be measuring.
      const isOnlyProgress = message.kind === "status" && message.active && run.status !== null;
      run.take(message);
      this.attempt(() => this.render({ charts: !isOnlyProgress }));
      if (run.status?.state === "failed") announceFailure(this.root, run.status.message);
      if (message.kind === "status" && !message.active) {
        this.listSources();
        this.attempt(refresh);
      }
    });
  }

  async choose(choice) {
    Object.assign(this, choice);
    if (this.overlay === this.shown) this.overlay = null;
    this.listSources();
    await Promise.all([this.shown?.load(), this.overlay?.load()]);
    await this.render();
  }

  listSources() {
    const sources = [...this.runs, ...this.recordings];
    this.fill("[data-source]", this.shown ? null : "Nothing yet", sources, this.shown);
    this.fill("[data-overlay]", "Nothing", sources.filter((source) => source !== this.shown), this.overlay);
  }

  fill(selector, none, sources, selected) {
    const label = (source) =>
      [source.ending, source.label, fixedSettings(this.config, source)].filter(Boolean).join(" · ");
    const options = sources.map((source) => html("option", { value: source.id }, label(source)));
    const select = this.find(selector);
    select.replaceChildren(...(none ? [html("option", { value: "" }, none)] : []), ...options);
    select.value = selected?.id ?? "";
  }

  async render({ charts = true } = {}) {
    const { shown, overlay, config, followed } = this;
    if (!shown) return;
    this.find("[role=status]").textContent = followed.progress ||
      (shown.recorded ? "This is a recording." : "");
    this.find(".status").className = `status ${followed.active ? "active" : (followed.status?.state ?? "")}`;
    this.find("[data-cancel]").hidden = !(followed.active && followed.cancel);
    this.find("[data-adopt]").hidden = !(this.form && shown.card);
    for (const stamp of this.root.querySelectorAll(".stamp")) stamp.textContent = caption(config, shown);
    this.compareBoxes();
    this.find(".notes").replaceChildren(...notes(config, shown, overlay));
    this.find("[data-table] .scroll").replaceChildren(dataTable(config, shown));
    if (config.compare) this.find(".comparison").replaceChildren(comparison(config, shown));
    this.find(".printed").hidden = !shown.printed;
    this.find(".printed pre").textContent = shown.printed;
    this.find("[data-table]").hidden = !shown.points.length;
    this.instruments.update(shown);
    this.attempt(() => this.pipeline?.update(shown));
    Object.assign(this.find("[data-csv]"), { href: shown.csv, hidden: false });
    if (!charts) return;

    // Points can arrive faster than Plotly draws. Draw the newest state, and skip those between.
    this.#stale = true;
    if (this.#drawing) return;
    this.#drawing = true;
    try {
      while (this.#stale) {
        this.#stale = false;
        await drawCharts(this.root, config, this.shown, this.overlay);
      }
    } finally {
      this.#drawing = false;
    }
  }
}
