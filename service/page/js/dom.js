// Builds elements. Strings only ever become text nodes, so no name from a file can be markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** `h("td.number", {title: "…"}, "1.5")` */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  if (tag === "button") element.type = "button";
  return fill(element, attributes, children);
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const card = (title, ...children) => h("section.card", null, title && h("h2", null, title), children);
export const quiet = (...children) => h("span.quiet", null, children);
export const notes = (warnings) => warnings.map((text) => h("p.note", null, text));
export const series = (n) => `var(--series-${n % 7})`;
export const swatch = (background) => h("span.swatch", { style: { background } });

export const message = (title, advice, ...more) =>
  h(".card.message", null, h("h2", null, title), h("p.quiet", null, advice), more);

export const waiting = (text) => h(".message", { "aria-busy": "true" }, h(".spinner"), h("p.quiet", null, text));

/** Shows a spinner until the content arrives, or the reason if it cannot. */
export function later(text, content) {
  const holder = h(".stack", null, waiting(text));
  content.then(
    (nodes) => holder.replaceChildren(h(".stack", null, nodes)),
    (error) => holder.replaceChildren(h("p.quiet", null, error.message)),
  );
  return holder;
}

/** A card that asks the service only once it is opened. */
export function folded(title, text, load) {
  const details = h("details.card.screen-only", null, h("summary.heading", null, title));
  details.addEventListener("toggle", () => details.append(later(text, load())), { once: true });
  return details;
}

/** Coloured stretches of a track, each `[from, to, colour]` within 0 to 1. */
export const track = (...stretches) =>
  h("span.track", { "aria-hidden": "true" }, stretches.map(([from, to, background]) =>
    h("i", { style: { left: `${100 * from}%`, width: `${100 * (to - from)}%`, background } })));

/** Columns are `{title, cell, kind, sort}`. One with `sort` orders the rows by that key. */
export function table(columns, rows) {
  const body = h("tbody");
  const lines = rows.map((row, n) =>
    [row, h("tr", null, columns.map(({ cell, kind = "" }) => h(`td.${kind}`, null, cell(row, n))))]);
  const show = () => body.replaceChildren(...lines.map(([, line]) => line));
  const heads = columns.map(({ title, kind = "", sort }) => {
    const head = h(`th.${kind}`, { scope: "col" }, sort ? h("button.plain", { onclick: order }, title) : title);
    function order() {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      lines.sort(([a], [b]) => {
        const [x, y] = [sort(a), sort(b)];
        return (x == null) - (y == null) || sign * (x < y ? -1 : x > y);
      });
      show();
    }
    return head;
  });
  show();
  return h(".scroll", null, h("table", null, h("thead", null, h("tr", null, heads)), body));
}
