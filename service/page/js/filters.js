// The settings beside the periodic table. Their names are the API's query parameters.

import { h, quiet } from "./dom.js";
import { ANODE_NAMES, PROPERTY_NAMES } from "./format.js";
import { periodicTable } from "./periodic-table.js";

const SYSTEMS = ["cubic", "hexagonal", "trigonal", "tetragonal", "orthorhombic", "monoclinic", "triclinic"];
const RANGES = {
  band_gap: "eV",
  experimental_band_gap: "eV",
  formation_energy_per_atom: "eV/atom",
  energy_above_hull: "eV/atom",
  density: "g/cm³",
};
const SCAN_ONLY = ["wavelength", "geometry", "max_phases"];

const labelled = (label, name, tag, attributes, ...children) =>
  [h("label", { for: name }, label), h(`${tag}.wide`, { id: name, name, ...attributes }, children)];
const choice = (label, name, options) =>
  labelled(label, name, "select", {}, options.map(([value, text]) => h("option", { value }, text ?? value)));
const bound = (name, end) =>
  h("input", { name: `${name}_${end}`, type: "number", step: "any", placeholder: end, "aria-label": `${PROPERTY_NAMES[name]} ${end}` });

export function filters(onChange) {
  const form = document.querySelector("#settings");
  const elements = periodicTable(document.querySelector("#periodic-table"), changed);
  form.append(...[
    labelled("Wavelength", "wavelength", "input", { list: "anodes", placeholder: "Cu, Co or Å", autocomplete: "off" }),
    choice("Geometry", "geometry", [["", "the file's, or flat"], ["flat"], ["automatic_slit", "automatic slit"], ["capillary"]]),
    labelled("Most phases", "max_phases", "input", { type: "number", min: 1, max: 10, placeholder: 5 }),
    choice("Source", "source", [["", "all"]]),
    choice("Crystal system", "crystal_system", [["", "any"], ...SYSTEMS.map((name) => [name])]),
    Object.entries(RANGES).map(([name, unit]) =>
      [h("span.small", null, PROPERTY_NAMES[name], quiet(` ${unit}`)), bound(name, "min"), bound(name, "max")]),
    h("button.plain", { onclick: () => { write({}); changed(); } }, "Clear all"),
    h("datalist", { id: "anodes" }, ANODE_NAMES.map((value) => h("option", { value }))),
  ].flat(Infinity));
  form.addEventListener("change", changed);
  form.addEventListener("submit", (event) => event.preventDefault());

  const all = () => Object.entries({ ...elements.read(), ...Object.fromEntries(new FormData(form)) }).filter(([, value]) => value);
  const showCount = () => { document.querySelector("#filter-count").textContent = all().length ? `(${all().length} set)` : ""; };

  function changed() {
    showCount();
    onChange();
  }

  function write(parameters) {
    elements.write(parameters);
    for (const field of form.elements) if (field.name) field.value = parameters[field.name] ?? "";
    showCount();
  }

  return {
    forScan: () => Object.fromEntries(all()),
    forSearch: () => Object.fromEntries(all().filter(([name]) => !SCAN_ONLY.includes(name))),
    /** Shows the filters of a shared link, and keeps the instrument's settings. */
    restore: (parameters) => write({ ...Object.fromEntries(all().filter(([name]) => SCAN_ONLY.includes(name))), ...parameters }),
    offerSources: (names) => form.elements.source.append(...names.map((name) => h("option", null, name))),
  };
}
