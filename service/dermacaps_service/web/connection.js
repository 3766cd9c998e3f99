// Requests that outlast a busy, stopped or locked service: each waits, and is sent again.
// URLs are relative, so that a proxy may serve the page under a path.

const SLOW_MS = 10_000; // after which the page says that it is waiting
const TIMEOUT_MS = 180_000;
const PROBE_MS = 5_000;
const LONGEST_PAUSE_MS = 8_000;
const MOST_DROPS = 3; // of one request by a service that is up; it must not hold up the others
const TROUBLES = ["unauthorized", "unreachable", "busy", "slow"]; // the gravest first

export class Failure extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

const pending = new Set(); // each has its `trouble`, if any, and the `turn` that `retryNow` ends
let headers = {};

export const connection = {
  onchange() {},
  /** The `Failure` that requests are waiting out, if any. */
  get trouble() {
    const troubles = [...pending].map(({ trouble }) => trouble).filter(Boolean);
    return troubles.sort((a, b) => TROUBLES.indexOf(a.code) - TROUBLES.indexOf(b.code))[0];
  },
  get hasKey() {
    return "X-API-Key" in headers;
  },
};

/** Send every request that is in trouble again, at once. */
export function retryNow() {
  for (const entry of pending) if (entry.trouble) entry.turn.abort("retry");
}

/** Use this key from now on. It is false if the service refuses it. */
export async function useKey(key) {
  // A header holds bytes, so the key goes as UTF-8.
  headers = { "X-API-Key": String.fromCharCode(...new TextEncoder().encode(key.trim())) };
  if ((await probe("info"))?.status === 401) return false;
  retryNow();
  for (const entry of pending) entry.trouble = null;
  connection.onchange();
  return true;
}

/** The answer's JSON, or its JPEG as a blob. Throws a `Failure` if waiting would not help. */
export async function request(url, body, cancelled) {
  const entry = {};
  const report = (trouble) => {
    entry.trouble = trouble;
    connection.onchange();
  };
  const nextTurn = () => {
    entry.turn = new AbortController();
    return AbortSignal.any([entry.turn.signal, cancelled].filter(Boolean));
  };
  pending.add(entry);
  try {
    for (let tries = 0, drops = 0; ; tries++) {
      const timers = [
        setTimeout(() => entry.trouble || report(new Failure("slow")), SLOW_MS),
        setTimeout(() => entry.turn.abort(), TIMEOUT_MS),
      ];
      const { content, failure, seconds } = await send(url, body, nextTurn());
      timers.forEach(clearTimeout);
      cancelled?.throwIfAborted();
      if (!failure) return content;
      if (entry.turn.signal.reason === "retry") continue;
      if (!TROUBLES.includes(failure.code)) throw failure;
      const signal = nextTurn();
      report(failure);
      const dropped = body && failure.code === "unreachable" && (await probe("health"))?.ok;
      drops = dropped ? drops + 1 : 0;
      if (drops === MOST_DROPS) throw failure;
      const wait = Math.max(1000 * seconds, Math.min(1000 * 2 ** tries, LONGEST_PAUSE_MS));
      await pause(failure.code === "unauthorized" ? null : wait, signal);
    }
  } finally {
    pending.delete(entry);
    if (entry.trouble) connection.onchange();
  }
}

const probe = (url) =>
  fetch(url, { headers, signal: AbortSignal.timeout(PROBE_MS) }).catch(() => null);

/** Until the signal, or the time if there is one. */
function pause(milliseconds, signal) {
  return new Promise((resume) => {
    if (signal.aborted) return resume();
    signal.addEventListener("abort", resume);
    if (milliseconds !== null) setTimeout(resume, milliseconds);
  });
}

async function send(url, body, signal) {
  const method = body ? "POST" : "GET";
  const response = await fetch(url, { method, body, headers, signal }).catch(() => null);
  const isPicture = response?.headers.get("Content-Type") === "image/jpeg";
  const content = await (isPicture ? response.blob() : response?.json())?.catch(() => null);
  if (response?.ok && content) return { content };
  const seconds = Number(response?.headers.get("Retry-After")) || 0;
  return { failure: failureOf(response, content?.error), seconds };
}

function failureOf(response, error) {
  if (error?.code === "internal_error") {
    const id = response.headers.get("X-Request-ID");
    return new Failure(error.code, `Try again. If it fails again, give its operator the id ${id}.`);
  }
  if (error?.code) return new Failure(error.code, error.message);
  if (response?.status === 413) {
    return new Failure("too_large", "A proxy refused a file of this size. Export a smaller JPEG.");
  }
  const status = response ? ` (HTTP ${response.status})` : "";
  return new Failure("unreachable", `The request got no answer${status}. Try again.`);
}
