// Takes images in, and decides what the page shows.

import { loadInfo, useKey } from "./api.js";
import { showCase, showRecord } from "./case.js";
import { Cases, MOST } from "./cases.js";
import { exportCsv } from "./csv.js";
import { byId } from "./dom.js";
import { headline, title } from "./words.js";
import { showRow, showWorklist } from "./worklist.js";

const SAMPLE = "synthetic-lesion.jpg";
const UNREACHABLE = "The service did not answer. Check that it runs, then reload the page.";

let current = null;
let ready = false;

const cases = new Cases((item) => {
  showRow(item);
  if (item === current) select(item);
  else showWorklist(cases, current, select);
  if (item.failure?.code === "unauthorized") lock();
});

function select(item) {
  current = item;
  showCase(item, (box) => cases.reassess(item, box));
  arrange();
  showWorklist(cases, current, select);
  const { answer, failure } = item ?? {};
  const codes = (answer?.warnings ?? [failure]).filter(Boolean).map(({ code }) => title(code));
  const outcome = [answer && headline(answer), ...codes].filter(Boolean).join(". ");
  byId("status").textContent = outcome && `${item.file.name}: ${outcome}`;
  // The control that was used may have gone with the last view.
  const focused = document.activeElement;
  if (focused === document.body || !focused.checkVisibility()) byId(item ? "name" : "choose").focus();
}

function arrange() {
  byId("welcome").hidden = !ready || !!current;
  byId("workspace").hidden = byId("add").hidden = !ready || !current;
}

function warn(message) {
  byId("alert").textContent = message;
  byId("alert").hidden = !message;
}

function add(files) {
  if (!ready || !files.length) return;
  if (cases.all.length + files.length > MOST) {
    const advice = "Add fewer, clear the worklist, or score the folder with “dermacaps score”.";
    return warn(`No image was added: the worklist holds ${MOST} at most. ${advice}`);
  }
  warn("");
  const added = [...files].map((file) => cases.add(file, file.name === SAMPLE));
  select(added[0]);
  scrollTo(0, 0);
}

function lock() {
  ready = false;
  arrange();
  byId("unlock").hidden = false;
  byId("key").focus();
}

async function connect(key) {
  if (key) useKey(key);
  try {
    describe(await loadInfo());
  } catch ({ code }) {
    if (code !== "unauthorized") return warn(UNREACHABLE);
    warn(key ? "The service did not accept that key. Check it and enter it again." : "");
    return lock();
  }
  warn("");
  ready = byId("unlock").hidden = true;
  arrange();
  if (key) byId(current ? "name" : "choose").focus();
  for (const item of cases.all.filter(({ failure }) => failure?.code === "unauthorized")) {
    cases.reassess(item, item.box);
  }
}

function describe({ intended_use, licences, limits, version }) {
  byId("intended-use").textContent = intended_use;
  byId("licence").textContent = licences.weights;
  byId("licences").textContent = `${licences.weights} Code: ${licences.code}, version ${version}.`;
  byId("formats").textContent = `${limits.formats.join(", ")}, up to ${limits.max_bytes / 2 ** 20} MiB`;
}

byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  connect(byId("key").value);
  byId("key").value = "";
};

byId("add").onclick = byId("choose").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  add(target.files);
  target.value = ""; // so that the same file can be chosen again
};
byId("sample").onclick = async () => {
  const response = await fetch(`static/${SAMPLE}`).catch(() => null);
  if (!response?.ok) return warn(UNREACHABLE);
  add([new File([await response.blob()], SAMPLE)]);
};

function receive(event, { files }) {
  if (!files.length && event.target.matches?.("input")) return; // text, on its way into a field
  event.preventDefault();
  if (files.length) add(files);
  else warn("That was not an image file. Save the image, then drop or choose the file.");
}

let startedHere = false; // a picture dragged within the page is not a new image
document.ondragstart = document.ondragend = ({ type }) => void (startedHere = type === "dragstart");
document.onpaste = (event) => receive(event, event.clipboardData);
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dropping", ready && !startedHere);
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  document.ondragleave();
  if (startedHere) event.preventDefault();
  else receive(event, event.dataTransfer);
};

byId("label").oninput = ({ target }) => {
  current.label = target.value.trim();
  showRecord(current);
  showRow(current);
};
byId("print").onclick = () => print();
byId("export").onclick = () => exportCsv(cases.byRisk());
byId("remove").onclick = () => {
  const at = cases.byRisk().indexOf(current);
  cases.remove([current]);
  select(cases.byRisk()[at] ?? cases.byRisk().at(-1) ?? null);
};
byId("clear").onclick = () => {
  if (!confirm(`Remove all ${cases.all.length} images and their results from this page?`)) return;
  cases.remove(cases.all);
  select(null);
};
onbeforeunload = (event) => void (cases.all.length > 1 && event.preventDefault());

connect();
