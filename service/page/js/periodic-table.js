// Each press moves an element on: allowed, required, excluded, and back to unset.

import { h } from "./dom.js";

const ROWS = [
  "H . . . . . . . . . . . . . . . . He",
  "Li Be . . . . . . . . . . B C N O F Ne",
  "Na Mg . . . . . . . . . . Al Si P S Cl Ar",
  "K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr",
  "Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe",
  "Cs Ba La Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn",
  "Fr Ra Ac",
  "",
  ". . . Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu",
  ". . . Th Pa U Np Pu Am Cm Bk Cf",
].map((row) => row.split(" "));
const STATES = ["", "allowed", "required", "excluded"];
const PARAMETERS = { allowed: "elements", required: "require_elements", excluded: "exclude_elements" };
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

export function periodicTable(holder, onChange) {
  const buttons = new Map();
  const stateOf = (symbol) => buttons.get(symbol).dataset.state;

  function set(symbol, state) {
    const button = buttons.get(symbol);
    button.className = `element ${state}`;
    button.dataset.state = state;
    button.ariaLabel = `${symbol} ${state}`.trim();
  }

  // The table is one stop for Tab, and the arrow keys move within it.
  function move(event, row, column) {
    if (!STEPS[event.key]) return;
    event.preventDefault();
    const [down, right] = STEPS[event.key];
    for (let n = 1; n < 18; n++) {
      const next = buttons.get(ROWS[row + n * down]?.[column + n * right]);
      if (next) return next.focus();
    }
  }

  ROWS.forEach((symbols, row) => symbols.forEach((symbol, column) => {
    if (!/\w/.test(symbol)) return;
    buttons.set(symbol, h("button", {
      tabindex: symbol === "H" ? 0 : -1,
      style: { gridRow: row + 1, gridColumn: column + 1 },
      onkeydown: (event) => move(event, row, column),
      onfocus: () => buttons.forEach((button, other) => { button.tabIndex = other === symbol ? 0 : -1; }),
      onclick() {
        set(symbol, STATES[(STATES.indexOf(stateOf(symbol)) + 1) % STATES.length]);
        onChange();
      },
    }, symbol));
    set(symbol, "");
  }));

  const legend = STATES.slice(1).map((state) => h(`span.element.${state}`, null, state));
  holder.append(
    h(".elements", { role: "group", "aria-label": "Periodic table" }, [...buttons.values()]),
    h(".row.small", null, h("span.quiet", null, "Press again for:"), legend),
  );
  return {
    read: () => Object.fromEntries(Object.entries(PARAMETERS).map(([state, name]) =>
      [name, [...buttons.keys()].filter((symbol) => stateOf(symbol) === state).join(",")])),
    write(parameters) {
      for (const symbol of buttons.keys()) {
        const listed = (state) => (parameters[PARAMETERS[state]] ?? "").split(",").includes(symbol);
        set(symbol, Object.keys(PARAMETERS).find(listed) ?? "");
      }
    },
  };
}
