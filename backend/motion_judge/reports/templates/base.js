"use strict";
const collator = new Intl.Collator(undefined, { numeric: true });

/** Compare two numbers or strings in the direction `sign` (1 or -1). Null sorts last in both directions. */
function compareValues(a, b, sign) {
  if (a === null || b === null) return (a === null) - (b === null);
  return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
}

/** Call sort(column, sign) when one of the headings is activated. */
function addSortHandlers(headings, sort) {
  headings.forEach((heading, column) => {
    heading.tabIndex = 0;
    heading.onkeydown = (event) => event.key === "Enter" && heading.click();
    heading.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const otherHeading of headings) otherHeading.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      sort(column, sign);
    };
  });
}

for (const table of document.querySelectorAll("table.sortable")) {
  const getSortValue = (cell) => {
    const text = (cell?.dataset.sort ?? cell?.textContent ?? "").trim();
    return text === "" ? null : isNaN(text) ? text : Number(text);
  };
  addSortHandlers(table.querySelectorAll("thead th"), (column, sign) => {
    const body = table.tBodies[0];
    body.append(...[...body.rows].sort((a, b) => compareValues(getSortValue(a.cells[column]), getSortValue(b.cells[column]), sign)));
  });
}

for (const plot of document.querySelectorAll(".scatter")) {
  const groups = plot.querySelectorAll(":scope > svg > g");
  const highlightSeries = (selectedIndex) => groups.forEach((group, index) => group.classList.toggle("dimmed", selectedIndex >= 0 && index !== selectedIndex));
  plot.querySelectorAll("li").forEach((entry, index) => {
    entry.onpointerenter = entry.onfocus = () => highlightSeries(index);
    entry.onpointerleave = entry.onblur = () => highlightSeries(-1);
  });
}
