"use strict";
// Only one page of each list is in the document at a time, and text is only ever set as text.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const clusterNumbers = new Map(data.clusters.map((cluster, number) => [cluster.name, number]));
data.columns.forEach((column, number) => (column.number = number));
const byName = new Intl.Collator("en", { numeric: true }).compare;
for (const list of [data.rows, data.columns]) list.sort((a, b) => byName(a.name, b.name));
const fullness = (cluster) => Math.max(...cluster.bars.map((bar) => bar.share ?? -1));
const fullestFirst = [...data.clusters].sort((a, b) => fullness(b) - fullness(a) || byName(a.name, b.name));
let pages = {};
let words = [];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child));
  return element;
}

// A word narrows only the lists in which it matches something, so "shop eu" picks rows and columns at once.
function filtered(items, text, strict = false) {
  const matches = (item, word) => text(item).toLowerCase().includes(word);
  const useful = strict ? words : words.filter((word) => items.some((item) => matches(item, word)));
  return useful.length ? items.filter((item) => useful.some((word) => matches(item, word))) : items;
}

function paged(id, items, size, noun) {
  const last = Math.max(0, Math.ceil(items.length / size) - 1);
  const page = Math.min(pages[id] ?? 0, last);
  const button = (label, step) =>
    make("button", {
      textContent: label,
      id: `${id}-${label}`,
      ariaDisabled: String(page + step < 0 || page + step > last),
      onclick: () => {
        pages[id] = Math.max(0, Math.min(last, page + step));
        draw();
        byId(`${id}-${label}`).focus();
      },
    });
  const shown = items.slice(page * size, (page + 1) * size);
  const range = `${noun} ${page * size + 1} to ${page * size + shown.length} of ${items.length}`;
  byId(id).replaceChildren(...(last ? [button("Previous", -1), button("Next", 1), range] : []));
  return shown;
}

function explain(row, column, button) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  button.classList.add("chosen");
  const here = column.clusters.map((name) => clusterNumbers.get(name));
  const link = (text, source) => make("li", {}, text, make("code", {}, source));
  const location = `${column.name} has ${column.labels || "no labels"}, and holds ${column.clusters.join(", ")}`;
  const count = row.cells[column.number];
  byId("why").replaceChildren(
    make("p", { className: "hint" }, `${row.name} has ${count ?? "no"} object${count === 1 ? "" : "s"} at ${column.name}.`),
    make("ul", {}, link(location, column.source)),
    ...row.why.flatMap((why) => [
      make("h3", {}, `${why.clusters.some((n) => here.includes(n)) ? "Here" : "Not here"}: ${why.headline}`),
      make("ul", {}, ...why.causes.map((cause) => link(cause.text, cause.source))),
    ]),
  );
}

function cell(row, column) {
  const count = row.cells[column.number];
  const button = make("button", {
    textContent: count ?? "·",
    className: count ? "placed" : "",
    tabIndex: -1,
    ariaLabel: `${row.name} at ${column.name}: ${count ?? "no"} objects`,
    onclick: () => explain(row, column, button),
  });
  return make("td", {}, button);
}

const rowText = (row) => row.name;
const columnText = (column) => [column.name, column.labels, ...column.clusters].join(" ");

function drawMatrix() {
  const rows = paged("row-pages", filtered(data.rows, rowText), 20, "Namespaces");
  const columns = paged("column-pages", filtered(data.columns, columnText), 20, "Locations");
  const header = (row) => make("th", { scope: "row" }, row.name, row.pending && make("span", { className: "badge" }, "pending"));
  const matched = !words.length || filtered(data.rows, rowText, true).length || filtered(data.columns, columnText, true).length;
  byId("matrix").className = columns.length > 6 ? "wide" : "";
  if (!matched) return byId("matrix").replaceChildren(make("caption", {}, "Nothing matches."));
  byId("matrix").replaceChildren(
    make("thead", {}, make("tr", {}, make("td", {}), ...columns.map((c) => make("th", { scope: "col" }, c.name)))),
    make("tbody", {}, ...rows.map((row) => make("tr", {}, header(row), ...columns.map((c) => cell(row, c))))),
  );
  byId("matrix").querySelector("button")?.setAttribute("tabindex", "0");
}

function bar({ text, share }) {
  const fill = make("div", {});
  fill.style.width = `${Math.min(100, (share ?? 0) * 100)}%`;
  const percent = share === null ? "" : `${Math.round(share * 100)}%${share > 1 ? " over capacity" : ""}`;
  const figures = make("small", {}, make("span", {}, text), percent);
  return make("td", { className: share > 1 ? "over" : "" }, figures, share !== null && make("div", { className: "bar" }, fill));
}

function drawLists() {
  const clusters = paged("capacity-pages", filtered(fullestFirst, (cluster) => cluster.name), 10, "Clusters");
  const name = (c) => make("th", { scope: "row" }, c.name, c.note && make("span", { className: "badge" }, c.note));
  byId("capacity").replaceChildren(
    make("thead", {}, make("tr", {}, ...["cluster", "CPU", "memory"].map((text) => make("th", { scope: "col" }, text)))),
    make("tbody", {}, ...clusters.map((cluster) => make("tr", {}, name(cluster), ...cluster.bars.map(bar)))),
  );
  const list = (id, items, size, noun, item) => {
    const shown = paged(`${id}-pages`, filtered(items, (x) => Object.values(x).join(" "), true), size, noun);
    byId(id).replaceChildren(...(shown.length ? shown.map(item) : [make("li", { className: "hint" }, "None.")]));
  };
  list("pending", data.pending, 6, "Groups", (g) =>
    make("li", {}, make("strong", {}, g.group), make("code", {}, g.source), make("p", {}, g.why)));
  list("timeline", data.events, 12, "Moves", (e) =>
    make("li", {},
      make("div", {}, e.time, make("small", {}, make("code", {}, e.commit))),
      make("div", {}, make("strong", {}, e.what), ` ${e.from} → ${e.to}`, make("small", {}, e.why)),
      make("div", {}, e.author, make("small", {}, `merged by ${e["merged by"]} · PR ${e["pull request"]}`))));
}

function draw() {
  drawMatrix();
  drawLists();
}

byId("matrix").addEventListener("keydown", (event) => {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const from = event.target.closest("td");
  const to = step && byId("matrix").rows[from.parentElement.rowIndex + step[0]]?.cells[from.cellIndex + step[1]];
  const button = to?.querySelector("button");
  if (!button) return;
  event.preventDefault();
  byId("matrix").querySelector('[tabindex="0"]').tabIndex = -1;
  button.tabIndex = 0;
  button.focus();
});
byId("filter").addEventListener("input", (event) => {
  words = event.target.value.toLowerCase().split(/\s+/).filter((word) => word);
  pages = {};
  draw();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("filter")) return;
  event.preventDefault();
  byId("filter").focus();
});
draw();
document.querySelector("#matrix .placed")?.click();
