// The sortable table of materials that the text and structure views share.

import { h, quiet, table } from "./dom.js";
import { named, spacegroup, value } from "./format.js";

const COLUMNS = {
  band_gap: "PBE gap (eV)",
  experimental_band_gap: "Exp. scale (eV)",
  formation_energy_per_atom: "Formation (eV/atom)",
  energy_above_hull: "Above hull (eV/atom)",
  density: "Density (g/cm³)",
};

export function matchTable(matches, firstRank = 1) {
  const rank = (match) => firstRank + matches.indexOf(match);
  const badge = (match) => (match.identical ? h("span.badge.good", null, "identical") : match.same_framework && h("span.badge", null, "same framework"));
  return [
    table([
      { title: "#", kind: "quiet", cell: rank, sort: rank },
      {
        title: "Material",
        cell: (match) => [named(match), " ", badge(match), h(".small.quiet", null, match.id, match.observed === false && " · hypothetical")],
        sort: (match) => match.formula,
      },
      {
        title: "Structure",
        cell: (match) => [spacegroup(match.spacegroup_symbol), h(".small.quiet", null, match.structure_types[0] ?? match.crystal_system)],
        sort: (match) => match.spacegroup_number,
      },
      ...Object.entries(COLUMNS).map(([name, title]) =>
        ({ title, kind: "number", cell: (match) => value(match.properties[name]), sort: (match) => match.properties[name].value })),
    ], matches),
    h("p.small", null, quiet(h("span.predicted", null, "≈"), " marks a predicted value, and – one that is not known.")),
  ];
}
