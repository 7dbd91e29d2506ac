// The phases of one scan.

import * as api from "./api.js";
import { card, h, notes, quiet, series, swatch, table, track } from "./dom.js";
import { csvButton, matchRow } from "./export.js";
import { cell, formula, materialLink, named, percent, probability, radiation, spacegroup } from "./format.js";
import { mapCard } from "./map.js";
import { patternPlot } from "./plot.js";

const ORIGINS = { file: "from the file", request: "as you set it", assumed: "assumed", inferred: "inferred from the fit" };
const LISTED_PEAKS = 12;

/** `choices` holds the pinned and excluded phases by id, and `refit` runs the search again. */
export async function scanView(file, settings, choices, refit) {
  const chosen = (kind) => [...choices].filter(([, choice]) => choice.kind === kind).map(([id]) => id);
  const result = await api.upload("v1/search/xrd/file", file, { ...settings, curves: true, pin: chosen("pin"), exclude: chosen("exclude") });
  const { query, phases, matches } = result;
  const plot = result.curves && fitPlot(file.name, result);
  const paper = h(".paper-only");
  const preparePaper = async () => plot && paper.replaceChildren(h("img.paper-only", { src: (await plot.picture()).toDataURL(), alt: "The fit" }));

  function choose(match, kind) {
    if (choices.get(match.id)?.kind === kind) choices.delete(match.id);
    else choices.set(match.id, { kind, formula: match.formula });
    refit();
  }
  const actions = {
    title: h("span.offscreen", null, "Actions"),
    kind: "number.screen-only",
    cell: (match) => ["pin", "exclude"].map((kind) => [" ", h("button", {
      "aria-pressed": String(choices.get(match.id)?.kind === kind),
      "aria-label": `${kind} ${match.id}`,
      onclick: () => choose(match, kind),
    }, kind === "pin" ? "Pin" : "Exclude")]),
  };
  const chips = [...choices].map(([id, choice]) => h("span.chip", null,
    h("span", null, choice.kind === "pin" ? "pinned " : "excluded ", formula(choice.formula)),
    h("button.plain", { "aria-label": `Undo ${id}`, onclick: () => choose({ id }, choice.kind) }, "×")));

  const rows = phases.map((phase) =>
    ({ file: file.name, weight_fraction: phase.weight_fraction, confidence: phase.confidence, ...phase.fitted_cell, ...matchRow(phase) }));
  const others = matches.filter((match) => !phases.some(({ id }) => id === match.id));
  const node = h(".stack", null,
    card(null,
      h(".row", null,
        h("h1", null, file.name),
        h(`span.badge.${result.verdict === "confident" ? "good" : "doubt"}`, null, result.verdict),
        h("span.badge", { id: "wavelength-in-use" }, `${radiation(query.wavelength)}, ${ORIGINS[query.wavelength_origin]}`),
        result.fit && h("span.badge", null, `Rwp ${percent(result.fit.rwp)}`),
        h(".row.end.screen-only", null,
          csvButton("Phases CSV", "phases.csv", rows),
          plot && csvButton("Curves CSV", "curves.csv", curveRows(result.curves)),
          h("button", { onclick: async () => { await preparePaper(); await paper.firstChild?.decode(); print(); } }, "Print report"))),
      h("p.paper-only.quiet", null, ["MatCLIP phase identification", new Date().toISOString().slice(0, 10), ...query.filters].join(" · ")),
      notes(result.warnings),
      plot && h(".screen-only", null, plot.node),
      paper),
    card("Phases",
      chips.length > 0 && h(".row", null, chips),
      phases.length ? phaseTable(phases, actions) : h("p.quiet", null, "No phase explains this scan. Check the wavelength, allow more elements, or import more structures."),
      phases.length > 0 && h("p.small.quiet", null, "Weight fractions are shares of the crystalline phases found. Confidence is the probability that the phase is right."),
      unexplained(result.unexplained_peaks)),
    others.length > 0 && h(".screen-only", null, card("Other candidates", candidateTable(others, actions, plot, result))),
    matches.length > 0 && mapCard("xrd", () => api.upload("v1/embed/xrd/file", file, { wavelength: query.wavelength }), matches));
  await preparePaper(); // so that the browser's own print command has the plot too
  return node;
}

