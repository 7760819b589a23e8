// The virtualised clip table, with its filters and its selection. Names are inserted only as text, never as HTML.

const LINE_HEIGHT = 18, ROW_PADDING = 11, OVERSCAN_PIXELS = 400;
const rows = JSON.parse(getElement("overview").textContent).map((row, rank) => ({ ...row, rank }));
const scroller = getElement("scroller");
let filteredRows = rows, selectedRow = null;

/** Cells wrap instead of being cut off, so a row's height is an estimate until the row has been drawn. */
const getRowHeight = (row) => row.height ?? ROW_PADDING + LINE_HEIGHT * Math.max(row.location || row.qualifier ? 2 : 1, row.checks.length);
const sumRowHeights = (someRows) => someRows.reduce((sum, row) => sum + getRowHeight(row), 0);

function createRowElement(row) {
  const strip = createElement("div", "strip");
  const stops = [...row.strip].map((digit, cell) => `${getHeatColour(digit / 9, digit > 0 ? 1 : 0.25)} 0 ${(100 * (cell + 1)) / row.strip.length}%`);
  strip.style.background = `linear-gradient(90deg, ${stops})`;
  const locationParts = row.location.split(/(?<=[\\/_])/).flatMap((part) => [part, document.createElement("wbr")]);
  const node = createElement(
    "tr", "",
    createElement("td", getStateClass(row), row.state, createElement("small", "", row.qualifier)),
    createElement("td", "", createElement("div", "name", row.name), createElement("small", "faint", ...locationParts)),
    createElement("td", "number", formatScore(row.score)),
    createElement("td", "number", row.fmd?.toFixed(1) ?? ""),
    createElement("td", "wide faint", row.verdict ?? ""),
    createElement("td", "", strip),
    createElement("td", "checks", row.checks.join(", ")),
  );
  return Object.assign(node, { ariaSelected: row === selectedRow, onclick: () => openClip(row) });
}

function drawRows() {
  let first = 0, top = 0;
  while (first < filteredRows.length && top + getRowHeight(filteredRows[first]) < scroller.scrollTop - OVERSCAN_PIXELS) top += getRowHeight(filteredRows[first++]);
  const maxRowCount = Math.ceil((scroller.clientHeight + 2 * OVERSCAN_PIXELS) / (LINE_HEIGHT + ROW_PADDING));
  const visibleRows = filteredRows.slice(first, first + maxRowCount), elements = visibleRows.map(createRowElement);
  const createSpacer = (height) => Object.assign(createElement("tr", ""), { style: `height: ${height}px`, ariaHidden: true });
  getElement("rows").replaceChildren(createSpacer(top), ...elements, createSpacer(sumRowHeights(filteredRows.slice(first + maxRowCount))));
  elements.forEach((element, index) => (visibleRows[index].height = element.getBoundingClientRect().height || undefined));
}

function scrollToRow(row) {
  const headerHeight = scroller.querySelector("thead").offsetHeight;
  for (let pass = 0; pass < 2; pass++) { // the first pass measures the rows around `row`
    const top = sumRowHeights(filteredRows.slice(0, Math.max(filteredRows.indexOf(row), 0)));
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + getRowHeight(row) + headerHeight - scroller.clientHeight), top);
    drawRows();
  }
}

const listRowStates = (row) => [row.state, row.state !== "passed" && "not passed", row.qualifier && `passed ${row.qualifier}`].filter(Boolean);

function applyFilters() {
  const words = getElement("search").value.toLowerCase().split(/\s+/);
  const [state, check] = ["state-filter", "check-filter"].map((id) => getElement(id).value);
  const matchesSearch = (row) => words.every((word) => `${row.title} ${row.checks} ${row.verdict ?? ""}`.toLowerCase().includes(word));
  filteredRows = rows.filter((row) => matchesSearch(row) && (!state || listRowStates(row).includes(state)) && (!check || row.checks.includes(check)));
  getElement("shown").textContent = filteredRows.length < rows.length ? `${filteredRows.length} of ${rows.length}` : "";
  scroller.scrollTop = 0;
  drawRows();
}

/** Apply the filters. The selected clip stays selected if it matches, and otherwise the first match is opened. */
function filterRows() {
  applyFilters();
  if (filteredRows.includes(selectedRow)) scrollToRow(selectedRow);
  else if (filteredRows.length) openClip(filteredRows[0]);
}

/** Add an option for each value that `listValues(row)` returns for some row, with the number of such rows. */
function addFilterOptions(select, listValues) {
  const counts = new Map();
  for (const value of rows.flatMap(listValues)) counts.set(value, (counts.get(value) ?? 0) + 1);
  for (const value of [...counts.keys()].sort()) select.add(new Option(`${value} (${counts.get(value)})`, value));
  select.onchange = filterRows;
}

function openAdjacentClip(offset) {
  const row = filteredRows[filteredRows.indexOf(selectedRow) + offset];
  if (!row) return;
  openClip(row);
  scrollToRow(row);
}

async function openClip(row) {
  selectedRow = row;
  drawRows();
  const details = JSON.parse(getElement(`clip-${row.index}`).textContent);
  const { playback } = details;
  const pendingSkeletons = (playback?.skeletons ?? []).map((entry) => Skeleton.decode(entry, playback.steps));
  const [clip, ...skeletons] = await Promise.all([decompressBase64(details.clip).json(), ...pendingSkeletons]);
  if (selectedRow !== row) return;
  history.replaceState(null, "", `#${row.index + 1}`);
  showClipDetails(row, clip, details);
  player.openClip(clip, playback, skeletons);
}

const SORT_KEYS = ["rank", "title", "score", "fmd", "verdict", "peak", "faults"];
for (const row of rows) row.peak = row.strip ? Math.max(...row.strip) : null;
addSortHandlers(scroller.querySelectorAll("th"), (column, sign) => {
  rows.sort((a, b) => compareValues(a[SORT_KEYS[column]], b[SORT_KEYS[column]], sign) || a.rank - b.rank);
  applyFilters();
});
addFilterOptions(getElement("state-filter"), listRowStates);
addFilterOptions(getElement("check-filter"), (row) => row.checks);
getElement("search").oninput = filterRows;
scroller.onscroll = drawRows;
new ResizeObserver(drawRows).observe(scroller);
if (rows.length) openClip(rows.find((row) => `#${row.index + 1}` === location.hash) ?? rows[0]).then(() => scrollToRow(selectedRow));
