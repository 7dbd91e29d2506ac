// Files for the user to keep.

import { h } from "./dom.js";

export function save(name, blob) {
  const link = h("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run text that starts like a formula.
  const safe = /^(\s*[=+\-@]|[\t\r])/.test(value) ? `'${value}` : value;
  return `"${safe.replaceAll('"', '""')}"`;
}

/** `rows` are objects with the same keys. The mark at the start tells Excel that it is UTF-8. */
export function csvButton(label, name, rows) {
  const lines = () => [Object.keys(rows[0]), ...rows.map(Object.values)].map((row) => row.map(csvCell).join(","));
  const onclick = () => save(name, new Blob([`\ufeff${lines().join("\r\n")}\r\n`], { type: "text/csv" }));
  return h("button", { onclick, disabled: !rows.length }, label);
}

export function matchRow({ id, formula, name, spacegroup_symbol, properties }) {
  const values = Object.entries(properties).flatMap(([key, { value, unit, origin }]) =>
    [[unit ? `${key} (${unit})` : key, value], [`${key} origin`, origin]]);
  return { id, formula, name, spacegroup: spacegroup_symbol, ...Object.fromEntries(values) };
}
