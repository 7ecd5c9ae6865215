// The tables of tracks, skipped files and settings.

import { element } from "./dom.js";

const TABLE_PAGE = 100;

/** Fill a section's table a page at a time, or hide the section if it has no rows. `onPick` makes rows selectable. */
export function fillTable(section, items, cellsOf, onPick) {
  const body = section.querySelector("tbody");
  const rowOf = (item) => {
    const row = element("tr", {}, ...cellsOf(item).map((cell) => element("td", {}, ...[cell].flat())));
    if (!onPick) return row;
    row.tabIndex = 0;
    row.addEventListener("click", () => onPick(item));
    row.addEventListener("keydown", (event) => event.key === "Enter" && onPick(item));
    return row;
  };
  const addPage = (start) => {
    const rows = items.slice(start, start + TABLE_PAGE).map(rowOf);
    body.append(...rows);
    const left = items.length - start - TABLE_PAGE;
    if (left > 0) {
      const more = body.insertRow();
      const onclick = () => {
        more.remove();
        addPage(start + TABLE_PAGE)[0].focus();
      };
      more.insertCell().append(element("button", { onclick }, `Show more (${left} left)`));
    }
    return rows;
  };
  section.hidden = !items.length;
  body.replaceChildren();
  addPage(0);
}

/** A table for each group of settings. */
export function settingTables(groups) {
  return groups.map(({ title, rows }) => {
    const lines = rows.map(([name, value]) => element("tr", {}, element("th", { scope: "row" }, name), element("td", {}, value)));
    return element("table", {}, element("caption", {}, title || "general"), element("tbody", {}, ...lines));
  });
}
