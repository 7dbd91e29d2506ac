// Takes what the user gives, and shows the view that the address names.

import * as api from "./api.js";
import { card, h, message, waiting } from "./dom.js";
import { filters as makeFilters } from "./filters.js";
import { materialView } from "./material-view.js";
import { scanView } from "./scan-view.js";
import { structureView } from "./structure-view.js";
import { textView } from "./text-view.js";

const $ = (selector) => document.querySelector(selector);
const SOURCE_NAMES = { amcsd: "AMCSD", mp: "Materials Project", local: "your own" };
const SETTLE_MS = 350; // lets several presses on the periodic table make one search
const SNIFFED_BYTES = 2_000_000;

// An uploaded file has no address. It stays here, with its view, while the user looks elsewhere.
let held = null;
let [latest, settling] = [0, 0];
const filters = makeFilters(() => {
  clearTimeout(settling);
  settling = setTimeout(applyFilters, SETTLE_MS);
});

const route = () => location.hash.slice(1).match(/^(\w*)[/?]?(.*)$/s).slice(1);
const searchParameters = () => Object.fromEntries(new URLSearchParams(route()[1]));

function go(hash) {
  if (location.hash === `#${hash}`) show();
  else location.hash = hash;
}

const goSearch = (parameters) => go(`search?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== ""))}`);

function applyFilters() {
  if (held) held.node = null;
  const { q, ignore = "" } = searchParameters();
  if (route()[0] === "search") goSearch({ q, ignore, ...filters.forSearch() });
  else show();
}

function refit() {
  held.node = null;
  show();
}

async function fileView() {
  const own = held;
  own.node ??= own.isStructure
    ? structureView(own.file, filters.forSearch(), own.framework, (framework) => { own.framework = framework; refit(); })
    : scanView(own.file, filters.forScan(), own.choices, refit);
  return own.node;
}

function currentView() {
  const [name, rest] = route();
  if (name === "material") return materialView(decodeURIComponent(rest), filters.forScan().wavelength);
  if (name === "file" && held) return fileView();
  if (name !== "search") return welcome();
  const parameters = searchParameters();
  $("#entry").value = parameters.q ?? "";
  filters.restore(parameters);
  return textView(parameters, (changes) => goSearch({ ...parameters, ...changes }));
}

async function show() {
  const turn = ++latest;
  const focused = $("#view").contains(document.activeElement);
  const spinner = setTimeout(() => turn === latest && $("#view").replaceChildren(h(".card", null, waiting("Searching…"))), 120);
  let node;
  try {
    node = await currentView();
  } catch (error) {
    const again = () => {
      held?.choices.clear();
      applyFilters();
    };
    node = message(error.message, "Correct the input or the filters, or choose another file.", h("button", { onclick: again }, "Try again"));
    node.role = "alert";
  }
  clearTimeout(spinner);
  if (turn !== latest) return;
  $("#view").replaceChildren(node);
  const title = node.querySelector("h1")?.textContent;
  document.title = title ? `${title} · MatCLIP` : "MatCLIP";
  $("#announcer").textContent = title ? `Showing ${title}` : "";
  if (focused) $("#view").focus({ preventScroll: true });
  if (title && node.getBoundingClientRect().top < 0) scrollTo(0, 0);
  retheme();
}

function welcome() {
  const ways = {
    "A powder scan": "Get its phases, with weight fractions, confidence and look-alikes. Files from Bruker, Malvern Panalytical and Rigaku instruments are read as they are, and so are plain columns.",
    "A structure": "Drop a CIF or POSCAR to find the same structure and similar ones, with predicted properties and an explanation.",
    Words: "Type a formula, a mineral, or what you need, such as “nitrides with a band gap above 3 eV”. What you state is enforced exactly.",
  };
  return h(".stack", null,
    message("Find materials by pattern, structure or words", "Drop a file anywhere on this page, or try an example. If you know the elements, mark them first: it makes identification much surer."),
    h(".welcome", null, Object.entries(ways).map(([title, text]) => card(title, h("p.quiet", null, text)))));
}

async function take(file) {
  const start = await file.slice(0, SNIFFED_BYTES).text();
  const hasScan = /_pd_(meas|proc)_(2theta|intensity|counts)\w*\s*\n/i.test(start) && /_pd_\w+_(intensity|counts)/i.test(start);
  const hasAtoms = /_atom_site[_.]fract|^\s*lattice_vector\s|^\s*(direct|cartesian)\s*$|"lattice"\s*:/im.test(start);
  held = { file, isStructure: !hasScan && (hasAtoms || /\.m?cif$/i.test(file.name)), framework: false, choices: new Map() };
  $("#file-name").textContent = file.name;
  $("#entry").value = "";
  go("file");
}

function submit(event) {
  event?.preventDefault();
  const text = $("#entry").value.trim();
  if (text.split("\n").length > 2) take(new File([text], "pasted.txt"));
  else if (text) goSearch({ q: text, ...filters.forSearch() });
  else $("#entry").focus();
}

const retheme = () => document.querySelectorAll(".plot").forEach((plot) => plot.dispatchEvent(new Event("retheme")));

function listen() {
  $("#ask").addEventListener("submit", submit);
  $("#entry").addEventListener("keydown", (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event));
  $("#choose").addEventListener("click", () => $("#file").click());
  $("#file").addEventListener("change", async ({ target }) => {
    if (target.files[0]) await take(target.files[0]);
    target.value = "";
  });
  $(".examples").addEventListener("click", async ({ target: { dataset } }) => {
    if (dataset.text) goSearch({ q: dataset.text, ...filters.forSearch() });
    if (dataset.file) take(new File([await (await fetch(`examples/${dataset.file}`)).blob()], dataset.file));
  });
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop" && event.dataTransfer.files[0]) take(event.dataTransfer.files[0]);
    });
  }
  const dark = matchMedia("(prefers-color-scheme: dark)");
  dark.addEventListener("change", retheme);
  $("#theme").addEventListener("click", () => {
    const { dataset } = document.documentElement;
    dataset.theme = localStorage.theme = (dataset.theme ?? (dark.matches ? "dark" : "light")) === "dark" ? "light" : "dark";
    retheme();
  });
  addEventListener("hashchange", show);
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
$("#filters").open = !matchMedia("(max-width: 1000px)").matches;
listen();
try {
  const { sources } = await api.get("health");
  const counts = Object.entries(sources).map(([name, count]) => `${count.toLocaleString("en")} ${SOURCE_NAMES[name] ?? name}`);
  $("#catalogue").textContent = `Catalogue: ${counts.join(" + ")} structures${sources.mp ? "" : ". Most synthetic phases need an import."}`;
  filters.offerSources(Object.keys(sources));
} catch (error) {
  $("#catalogue").textContent = error.message;
}
show();
