// A text search: how the words were read, and what meets them.

import * as api from "./api.js";
import { card, h, message, notes, quiet } from "./dom.js";
import { csvButton, matchRow } from "./export.js";
import { mapCard } from "./map.js";
import { matchTable } from "./matches.js";

const PAGE = 20;
const MAX_OFFSET = 1000;

/** `go` opens the same search with some parameters changed. */
export async function textView(parameters, go) {
  const ignored = (parameters.ignore ?? "").split(",").filter(Boolean).map(Number);
  const offset = Number(parameters.offset ?? 0);
  const { query, matches, total, warnings } = await api.get("v1/search/text", { ...parameters, ignore: ignored, top_k: PAGE });

  const chips = query.readings.map(({ words, meaning, ignored: off }, n) => {
    const ignore = (off ? ignored.filter((other) => other !== n) : [...ignored, n]).join(",");
    return h(`span.chip.${off ? "ignored" : ""}`, { title: meaning },
      h("b.tight", null, words), h("span.small.clip", null, meaning),
      h("button.plain", { "aria-label": `${off ? "Restore" : "Remove"} ${words}`, onclick: () => go({ ignore, offset: "" }) }, off ? "↺" : "×"));
  });
  const turn = (label, by, possible) => h("button", { disabled: !possible, onclick: () => go({ offset: offset + by || "" }) }, label);
  return h(".stack", null,
    card(null,
      h(".row", null, h("h1", null, query.text), h(".row.end", null, csvButton("CSV", "matches.csv", matches.map(matchRow)))),
      chips.length > 0 && h(".row", null, quiet("Read as"), chips),
      query.filters.length > 0 && h("p.small.quiet", null, `Filters: ${query.filters.join("; ")}`),
      notes(warnings)),
    matches.length
      ? [
        card(null, matchTable(matches, offset + 1), h(".row", null,
          quiet(`${offset + 1} to ${offset + matches.length} of ${total.toLocaleString("en")} phases`),
          h(".row.end", null, turn("Previous", -PAGE, offset >= PAGE), turn("Next", PAGE, offset + PAGE < Math.min(total, MAX_OFFSET + 1))))),
        mapCard("structure", () => api.post("v1/embed/text", { text: query.text }), matches),
      ]
      : message("Nothing matches", "Remove one of the readings or filters, or try a formula, a mineral or a class of compounds."));
}
