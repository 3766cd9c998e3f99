// The ways in which images come in: chosen, dropped, pasted, or the page's own example.

import { MOST, cases, isWaiting } from "./cases.js";
import { byId } from "./dom.js";
import { warn } from "./notices.js";
import { unfold } from "./worklist.js";

const SAMPLE = "synthetic-lesion.jpg";

/** Nothing comes in until the service has described itself. */
export const intake = { isReady: false };

let untouched = []; // the cases added last, until the user starts to work on any

/** Once they are all assessed, the first in the list opens, so that the high ones are in view. */
export function openMostUrgent() {
  if (!untouched.length || untouched.some(isWaiting)) return;
  cases.open = cases.byRisk().find((item) => untouched.includes(item)) ?? cases.open;
  untouched = [];
}

for (const kind of ["pointerdown", "keydown", "wheel", "input", "click"]) {
  byId("workspace").addEventListener(kind, () => (untouched = []), { passive: true });
}

function add(files, synthetic = false) {
  if (!files.length) return;
  if (!intake.isReady)
    return warn("No image was added, as the page has not reached the service yet.");
  if (cases.all.length + files.length > MOST) {
    const advice = "Add fewer, clear the worklist, or score the folder with “dermacaps score”.";
    return warn(`No image was added: the worklist holds ${MOST} at most. ${advice}`);
  }
  warn("");
  untouched = [...files].map((file) => cases.add({ files: [file], synthetic }));
  cases.show(untouched[0]);
  unfold(files.length > 1);
  scrollTo(0, 0);
}

byId("add").onclick = byId("choose").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  add(target.files);
  target.value = ""; // so that the same file can be chosen again
};
byId("sample").onclick = async () => {
  const response = await fetch(`static/${SAMPLE}`).catch(() => null);
  if (!response?.ok) return warn("The service did not answer. Check that it runs, then try again.");
  add([new File([await response.blob()], SAMPLE)], true);
};

function receive(event, { files, types }) {
  // Text that is copied from a spreadsheet or a document comes with a picture of itself.
  const isText = !files.length || (event.type === "paste" && types.includes("text/plain"));
  if (isText && event.target.matches?.("input")) return;
  event.preventDefault();
  if (files.length) add(files);
  else warn("That was not an image file. Save the image, then drop or choose the file.");
}

let startedHere = false; // a picture dragged within the page is not a new image
document.ondragstart = document.ondragend = ({ type }) => void (startedHere = type === "dragstart");
document.onpaste = (event) => receive(event, event.clipboardData);
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dropping", intake.isReady && !startedHere);
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  document.ondragleave();
  if (startedHere) event.preventDefault();
  else receive(event, event.dataTransfer);
};
