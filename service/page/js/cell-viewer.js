// The conventional cell in 3D. Its library is large, so it is loaded when first needed.

import { h, swatch } from "./dom.js";

const EDGE = 0.002;
const BOND_STRETCH = 1.12;
let loading;

const library = () => (loading ??= new Promise((onload, fail) => {
  const onerror = () => fail(new Error("The 3D viewer could not be loaded. Reload the page."));
  document.head.append(h("script", { src: "page/vendor/3Dmol-min.js", onload, onerror }));
}));

/** Each site, and its copies on the cell's far faces. */
function atomsOf({ lattice, sites }, cartesian) {
  const copies = (x) => (x < EDGE ? [x, x + 1] : x > 1 - EDGE ? [x - 1, x] : [x]);
  const atoms = sites.flatMap(({ element, position: [a, b, c], radius }) =>
    copies(a).flatMap((u) => copies(b).flatMap((v) => copies(c).map((w) => ({ elem: element, radius, ...cartesian([u, v, w], lattice) })))));
  for (const [n, atom] of atoms.entries()) {
    const reach = (other) => BOND_STRETCH * (atom.radius + other.radius);
    const apart = (other) => Math.hypot(atom.x - other.x, atom.y - other.y, atom.z - other.z);
    const unlike = (other) => other.elem !== atom.elem || sites.every((site) => site.element === atom.elem);
    const small = (other) => Math.min(atom.radius, other.radius) < 1.4 || atom.elem === other.elem;
    atom.index = n;
    atom.bonds = atoms.flatMap((other, m) => (m !== n && apart(other) < reach(other) && unlike(other) && small(other) ? [m] : []));
    atom.bondOrder = atom.bonds.map(() => 1);
  }
  return atoms;
}

export async function cellViewer(material) {
  if (!document.createElement("canvas").getContext("webgl2")) {
    throw new Error("This browser has no WebGL. Download the CIF to view the cell elsewhere.");
  }
  await library();
  const holder = h(".viewer", { role: "img", "aria-label": `The unit cell of ${material.formula}. Drag to turn it.` });
  const colour = (element) => `#${($3Dmol.elementColors.Jmol[element] ?? 0x999999).toString(16).padStart(6, "0")}`;
  const cartesian = (position, lattice) =>
    Object.fromEntries(["x", "y", "z"].map((name, axis) => [name, position.reduce((sum, share, n) => sum + share * lattice[n][axis], 0)]));

  // The viewer measures its holder, so it waits until that is on the page.
  const watcher = new ResizeObserver(() => {
    if (!holder.clientWidth) return;
    watcher.disconnect();
    const viewer = $3Dmol.createViewer(holder, { backgroundAlpha: 0, orthographic: true, antialias: true });
    viewer.addModel().addAtoms(atomsOf(material, cartesian));
    for (const { element, radius } of new Map(material.sites.map((site) => [site.element, site])).values()) {
      viewer.setStyle({ elem: element }, { sphere: { radius: 0.18 + 0.25 * radius, color: colour(element) }, stick: { radius: 0.07, color: colour(element) } });
    }
    for (let corner = 0; corner < 8; corner++) {
      const at = (bits) => cartesian([bits & 1, (bits >> 1) & 1, bits >> 2], material.lattice);
      for (const bit of [1, 2, 4]) {
        if (!(corner & bit)) viewer.addCylinder({ start: at(corner), end: at(corner | bit), radius: 0.025, color: "#8893a2" });
      }
    }
    viewer.zoomTo().rotate(-72, "x").rotate(-22, "z").zoom(Math.max(1, 9 / Math.hypot(material.cell.a, material.cell.b, material.cell.c)) * 1.15).render();
  });
  watcher.observe(holder);
  const elements = [...new Set(material.sites.map((site) => site.element))];
  const mixed = material.sites.some((site) => site.occupancy < 0.999) && h("span.quiet", null, "A mixed site shows its main element.");
  return [holder, h(".row.legend", null, elements.map((element) => h("span", null, swatch(colour(element)), element)), mixed)];
}
