// Where a query and its matches lie among a sample of the catalogue.

import * as api from "./api.js";
import { folded, h, series, svg } from "./dom.js";

const [WIDTH, HEIGHT, MARGIN] = [900, 430, 24];
// A shape for each crystal system, so that colour is not the only sign.
const SYSTEMS = { cubic: "■", hexagonal: "⬢", trigonal: "▲", tetragonal: "◆", orthorhombic: "▬", monoclinic: "●", triclinic: "✚" };
const LABELLED = 5;

export const mapCard = (target, embed, matches) =>
  folded("Map of the embedding space", "Laying out the map. The first one takes a few seconds.", async () => {
    const { embedding } = await embed();
    return draw(await api.post("v1/map", { target, embedding, ids: matches.map(({ id }) => id) }));
  });

function draw({ landmarks, query, matches }) {
  const at = ({ x, y }) => [MARGIN + x * (WIDTH - 2 * MARGIN - 190), MARGIN + y * (HEIGHT - 2 * MARGIN)];
  const colour = (system) => series(Object.keys(SYSTEMS).indexOf(system));
  const link = (point, ...shapes) => svg("a", { href: `#material/${encodeURIComponent(point.id)}`, tabindex: -1 }, svg("title", null, point.formula), shapes);
  const dots = landmarks.map((point) => {
    const [x, y] = at(point);
    const style = { fill: colour(point.crystal_system), stroke: "none", fontSize: "7px", opacity: 0.6 };
    return link(point, svg("text", { x, y, style, "text-anchor": "middle" }, SYSTEMS[point.crystal_system]));
  });
  const [queryX, queryY] = at(query);
  // Matches often coincide, so their names stand in a column with a leader to each.
  const top = Math.min(Math.max(queryY - 40, 16), HEIGHT - 20 * (LABELLED + 1));
  const left = WIDTH - 185;
  const leader = ([x1, y1], n) => svg("line", { x1, y1, x2: left - 4, y2: top + 20 * n - 4, style: { stroke: "var(--quiet)", opacity: 0.55 } });
  const rings = matches.map((point, n) => {
    const [cx, cy] = at(point);
    const label = n < LABELLED && [leader([cx, cy], n + 1), svg("text", { x: left, y: top + 20 * (n + 1) }, `${n + 1}. ${point.formula.slice(0, 22)}`)];
    return link(point, svg("circle", { cx, cy, r: 5, style: { fill: "var(--card)", stroke: "var(--ink)", strokeWidth: 1.5 } }), label);
  });
  const star = svg("text", { x: queryX, y: queryY + 8, "text-anchor": "middle", style: { fill: "var(--calculated)", fontSize: "24px" } }, "★");
  return [
    h(".row.legend", null, Object.entries(SYSTEMS).map(([name, sign]) => h("span", null, h("span", { style: { color: colour(name) } }, sign), ` ${name}`)), h("span", null, "○ matches")),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "map", role: "img", "aria-label": "The query and its matches among other materials" },
      dots, rings, leader([queryX, queryY], 0), svg("text", { x: left, y: top, "font-weight": 700 }, "Your query"), star),
    h("p.small.quiet", null, "A t-SNE of a sample of the catalogue. Neighbours are alike, but long distances mean little."),
  ];
}
