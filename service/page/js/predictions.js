// What the models say of a structure, and why.

import * as api from "./api.js";
import { card, folded, h, later, notes, quiet, series, swatch, table, track } from "./dom.js";
import { PROPERTY_NAMES, named, probability, value } from "./format.js";

const SCALES = { band_gap: [0, 10], experimental_band_gap: [0, 10], formation_energy_per_atom: [-4.5, 1.5] };
const PARTS = { composition: 0.3, structure: 0.5, volume: 0.2 };
const FEATURE_NAMES = {
  gii: "Global instability index",
  est_hubbard_u: "Estimated Hubbard U",
  est_charge_trans: "Charge-transfer energy",
  ewald_energy_per_atom: "Ewald energy per atom",
  v_m: "Madelung potential, metal",
  v_x: "Madelung potential, anion",
  iv: "Last ionization energy",
  iv_p1: "Next ionization energy",
};
const PAIRS = { mm: "metal–metal", mx: "metal–anion", xx: "anion–anion" };
const SHOWN_FEATURES = 6;

export const predictionCards = (file) => [
  card("Predicted by the model", later("Predicting", api.upload("v1/predict", file).then(predictionTable))),
  folded("Why metal, or not? The nearest counterexamples", "Comparing structures", () => api.upload("v1/explain", file).then(explanation)),
  folded("Metal-insulator transition", "Computing features", () => api.upload("v1/predict/transition", file).then(transition)),
];

function predictionTable({ properties, warnings }) {
  function picture([name, { interval, value: middle, probability: chance }]) {
    if (!interval) return track([0, chance, series(0)]);
    const [low, high] = SCALES[name];
    const along = (x) => Math.min(1, Math.max(0, (x - low) / (high - low)));
    return track([...interval.map(along), series(0)], [along(middle), along(middle), "var(--ink)"]);
  }
  const doubt = ([, { interval, probability: chance }]) =>
    (interval ? `90% between ${interval[0].toFixed(2)} and ${interval[1].toFixed(2)}` : `probability of yes ${probability(chance)}`);
  return [notes(warnings), table([
    { title: "Property", cell: ([name]) => PROPERTY_NAMES[name] },
    { title: "Predicted", kind: "number", cell: ([, property]) => [value(property), quiet(` ${property.unit}`)] },
    { title: "How sure", kind: "small", cell: doubt },
    { title: h("span.offscreen", null, "Picture"), kind: "picture", cell: picture },
  ], Object.entries(properties))];
}

function explanation({ summary, summary_origin, counterfactuals, warnings }) {
  const longest = Math.max(...counterfactuals.map((match) => match.distances.total));
  function parts({ distances }) {
    let end = 0;
    return track(...Object.entries(PARTS).map(([name, weight], n) => [end, (end += (weight * distances[name]) / longest), series(n)]));
  }
  return [
    h("p", null, summary, summary_origin !== "facts" && quiet(" (Worded by a language model.)")),
    notes(warnings),
    h(".row.legend", null, quiet("Distance in"), Object.keys(PARTS).map((name, n) => h("span", null, swatch(series(n)), name))),
    table([
      { title: "Material", cell: (match) => [named(match), h(".small.quiet.tight", null, `${match.id} · ${match.properties.is_metal.origin}`)] },
      { title: "Distance", kind: "picture", cell: (match) => [match.distances.total.toFixed(2), parts(match)] },
      { title: "What differs", kind: "small", cell: (match) => match.differences.join(" ") },
    ], counterfactuals),
  ];
}

function featureName(name) {
  const distance = name.match(/^(avg|min)_(\w\w)_dists$/);
  if (distance) return `${distance[1] === "avg" ? "Mean" : "Shortest"} ${PAIRS[distance[2]]} distance`;
  const words = name.replace("avg_dev", "spread").replace("_", " of ").replace(/([a-z])([A-Z])/g, "$1 $2");
  return FEATURE_NAMES[name] ?? words[0].toUpperCase() + words.slice(1).replaceAll("_", " ");
}

function transition({ classes, warnings }) {
  const largest = Math.max(...Object.values(classes).map(({ contributions }) => Math.abs(contributions[0].shap)));
  const bar = ({ shap }) => track([0.5 + Math.min(0, shap) / (2 * largest), 0.5 + Math.max(0, shap) / (2 * largest), series(shap > 0 ? 0 : 2)]);
  return [
    notes(warnings),
    h("p.small.quiet", null, "Each class is predicted against the rest. Bars to the right speak for it (SHAP, in log-odds)."),
    h(".pair.narrow", null, Object.entries(classes).map(([name, one]) => h(".stack", null,
      h("h2", null, `${name[0].toUpperCase()}${name.slice(1)} `, h("span.badge", null, probability(one.probability))),
      table([
        { title: "Feature", kind: "small", cell: ({ feature }) => featureName(feature) },
        { title: "SHAP", kind: "number.small", cell: (part) => [part.shap.toFixed(2), h("br"), bar(part)] },
      ], one.contributions.slice(0, SHOWN_FEATURES))))),
  ];
}