function fitPlot(title, { curves, phases, query, unexplained_peaks }) {
  const own = phases.map((phase, n) => ({ label: phase.name ?? phase.formula, colour: series(n), ...curves.phases[n] }));
  return patternPlot({
    title,
    height: 330,
    angles: curves.two_theta,
    wavelength: query.wavelength,
    curves: [
      { label: "measured", colour: "var(--ink)", y: curves.measured, dots: true },
      ...own.map((phase) => ({ ...phase, filled: true, y: phase.intensity.map((y, n) => y + curves.background[n]) })),
      { label: "background", colour: "var(--series-6)", y: curves.background, isBackground: true },
      { label: "calculated", colour: "var(--calculated)", y: curves.calculated },
    ],
    ticks: own.map((phase) => ({ ...phase, lines: phase.ticks })),
    difference: curves.difference,
    marks: unexplained_peaks.map((peak) => peak.two_theta),
  });
}

const curveRows = ({ phases, ...curves }) => curves.two_theta.map((_, n) => Object.fromEntries([
  ...Object.entries(curves).map(([name, values]) => [name, values[n]]),
  ...phases.map(({ id, intensity }) => [id, intensity[n]]),
]));

function phaseTable(phases, actions) {
  const lookAlikes = ({ look_alikes }) => look_alikes.slice(0, 3).map((other) => h("", null,
    materialLink(other), quiet(other.deciding_elements.length ? ` by ${other.deciding_elements.join(", ")}` : " polymorph")));
  return table([
    { title: "Phase", cell: (phase, n) => [swatch(series(n)), named(phase), h(".small.quiet", null, phase.id, " · ", spacegroup(phase.spacegroup_symbol))] },
    { title: "Weight", kind: "number", cell: (phase, n) => [h("", null, percent(phase.weight_fraction)), track([0, phase.weight_fraction, series(n)])] },
    { title: "Confidence", kind: "number", cell: ({ confidence }) => h(`span.badge.${confidence >= 0.9 ? "good" : "doubt"}`, null, probability(confidence)) },
    { title: "Fitted cell (Å)", kind: "small", cell: (phase) => cell(phase.fitted_cell, phase.crystal_system, phase.cell_uncertainty) },
    { title: "Look-alikes, and what decides", kind: "small", cell: (phase) => (phase.look_alikes.length ? lookAlikes(phase) : quiet("none")) },
    actions,
  ], phases);
}

function unexplained(peaks) {
  if (!peaks.length) return null;
  const highest = peaks.toSorted((a, b) => b.height - a.height).slice(0, LISTED_PEAKS).sort((a, b) => a.two_theta - b.two_theta);
  const more = peaks.length > highest.length ? `, and ${peaks.length - highest.length} weaker` : "";
  const listed = highest.map((peak) => `${peak.two_theta.toFixed(2)}° (${Math.round(100 * peak.height)}%)`);
  return h("p.small", null, h("b", null, "Unexplained peaks: "), listed.join(", ") + more);
}

function candidateTable(matches, actions, plot, { query, fit }) {
  const buttons = new Map();
  async function toggle(match) {
    const pressed = buttons.get(match.id).ariaPressed !== "true";
    for (const [id, button] of buttons) button.ariaPressed = pressed && id === match.id;
    const lines = pressed && (await api.material(match.id, query.wavelength)).pattern.reflections;
    const moved = (line) => ({ ...line, two_theta: braggAngle(line.hkl, match.fitted_cell, query.wavelength) + (fit?.two_theta_shift ?? 0) });
    plot.setOverlay(pressed ? { label: match.formula, lines: lines.map(moved) } : null);
    plot.node.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }
  for (const match of matches) {
    buttons.set(match.id, h("button.plain", { "aria-pressed": "false", title: "Overlay its lines", onclick: () => toggle(match) }, formula(match.formula)));
  }
  return table([
    { title: "Press to overlay", cell: (match) => named(match, buttons.get(match.id)) },
    { title: "Space group", cell: (match) => spacegroup(match.spacegroup_symbol) },
    { title: "Entry", cell: (match) => [materialLink(match, match.id), match.observed === false && quiet(" hypothetical")] },
    { title: "Probability", kind: "number", cell: (match) => probability(match.score) },
    actions,
  ], matches);
}

function braggAngle([h, k, l], { a, b, c, alpha, beta, gamma }, wavelength) {
  const [ca, cb, cg] = [alpha, beta, gamma].map((angle) => Math.cos((angle * Math.PI) / 180));
  const [x, y, z] = [h / a, k / b, l / c];
  const square = x * x * (1 - ca * ca) + y * y * (1 - cb * cb) + z * z * (1 - cg * cg)
    + 2 * (x * y * (ca * cb - cg) + y * z * (cb * cg - ca) + x * z * (ca * cg - cb));
  const q = Math.sqrt(square / (1 - ca * ca - cb * cb - cg * cg + 2 * ca * cb * cg));
  return (360 / Math.PI) * Math.asin((q * wavelength) / 2);
}
