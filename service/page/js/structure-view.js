// An uploaded structure: what the catalogue has like it, and what is predicted for it.

import * as api from "./api.js";
import { card, h, message, notes } from "./dom.js";
import { csvButton, matchRow } from "./export.js";
import { formula, spacegroup } from "./format.js";
import { mapCard } from "./map.js";
import { matchTable } from "./matches.js";
import { predictionCards } from "./predictions.js";

export async function structureView(file, filters, framework, setFramework) {
  const { query, matches, warnings } = await api.upload("v1/search/structure", file, { ...filters, framework });
  return h(".stack", null,
    card(null,
      h(".row", null,
        h("h1", null, file.name),
        h("span.badge", null, formula(query.formula)),
        h("span.badge", null, spacegroup(query.spacegroup_symbol)),
        query.structure_types.map((name) => h("span.badge", null, name)),
        h(".row.end", null,
          h("button", { "aria-pressed": String(framework), onclick: () => setFramework(!framework) }, "Same framework only"),
          csvButton("CSV", "matches.csv", matches.map(matchRow)))),
      notes(warnings)),
    matches.length ? card("In the catalogue", matchTable(matches)) : message("Nothing matches", "Clear a filter, or allow other frameworks."),
    predictionCards(file),
    matches.length > 0 && mapCard("structure", () => api.upload("v1/embed/structure", file), matches));
}
