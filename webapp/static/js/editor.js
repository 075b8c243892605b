// A form with code in it. The textarea holds the text; Ace takes its place on screen once it has loaded.

import { html } from "./dom.js";
import { load } from "./libraries.js";
import { refresh } from "./refresh.js";
import { post } from "./requests.js";
import { Source } from "./source.js";
import { watch } from "./stream.js";

export function setUpEditor(form) {
  const [area, error] = [form.querySelector("textarea"), form.querySelector(".error")];
  const saveSoon = keepDraft(form.querySelector(".editor"), area);
  let editor = null;
  area.addEventListener("input", saveSoon);

  // Messages name the line at fault. The innermost is the last.
  function pointAt(message) {
    const line = [...message.matchAll(/\bline[ (](\d+)/gi)].at(-1)?.[1];
    editor?.session.setAnnotations(line ? [{ row: line - 1, text: message, type: "error" }] : []);
  }

  for (const button of form.querySelectorAll("[data-replace]")) {
    button.addEventListener("click", () => {
      if (editor) editor.setValue(button.dataset.replace, -1); // Ctrl+Z brings the old code back.
      else area.value = button.dataset.replace;
      saveSoon();
    });
  }
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    error.textContent = "";
    pointAt("");
    try {
      await post(form.action, new FormData(form, event.submitter));
      await refresh();
    } catch (refusal) {
      pointAt((error.textContent = refusal.message));
    }
  });
  (form.closest(".step") ?? document).addEventListener("code-failed", (event) => pointAt(event.detail));

  useAce(area, form, saveSoon).then((ace) => (editor = ace), () => {});
}

async function useAce(area, form, saveSoon) {
  await load("ace");
  await load("ace-python");
  const host = html("div", { style: `height: ${area.offsetHeight}px` });
  area.after(host);
  area.hidden = true;
  const editor = window.ace.edit(host, {
    value: area.value,
    ...(/\.(md|svg)$/.test(form.dataset.file) ? { wrap: true } : { mode: "ace/mode/python" }),
    useWorker: false,
    showPrintMargin: false,
    showFoldWidgets: false,
    enableKeyboardAccessibility: true,
    textInputAriaLabel: "Your code",
  });
  editor.commands.addCommand({ name: "submit", bindKey: "Ctrl-Enter|Cmd-Enter", exec: () => form.requestSubmit() });
  editor.session.on("change", () => {
    area.value = editor.getValue();
    editor.session.clearAnnotations();
    saveSoon();
  });
  return editor;
}

function keepDraft(root, area) {
  const note = root.querySelector("[data-saved]");
  let [saved, timer, queue] = [area.value, null, Promise.resolve()];

  async function save() {
    const source = area.value;
    try {
      if (source !== saved) await post(root.dataset.draft, new URLSearchParams({ source }));
      saved = source;
      if (source === area.value) note.textContent = "Draft saved";
      if (root.closest("[data-live]")) refresh().catch(() => {});
    } catch (error) {
      note.textContent = `Not saved. ${error.message}`;
    }
  }

  addEventListener("beforeunload", (event) => root.isConnected && saved !== area.value && event.preventDefault());
  return () => {
    note.textContent = "Saving…";
    clearTimeout(timer);
    timer = setTimeout(() => (queue = queue.then(save)), 500);
  };
}

// The progress of a submission. When it ends, the server's page has the grade.
export function followSubmission(element) {
  const run = new Source({ active: true });
  const say = (text) => (element.querySelector("[role=status]").textContent = text);
  element.querySelector("button").onclick = () => post(element.dataset.cancelUrl).catch((error) => say(error.message));
  watch(element.dataset.stream, element.dataset.follow, (message) => {
    run.take(message);
    say(run.progress);
    if (!run.active) refresh().catch((error) => say(error.message));
  });
}

export function announceFailure(element, message = element.textContent) {
  element.dispatchEvent(new CustomEvent("code-failed", { bubbles: true, detail: message }));
}
