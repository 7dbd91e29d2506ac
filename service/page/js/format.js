// How formulas, numbers and properties are shown.

import { h, quiet } from "./dom.js";

export const PROPERTY_NAMES = {
  band_gap: "Band gap, PBE",
  experimental_band_gap: "Band gap, experimental scale",
  formation_energy_per_atom: "Formation energy",
  energy_above_hull: "Energy above hull",
  is_metal: "Metal",
  is_magnetic: "Magnetic",
  total_magnetization: "Magnetization",
  bulk_modulus: "Bulk modulus",
  shear_modulus: "Shear modulus",
  density: "Density",
};
const ANODES = { Cu: 1.5406, Co: 1.78897, Mo: 0.7093, Cr: 2.2897, Fe: 1.93604, Ag: 0.55941 };
export const ANODE_NAMES = Object.keys(ANODES);

const withSubscripts = (parts) => parts.map((part, n) => (n % 2 ? h("sub", null, part) : part));
export const formula = (text) => h("span.formula", null, withSubscripts(text.split(/([\d.]+)/)));
export const spacegroup = (symbol) => h("span.tight", null, withSubscripts(symbol.split(/_(\d)/)));
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const probability = (value) => (value > 0.99 ? "> 0.99" : value < 0.01 ? "< 0.01" : value.toFixed(2));

export const materialLink = (match, label = formula(match.formula)) =>
  h("a", { href: `#material/${encodeURIComponent(match.id)}` }, label);

export const named = (match, label) => [label ?? materialLink(match), match.name && quiet(` ${match.name}`)];

export function radiation(wavelength) {
  const anode = ANODE_NAMES.find((name) => Math.abs(ANODES[name] - wavelength) < 0.002);
  return `${anode ? `${anode} Kα, ` : ""}${+wavelength.toFixed(5)} Å`;
}

export function value({ value, unit, origin }) {
  if (value == null) return quiet("–");
  const digits = unit === "GPa" ? 0 : unit === "eV/atom" ? 3 : 2;
  const text = typeof value === "boolean" ? (value ? "yes" : "no") : value.toFixed(digits).replace("-", "−");
  return origin === "predicted" ? h("span.predicted", { title: "Predicted" }, `≈\u2009${text}`) : text;
}

/** The cell's free parameters, with uncertainties in the last digits: a 4.7591(2). */
export function cell(parameters, system, errors) {
  const free = { cubic: "a", hexagonal: "a c", trigonal: "a c", tetragonal: "a c", orthorhombic: "a b c" };
  const names = (free[system] ?? (system === "monoclinic" ? "a b c beta" : "a b c alpha beta gamma")).split(" ");
  return names.map((name) => {
    const angle = { alpha: "α", beta: "β", gamma: "γ" }[name];
    const error = errors?.[name];
    const digits = error ? Math.min(4, Math.max(1, Math.ceil(-Math.log10(error)))) : angle ? 2 : 4;
    const bracket = errors ? `(${Math.max(1, Math.round(error * 10 ** digits))})` : "";
    return [h("span.tight", null, quiet(`${angle ?? name} `), parameters[name].toFixed(digits) + bracket + (angle ? "°" : "")), " "];
  });
}
