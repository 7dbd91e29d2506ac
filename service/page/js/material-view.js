// One entry of the catalogue.

import * as api from "./api.js";
import { cellViewer } from "./cell-viewer.js";
import { card, h, later, quiet, series, table } from "./dom.js";
import { save } from "./export.js";
import { PROPERTY_NAMES, cell, formula, materialLink, radiation, spacegroup, value } from "./format.js";
import { matchTable } from "./matches.js";
import { patternPlot } from "./plot.js";
import { predictionCards } from "./predictions.js";

const POINTS = 4000;
const SIMILAR = 6;

export async function materialView(id, wavelength) {
  const material = await api.material(id, wavelength);
  const file = new File([material.cif], `${id}.cif`);
  const similar = api.upload("v1/search/structure", file, { top_k: SIMILAR + 1 }).then(({ matches }) =>
    matchTable(matches.filter((match) => match.id !== id && !material.same_phase.includes(match.id)).slice(0, SIMILAR)));
  const badges = [
    spacegroup(material.spacegroup_symbol),
    ...material.structure_types,
    material.method === "dft" ? "DFT cell" : "measured cell",
    material.observed === false && "hypothetical",
    material.ambient === false && "not at ambient conditions",
  ];
  return h(".stack", null,
    card(null,
      h(".row", null,
        h("h1", null, formula(material.formula), material.name && quiet(` ${material.name}`)),
        badges.filter(Boolean).map((text) => h("span.badge", null, text)),
        h(".row.end.screen-only", null,
          material.url && h("a.button", { href: material.url, rel: "noreferrer", target: "_blank" }, "Source"),
          h("button", { onclick: () => save(file.name, file) }, "Download CIF"))),
      h("p", null, material.description),
      h("p.small.quiet", null, [id, material.title, material.citation].filter(Boolean).join(" · "))),
    h(".pair", null,
      card("Cell", later("Drawing the cell", cellViewer(material)), h("p.small", null, cell(material.cell, material.crystal_system), quiet("Å"))),
      card("Properties", propertyTable(material.properties))),
    card(`Simulated pattern, ${radiation(material.pattern.wavelength)}`, simulatedPlot(material)),
    predictionCards(file),
    card("Similar materials", later("Searching", similar)));
}

function propertyTable(properties) {
  return table([
    { title: "Property", cell: (name) => PROPERTY_NAMES[name] },
    { title: "Value", kind: "number", cell: (name) => value(properties[name]) },
    { title: "Unit", kind: "quiet", cell: (name) => properties[name].unit },
    {
      title: "Origin",
      kind: "small",
      cell(name) {
        const { origin, from_id, unlike_training_data } = properties[name];
        return [origin ?? quiet("not known"), from_id && [" for ", materialLink({ id: from_id }, from_id)], unlike_training_data && ", doubtful"];
      },
    },
  ], Object.keys(PROPERTY_NAMES));
}

function simulatedPlot({ formula: label, pattern: { wavelength, reflections } }) {
  if (!reflections.length) return h("p.quiet", null, "No line falls within 90°. Choose a shorter wavelength.");
  const [first, last] = [0.6 * reflections[0].two_theta, reflections.at(-1).two_theta * 1.03];
  const step = (last - first) / POINTS;
  const angles = Array.from({ length: POINTS }, (_, n) => first + n * step);
  const y = angles.map((angle) => reflections.reduce((sum, line) => sum + line.intensity / (1 + ((angle - line.two_theta) / (4 * step)) ** 2) ** 2, 0));
  const colour = series(0);
  const title = `${label}, simulated`;
  return patternPlot({ title, angles, wavelength, height: 240, curves: [{ label, colour, y, filled: true }], ticks: [{ label, colour, lines: reflections }] }).node;
}
