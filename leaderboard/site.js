// Sorting, filtering and the theme. Every page reads without this, and the view is kept in the URL's query.
"use strict";

const root = document.documentElement;
root.classList.add("js");

function storedTheme(chosen) {
  try {
    if (chosen) localStorage.setItem("lowbench-theme", chosen);
    return localStorage.getItem("lowbench-theme") ?? "";
  } catch {
    return chosen ?? ""; // some browsers give a file no storage
  }
}
root.style.colorScheme = storedTheme();

function keep(name, value) {
  const url = new URL(location.href);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  history.replaceState(null, "", url);
}

function setUpTheme() {
  document.getElementById("theme").addEventListener("click", () => {
    const now = root.style.colorScheme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    root.style.colorScheme = storedTheme(now === "dark" ? "light" : "dark");
  });
}

function setUpSorting(table, view) {
  const headings = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  const key = `sort-${table.dataset.key}`;
  const collator = new Intl.Collator("en", { numeric: true });
  const isText = (column) => column === 0 || headings[column].classList.contains("text");

  function sort(column, direction) {
    const valueOf = (cell) =>
      isText(column) ? cell.textContent : parseFloat(cell.dataset.value ?? cell.textContent.replace(/^\[/, "").replace("−", "-"));
    const compare = (a, b) =>
      isText(column)
        ? direction * collator.compare(a, b)
        : isNaN(a) || isNaN(b) ? isNaN(a) - isNaN(b) : direction * (a - b); // n/a comes last either way
    const keyed = rows.map((row) => [valueOf(row.cells[column]), row]);
    table.tBodies[0].append(...keyed.sort(([a], [b]) => compare(a, b)).map(([, row]) => row));
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  }

  const names = headings.map((heading) => [...heading.childNodes].map((node) => node.textContent).join(" "));
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.type = "button";
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const direction = { ascending: -1, descending: 1 }[heading.getAttribute("aria-sort")] ?? (isText(column) ? 1 : -1);
      sort(column, direction);
      keep(key, `${direction > 0 ? "asc" : "desc"}.${names[column]}`);
    });
  });
  const [, order, name] = /^(asc|desc)\.(.*)$/s.exec(view.get(key) ?? "") ?? [];
  if (names.includes(name)) sort(names.indexOf(name), order === "asc" ? 1 : -1);

  return () => {
    table.tBodies[0].append(...rows);
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    keep(key, "");
  };
}

function setUpFilters(form, view, unsorters) {
  const facets = Object.entries(JSON.parse(document.getElementById("facets").textContent));
  const fields = [...form.querySelectorAll("[name]")];

  function apply() {
    const words = form.elements.q.value.toLowerCase().split(/\s+/);
    const chosen = fields.filter((field) => field.name !== "q" && field.value);
    const fits = ([run, own]) =>
      chosen.every((field) => own[field.name].includes(field.value)) &&
      words.every((word) => `${run} ${own.name[0]}`.toLowerCase().includes(word));
    const shown = new Set(facets.filter(fits).map(([run]) => run));
    for (const element of document.querySelectorAll("[data-run]")) {
      element.classList.toggle("filtered", !shown.has(element.dataset.run));
    }
    form.querySelector("output").textContent = `${shown.size} of ${facets.length} runs`;
  }

  function update() {
    fields.forEach((field) => keep(field.name, field.value));
    apply();
  }

  for (const field of fields) {
    const wanted = view.get(field.name) ?? "";
    // A link may name a value that no run has any more. Showing every run would pass them off as fitting it.
    if (field.options && ![...field.options].some((option) => option.value === wanted)) field.add(new Option(wanted, wanted));
    field.value = wanted;
  }
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    fields.forEach((field) => (field.value = ""));
    unsorters.forEach((unsort) => unsort());
    update();
  });
  apply();
}

function setUpLegend(chart) {
  const stress = (label) => {
    for (const series of chart.querySelectorAll(".panel .series")) {
      series.classList.toggle("faded", label !== undefined && series.dataset.label !== label);
    }
  };
  for (const key of chart.querySelectorAll(".legend [data-label]")) {
    for (const event of ["pointerenter", "focusin"]) key.addEventListener(event, () => stress(key.dataset.label));
    for (const event of ["pointerleave", "focusout"]) key.addEventListener(event, () => stress());
  }
}

document.addEventListener("DOMContentLoaded", () => {
  const view = new URLSearchParams(location.search);
  setUpTheme();
  const unsorters = [...document.querySelectorAll("table")].map((table) => setUpSorting(table, view));
  const form = document.getElementById("filters");
  if (form) setUpFilters(form, view, unsorters);
  document.querySelectorAll(".chart").forEach(setUpLegend);
});
