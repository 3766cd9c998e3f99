// The service's HTTP API. URLs are relative, so that a proxy may serve the page under a path.

const BUSY_TRIES = 6;
const TIMEOUT_MS = 180_000;

export class Failure extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

let headers = {};
let info = null;

export function useKey(key) {
  // A header holds bytes, so the key goes as UTF-8.
  headers = { "X-API-Key": String.fromCharCode(...new TextEncoder().encode(key.trim())) };
}

export async function loadInfo() {
  info = await request("info");
  return info;
}

/** The `/predict` object, and the `/info` of the model that gave it. */
export async function predict(file, query, signal) {
  if (file.size > info.limits.max_bytes) {
    const limit = info.limits.max_bytes / 2 ** 20;
    throw new Failure("too_large", `The file is over ${limit} MiB. Export it as a JPEG.`);
  }
  await file.slice(0, 1).arrayBuffer().catch(() => {
    const advice = "Choose it again; for a folder, choose the images inside.";
    throw new Failure("unreadable_image", `The browser cannot open this file. ${advice}`);
  });
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const answer = await request(`predict?${parameters}`, { method: "POST", body: file }, signal);
  // The service may have restarted with another model, whose bands mean something else.
  const describes = (about) => about.classifiers[answer.model.name]?.version === answer.model.version;
  const about = describes(info) ? info : await loadInfo();
  if (!describes(about)) throw new Failure("busy", "The model is being replaced. Try again.");
  return { answer, info: about };
}

async function request(url, options, cancelled) {
  for (let tries = 1; ; tries++) {
    const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), cancelled].filter(Boolean));
    const response = await fetch(url, { ...options, headers, signal }).catch(() => null);
    const body = await response?.json().catch(() => null);
    if (response?.ok && body) return body;
    if (body?.error?.code !== "busy" || tries === BUSY_TRIES) throw failure(response, body?.error);
    const seconds = Number(response.headers.get("Retry-After")) || 1;
    await new Promise((resume) => setTimeout(resume, 1000 * seconds));
  }
}

function failure(response, error) {
  if (error?.code === "unauthorized") return new Failure(error.code, "Enter the key, then try again.");
  if (error?.code === "internal_error") {
    const id = response.headers.get("X-Request-ID");
    return new Failure(error.code, `Try again. If it fails again, give its operator the id ${id}.`);
  }
  if (error?.code) return new Failure(error.code, error.message);
  if (response?.status === 413) {
    return new Failure("too_large", "A proxy refused a file of this size. Export a smaller JPEG.");
  }
  const status = response ? ` (HTTP ${response.status})` : "";
  return new Failure(
    "unreachable",
    `The service did not answer${status}. Check your connection and that it runs, then try again.`,
  );
}
