// The pattern plot. Everything arrives in 2θ, and is drawn on whichever axis is chosen.

import { h, swatch } from "./dom.js";
import { save } from "./export.js";

const sine = (angle) => Math.sin((angle * Math.PI) / 360);
// d is drawn along 1/d, where peaks keep their order and their spacing.
const AXES = {
  "2θ": { label: "2θ (°)", place: (angle) => angle },
  Q: { label: "Q (1/Å)", place: (angle, wavelength) => (4 * Math.PI * sine(angle)) / wavelength },
  d: { label: "d (Å)", place: (angle, wavelength) => (2 * sine(angle)) / wavelength, read: (x) => 1 / x },
};
const TICK_ROW = 13;
const DIFFERENCE_HEIGHT = 84;
const FONT = "12px system-ui, sans-serif";

/** Canvas knows no CSS variables, so each is resolved under the theme in force. */
export function resolve(colour) {
  const probe = document.body.appendChild(h("i", { style: { color: colour } }));
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

const translucent = (colour) => resolve(colour).replace("rgb(", "rgba(").replace(")", ", 0.38)");

/**
 * `curves` are `{label, colour, y, base, dots}`, filled down to `base` if there is one. `ticks` are
 * `{label, colour, lines}`, one row each, and `marks` the angles of unexplained peaks.
 */
export function patternPlot({ title, angles, wavelength, curves, ticks, difference, marks = [], height }) {
  const holder = h(".plot", { role: "img", "aria-label": title, tabindex: 0, onkeydown });
  const legend = h(".row.legend");
  const readout = h("p.small.quiet.screen-only", null, "Drag to zoom, and double-click to reset. By keyboard: +, −, arrows and 0.");
  const below = ticks.length * TICK_ROW + 8 + (difference ? DIFFERENCE_HEIGHT : 0);
  let [axis, rooted, overlay, chart, zoom] = ["2θ", false, null, null, null];
  const place = (angle) => AXES[axis].place(angle, wavelength);
  const shaped = (y) => (rooted ? Math.sign(y) * Math.sqrt(Math.abs(y)) : y);

  const entries = () => [
    ...curves,
    ...(difference ? [{ label: "difference", colour: "var(--quiet)" }] : []),
    ...(marks.length ? [{ label: "▼ unexplained" }] : []),
    ...(overlay ? [{ label: `┃ ${overlay.label}` }] : []),
  ];

  function drawExtras(u) {
    const { ctx, bbox } = u;
    const [ratio, [first, last]] = [devicePixelRatio, u.series[0].idxs];
    const floor = bbox.top + bbox.height - below * ratio;
    const x = (angle) => u.valToPos(place(angle), "x", true);
    const stroke = (colour, width, segments) => {
      Object.assign(ctx, { strokeStyle: resolve(colour), lineWidth: width * ratio });
      ctx.beginPath();
      for (const points of segments) points.forEach((point, n) => ctx[n ? "lineTo" : "moveTo"](...point));
      ctx.stroke();
    };
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    ticks.forEach(({ colour, lines }, row) => {
      const top = floor + (6 + row * TICK_ROW) * ratio;
      stroke(colour, 1.2, lines.map((line) => [[x(line.two_theta), top], [x(line.two_theta), top + 10 * ratio]]));
    });
    if (difference) {
      const shown = difference.slice(first, last + 1);
      const middle = bbox.top + bbox.height - (DIFFERENCE_HEIGHT / 2) * ratio;
      // On the scale of the pattern where that fits, so that a good fit looks flat.
      const span = curves[0].y.slice(first, last + 1);
      const own = (floor - bbox.top) / (Math.max(...span) - Math.min(...span) || 1);
      const scale = Math.min(own, (0.47 * DIFFERENCE_HEIGHT * ratio) / Math.max(...shown.map(Math.abs)));
      stroke("var(--quiet)", 1, [shown.map((y, n) => [x(angles[first + n]), middle - y * scale])]);
    }
    if (overlay) {
      const reach = (0.9 * (floor - bbox.top)) / shaped(100);
      stroke("var(--ink)", 1.6, overlay.lines.map((line) => [[x(line.two_theta), floor], [x(line.two_theta), floor - reach * shaped(line.intensity)]]));
    }
    Object.assign(ctx, { fillStyle: resolve("var(--ink)"), font: `${10 * ratio}px sans-serif`, textAlign: "center", textBaseline: "bottom" });
    for (const angle of marks) {
      ctx.fillText("▼", x(angle), u.valToPos(u.data[1][u.valToIdx(place(angle))], "y", true) - 4 * ratio);
    }
    ctx.restore();
  }

  function showReadout(u) {
    if (u.cursor.idx == null) return;
    const angle = angles[u.cursor.idx];
    const near = [...ticks, ...(overlay ? [overlay] : [])].flatMap(({ label, lines }) => {
      const close = lines.filter((line) => Math.abs(u.valToPos(place(line.two_theta), "x") - u.cursor.left) < 5);
      const strongest = close.sort((a, b) => b.intensity - a.intensity)[0];
      return strongest ? [`${label} (${strongest.hkl.join(" ")})`] : [];
    });
    readout.textContent = [`2θ ${angle.toFixed(3)}°`, `d ${(wavelength / 2 / sine(angle)).toFixed(4)} Å`, ...near].join("  ·  ");
  }

  function range(u, low, high) {
    const perPixel = (high - low || 1) / (0.93 * (u.bbox.height / devicePixelRatio - below));
    return [low - below * perPixel, high + 0.07 * (high - low || 1)];
  }

  function draw(width = holder.clientWidth) {
    if (!width) return;
    chart?.destroy();
    const { label, read = (x) => x } = AXES[axis];
    const style = { stroke: resolve("var(--quiet)"), font: FONT, labelFont: FONT, ticks: { stroke: resolve("var(--line)") } };
    const grid = { stroke: resolve("var(--sunk)"), width: 1 };
    const background = curves.findIndex((curve) => curve.isBackground) + 1;
    const least = Math.min(...curves[0].y);
    chart = new uPlot({
      width,
      height: height + below,
      legend: { show: false },
      cursor: { y: false, points: { show: false } },
      scales: { x: { time: false }, y: { range } },
      axes: [
        { ...style, grid, label, labelSize: 18, size: 32, values: (u, splits) => splits.map((x) => +read(x).toPrecision(axis === "d" ? 4 : 6)) },
        {
          ...style,
          grid: { ...grid, filter: (u, splits) => splits.map((y) => (y < shaped(least) ? null : y)) },
          ticks: { show: false },
          label: rooted ? "√ Intensity" : "Intensity",
          labelSize: 18,
          size: 48,
          values: (u, splits) => splits.map((y) => (y < Math.min(0, shaped(least)) ? null : y.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 }))),
        },
      ],
      series: [{}, ...curves.map(({ colour, dots, filled }) => ({
        stroke: resolve(colour),
        width: filled && background ? 0 : 1.2,
        ...(dots ? { paths: () => null, points: { show: true, size: 2.5, width: 0, fill: resolve(colour) } } : { points: { show: false } }),
        ...(filled && !background ? { fill: translucent(colour), fillTo: 0 } : {}),
      }))],
      bands: background ? curves.flatMap(({ colour, filled }, n) => (filled ? [{ series: [n + 1, background], fill: translucent(colour) }] : [])) : [],
      hooks: { draw: [drawExtras], setCursor: [showReadout], setScale: [rememberZoom] },
    }, [angles.map(place), ...curves.map(({ y }) => y.map(shaped))], holder);
    if (zoom) chart.setScale("x", { min: place(zoom[0]), max: place(zoom[1]) });
    legend.replaceChildren(...entries().map(({ label, colour }) => h("span", null, colour && swatch(colour), label)));
  }

  function rememberZoom(u, key) {
    if (key === "x" && u.status) zoom = [u.scales.x.min, u.scales.x.max].map((x) => angles[u.valToIdx(x)]);
  }

  function onkeydown(event) {
    const moves = { "+": [0.2, -0.2], "=": [0.2, -0.2], "-": [-0.33, 0.33], ArrowLeft: [-0.2, -0.2], ArrowRight: [0.2, 0.2], 0: [-1e9, 1e9] };
    if (!moves[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const [{ min, max }, [low, high]] = [chart.scales.x, moves[event.key]];
    const ends = { min: Math.max(min + low * (max - min), chart.data[0][0]), max: Math.min(max + high * (max - min), chart.data[0].at(-1)) };
    chart.setScale("x", ends);
  }

  /** The plot with its title and legend, in the light theme and at one size, for files and paper. */
  async function picture() {
    const root = document.documentElement;
    const theme = root.dataset.theme;
    root.dataset.theme = "light";
    draw(1000);
    await Promise.resolve(); // uPlot paints in a microtask
    const source = chart.ctx.canvas;
    const ratio = devicePixelRatio;
    const canvas = h("canvas", { width: source.width, height: source.height + 66 * ratio });
    const context = canvas.getContext("2d");
    context.fillStyle = "#fff";
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.drawImage(source, 0, 66 * ratio);
    context.scale(ratio, ratio);
    Object.assign(context, { fillStyle: "#000", font: `bold ${FONT}` });
    context.fillText(title, 66, 18);
    context.font = FONT;
    let [x, y] = [66, 40];
    for (const { label, colour } of entries()) {
      const width = context.measureText(label).width + 30;
      if (x + width > 990) [x, y] = [66, y + 18];
      context.fillStyle = resolve(colour ?? "transparent");
      context.fillRect(x, y - 10, 11, 11);
      context.fillStyle = "#000";
      context.fillText(label, x + 15, y);
      x += width;
    }
    if (theme) root.dataset.theme = theme;
    else delete root.dataset.theme;
    draw();
    return canvas;
  }

  const axisButtons = Object.keys(AXES).map((name) => h("button", {
    "aria-pressed": String(name === axis),
    onclick() {
      axis = name;
      for (const button of axisButtons) button.ariaPressed = button.textContent === name;
      draw();
    },
  }, name));
  const root = h("button", { "aria-pressed": "false", title: "Shows weak peaks", onclick() { root.ariaPressed = rooted = !rooted; draw(); } }, "√ Intensity");
  const image = h("button", { onclick: async () => (await picture()).toBlob((blob) => save("pattern.png", blob)) }, "Save image");

  // The holder reports a size when it first shows, and again after a change of theme or window.
  let seenWidth = 0;
  new ResizeObserver(() => {
    if (holder.clientWidth !== seenWidth) requestAnimationFrame(() => draw());
    seenWidth = holder.clientWidth;
  }).observe(holder);
  holder.addEventListener("retheme", () => draw());

  return {
    node: h(".stack", null, h(".row", null, legend, h(".row.end", null, h(".switch", { role: "group", "aria-label": "Axis" }, axisButtons), root, image)), holder, readout),
    picture,
    setOverlay(next) {
      overlay = next;
      draw();
    },
  };
}
