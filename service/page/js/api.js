// The public HTTP API. A failure throws an Error whose message is meant for the user.

async function request(path, parameters = {}, init = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    for (const item of [value].flat()) if (item !== "" && item != null) query.append(name, item);
  }
  const reply = await fetch(`${path}?${query}`, init).catch(() => {
    throw new Error("The service did not answer. Check that it is running.");
  });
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
