// From a case's question to its result, by the service's routes.
//
// A question has `files` (the views of one lesion) and perhaps `earlier` (a file), `box`, `age`,
// `site`, `mm_per_pixel` and `synthetic`. It also keeps the `scale` and `unit` as they were entered.

import { Failure, request } from "./connection.js";

let info = null;

export async function loadInfo() {
  info = await request("info");
  return info;
}

/**
 * The lesion's `answer`; its `views`, each a `file` with its own `answer` or `failure`; the
 * `change` since an earlier visit; and the `info` of the model that answered.
 */
export async function assess({ files, earlier, box, synthetic, age, site, mm_per_pixel }, signal) {
  // Only the page's own example is ever forced past a refusal.
  const common = { explain: true, force: synthetic, age, site };
  const query = { ...common, opinions: true, mm_per_pixel, box };
  const route = files.length > 1 ? "lesion" : "predict";
  const answer = await post(
    route,
    query,
    files.map((file) => ["file", file]),
    signal,
  );
  const views = (answer.images ?? [answer]).map((one, at) =>
    one.error ? { file: files[at], failure: one.error } : { file: files[at], answer: one },
  );
  // An entered scale is the first picture's, though the service applies it to all.
  for (const view of mm_per_pixel ? views.slice(1) : []) if (view.answer) view.answer.size = null;
  const later = views.find((view) => view.answer);
  const change = earlier && (await compare(earlier, later, common, signal));
  return { answer, views, change, info: await describing(answer.model), date: new Date() };
}

/** The whole image as the service decodes it, as a JPEG. */
export function picture({ file, answer: { mask } }, signal) {
  return post("picture", { box: [0, 0, mask.width, mask.height] }, [["file", file]], signal);
}

/** Visits that cannot be compared keep the `failure`, and the earlier one's own answer if any. */
async function compare(earlier, later, query, signal) {
  const visits = [
    ["before", earlier],
    ["after", later.file],
  ];
  try {
    const { after, ...change } = await post("follow-up", query, visits, signal);
    return { ...change, later };
  } catch (failure) {
    if (!(failure instanceof Failure) || isPassing(failure)) throw failure;
    const isReadable = failure.code === "not_aligned";
    const before = isReadable ? await post("predict", query, [["file", earlier]], signal) : null;
    return { failure, before, later };
  }
}

/** Whether the fault was the service's, so that the same request may yet be answered. */
export const isPassing = ({ code }) => ["unreachable", "internal_error"].includes(code);

/** The service may have restarted with another model, whose bands mean something else. */
async function describing({ name, version }) {
  const describes = (about) => about.classifiers[name]?.version === version;
  const about = describes(info) ? info : await loadInfo();
  if (!describes(about))
    throw new Failure("unreachable", "The model is being replaced. Try again.");
  return about;
}

async function post(route, query, fields, signal) {
  const body = new FormData();
  for (const [name, file] of fields) {
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        const advice = "Choose it again; for a folder, choose the images inside.";
        throw new Failure("unreadable_image", `The browser cannot open this file. ${advice}`);
      });
    body.append(name, file, "image"); // its own name stays in the browser
  }
  if (fields.reduce((bytes, [, file]) => bytes + file.size, 0) > info.limits.max_bytes) {
    const subject = fields.length > 1 ? "Together the files are" : "The file is";
    const limit = info.limits.max_bytes / 2 ** 20;
    throw new Failure("too_large", `${subject} over ${limit} MiB. Export as JPEG.`);
  }
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return request(`${route}?${new URLSearchParams(given)}`, body, signal);
}
