// What stays in view at the foot of the page: trouble with the service, a mix of models, and undo.

import { cases, nameOf } from "./cases.js";
import { connection, retryNow, useKey } from "./connection.js";
import { byId, say } from "./dom.js";
import { plural } from "./words.js";

const WRONG_KEY = "The service did not accept that key. Check it and enter it again.";
const TROUBLES = {
  unreachable: "The service is not answering. Check your connection and that it runs.",
  slow: "The service is slow to answer.",
};

export const warn = (message) => say(byId("alert"), message);

function notice(id, message) {
  say(byId(id).firstElementChild, message);
  byId(id).hidden = !message;
}

export function showNotices() {
  const { trouble } = connection;
  const { length } = cases.unassessed;
  const missing = length ? ` Not assessed: ${length} of ${plural(cases.all.length, "case")}.` : "";
  const isLocked = trouble?.code === "unauthorized";
  showLock(isLocked, missing);

  const cause = trouble && (TROUBLES[trouble.code] ?? trouble.message.replace(/ Try again.*/, ""));
  const failed = cases.all.length > 1 && cases.failed.length;
  const message = trouble
    ? `${cause}${missing} The page keeps trying.`
    : failed && `The service failed on ${plural(failed, "case")}.${missing}`;
  notice("trouble", !isLocked && message);
  byId("finish").textContent = cases.all.length > 1 && length ? "Finish the list" : "Try now";

  const outdated = cases.all.filter((item) => cases.isOutdated(item)).length;
  const mixed = `The service's model has changed. The earlier one assessed ${plural(outdated, "case")} here, and the two may not agree.`;
  notice("mixed", outdated && mixed);
  notice("removed", cases.removals.length && `Removed ${nameOf(cases.removals.at(-1))}.`);
}

function showLock(isLocked, missing) {
  const form = byId("unlock");
  say(byId("resumes"), missing && `${missing} The page carries on once it has the key.`);
  if (form.hidden !== isLocked) return;
  form.hidden = !isLocked;
  say(
    byId("wrong-key"),
    connection.hasKey && "The service no longer accepts the key that you gave.",
  );
  if (isLocked) byId("key").focus();
}

byId("unlock").onsubmit = async (event) => {
  event.preventDefault();
  const key = byId("key").value;
  byId("key").value = "";
  say(byId("wrong-key"), "");
  if (!(await useKey(key))) say(byId("wrong-key"), WRONG_KEY);
};

byId("finish").onclick = () => {
  retryNow();
  cases.reassess(cases.failed);
};
byId("renew").onclick = () => cases.reassess(cases.all.filter((item) => cases.isOutdated(item)));
byId("undo").onclick = () => cases.undo();
byId("dismiss").onclick = () => {
  cases.removals = [];
  cases.onchange();
};

// The focus and the worklist keep clear of the footer, whatever its height.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.setProperty("--footer", `${target.offsetHeight}px`);
}).observe(document.querySelector("footer"));
