// Starts the page, and redraws it whenever the cases or the connection change.

import { loadInfo } from "./api.js";
import { showCase } from "./case.js";
import { cases } from "./cases.js";
import { settled } from "./changes.js";
import { connection } from "./connection.js";
import { exportCsv } from "./csv.js";
import { byId } from "./dom.js";
import { intake, openMostUrgent } from "./intake.js";
import { showNotices, warn } from "./notices.js";
import { showWorklist } from "./worklist.js";

const DOUBLE_TAP_MS = 600; // not every browser counts taps as it does clicks
let removedAt = -Infinity;

function show() {
  openMostUrgent();
  const focused = document.activeElement;
  const { open } = cases;
  byId("welcome").hidden = !intake.isReady || !!open;
  byId("workspace").hidden = byId("add").hidden = !open;
  const isRedrawn = showCase(open);
  showNotices();
  showWorklist(isRedrawn);
  // The control that was used may have gone with the last view.
  const isLost = focused === document.body ? isRedrawn && open : !focused.checkVisibility();
  if (isLost && byId("unlock").hidden)
    byId(open ? "name" : "choose").focus({ preventScroll: focused === document.body });
}

function describe({ intended_use, licences, limits, version }) {
  byId("intended-use").textContent = intended_use;
  byId("licence").textContent = licences.weights;
  byId("licences").textContent = `${licences.weights} Code: ${licences.code}, version ${version}.`;
  byId("formats").textContent =
    `${limits.formats.join(", ")}, up to ${limits.max_bytes / 2 ** 20} MiB`;
  intake.isReady = true;
  warn("");
  show();
  if (connection.hasKey) byId("choose").focus();
}

cases.onchange = connection.onchange = show;

byId("label").oninput = ({ target }) => {
  cases.open.label = target.value.trim();
  show();
};
byId("print").onclick = async () => {
  const item = cases.open;
  await settled(item); // an age that was just entered belongs in the report
  if (item !== cases.open) return;
  const doubt = "The last change was not applied. Print the result without it?";
  if (item.problem?.part !== "details" || confirm(doubt)) print();
};
byId("export").onclick = async () => {
  await Promise.all(cases.all.map(settled));
  exportCsv(cases.byRisk());
};
// The next case takes this one's place, and must not go with a second click or a key held down.
byId("remove").onclick = ({ detail: clicks, timeStamp }) => {
  if (clicks > 1 || (clicks && timeStamp - removedAt < DOUBLE_TAP_MS)) return;
  removedAt = timeStamp;
  cases.remove(cases.open);
};
byId("remove").onkeydown = (event) =>
  void (event.repeat && event.key === "Enter" && event.preventDefault());
byId("clear").onclick = () => {
  if (!confirm(`Remove all ${cases.all.length} cases and their results from this page?`)) return;
  cases.removals = [];
  cases.drop(cases.all);
};
onbeforeunload = (event) => void (cases.all.length > 1 && event.preventDefault());

loadInfo().then(describe, ({ message }) => warn(`The page could not start. ${message}`));
