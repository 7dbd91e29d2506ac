// The public HTTP API. A failure throws an Error whose message is meant for the user.

import { askForKey, keyHeader } from "./key.js";

async function send(address, init) {
  const sent = keyHeader();
  const reply = await fetch(address, { ...init, headers: { ...init.headers, ...sent } }).catch(() => {
    throw new Error("The service did not answer. Check that it is running.");
  });
  return reply.status === 401 && (await askForKey(sent)) ? send(address, init) : reply;
}

async function request(path, parameters = {}, init = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    for (const item of [value].flat()) if (item !== "" && item != null) query.append(name, item);
  }
  const reply = await send(`${path}?${query}`, init);
  const body = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(body.detail ?? `The service failed with status ${reply.status}.`);
  return body;
}

export const get = (path, parameters) => request(path, parameters);

export function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return request(path, {}, { method: "POST", headers, body: JSON.stringify(body) });
}

export function upload(path, file, parameters) {
  const body = new FormData();
  body.append("file", file);
  return request(path, parameters, { method: "POST", body });
}

export const material = (id, wavelength) => get(`v1/materials/${encodeURIComponent(id)}`, { wavelength });
