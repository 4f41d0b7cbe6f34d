// Translates files that are dropped or chosen, one after another. Each has a card with its progress.

import { Failure, follow } from "./api.js";
import { $, asSentence, counted, element, fromTemplate, say } from "./dom.js";
import { showProblem } from "./notice.js";
import { requestFields } from "./settings.js";

let queue = Promise.resolve();
let limits;
let running = 0;
const waitingForKey = new Set();

function formFor(file, choice) {
  const { glossary, ...fields } = requestFields();
  const form = new FormData();
  for (const [name, value] of Object.entries({ ...fields, ...choice, glossary: JSON.stringify(glossary), file })) {
    form.set(name, value);
  }
  return form;
}

function check(file) {
  if (!limits) throw new Failure("The translator can't be reached.", { passes: true });
  const formats = limits.supportedFilesFormat;
  if (file.name.includes(".") && !formats.some((suffix) => file.name.toLowerCase().endsWith(suffix))) {
    throw new Failure(`This kind of file can't be translated. These can: ${formats.join(" ")}`);
  }
  if (file.size > limits.fileSizeLimit) {
    throw new Failure(`This file is too large. The limit is ${limits.fileSizeLimit / 1e6} MB.`);
  }
}

function addFile(file) {
  const card = fromTemplate("file-card");
  const [progress, state, columns, link, again, remove, details] = [
    "progress", ".state", "select", "a", ".again", ".remove", "details",
  ].map((selector) => card.querySelector(selector));
  const cancelling = new AbortController();
  const whole = new Option("The whole workbook, in place");

  function show(text, { isRunning = false, hasFailed = false } = {}) {
    say(state, text);
    state.classList.toggle("failed", hasFailed);
    progress.hidden = !isRunning;
    again.hidden = true;
    remove.textContent = isRunning ? "Cancel" : "Remove";
  }

  function showDone({ translatedFileUrl, n_doubtful, warnings = [] }) {
    show(`Translated${n_doubtful ? `, with ${counted(n_doubtful, "sentence")} worth a second look` : ""}.`);
    // Relative, because behind a proxy the server may not know its own address.
    Object.assign(link, { href: `download_file/${translatedFileUrl.split("/").pop()}`, download: "", hidden: false });
    link.click();
    details.hidden = !warnings.length;
    details.firstChild.textContent = counted(warnings.length, "warning");
    details.lastChild.replaceChildren(...warnings.map((each) => element("li", { textContent: asSentence(each) })));
  }

  function showFailure(failure) {
    if (failure.columns) {
      columns.replaceChildren(new Option("Choose…", ""), ...failure.columns.map((name) => new Option(name)));
      if (/\.xlsx$/i.test(file.name)) columns.add(whole, 1);
      columns.parentElement.hidden = false;
      return show("Which column holds the text to translate?");
    }
    show(failure.message, { hasFailed: true });
    again.hidden = !(failure.passes || failure.needsKey);
    if (failure.needsKey) {
      waitingForKey.add(start);
      showProblem(failure);
    }
  }

  async function translate(form) {
    try {
      check(file);
      show("Translating…", { isRunning: true });
      showDone(
        await follow("page/file", form, cancelling.signal, "translatedFileUrl", ({ done, total }) => {
          Object.assign(progress, { max: total || 1, value: done });
        }),
      );
    } catch (failure) {
      if (!cancelling.signal.aborted) showFailure(failure);
    }
    running--;
  }

  function start() {
    const form = formFor(file, columns.selectedOptions[0] === whole ? { format: "workbook" } : { column: columns.value });
    waitingForKey.delete(start);
    columns.parentElement.hidden = true;
    progress.removeAttribute("value");
    show("Waiting…", { isRunning: true });
    running++;
    queue = queue.then(() => translate(form));
  }

  card.querySelector(".name").textContent = file.name;
  again.addEventListener("click", start);
  columns.addEventListener("input", () => Object.assign(again, { hidden: !columns.value, textContent: "Translate" }));
  remove.addEventListener("click", () => {
    cancelling.abort();
    card.remove();
    $("files-section").hidden = !$("files").firstChild;
    $("choose-file").focus();
  });
  $("files").append(card);
  $("files-section").hidden = false;
  start();
  card.scrollIntoView({ block: "nearest" });
}

export function takeFiles(serversLimits) {
  limits = serversLimits;
  $("file").accept = limits.supportedFilesFormat.join(",");
}

export const resumeFiles = () => [...waitingForKey].forEach((start) => start());

$("choose-file").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", () => {
  [...$("file").files].forEach(addFile);
  $("file").value = "";
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") [...event.dataTransfer.files].forEach(addFile);
  });
}
addEventListener("beforeunload", (event) => running && event.preventDefault());
