// The heading, findings and notes of the selected clip. Names are inserted only as text, never as HTML.

const CLASS_BY_STATE = { passed: "good", failed: "bad", refused: "bad", error: "bad", warning: "warn", info: "faint" };
const getStateClass = (row) => (row.qualifier ? "warn" : CLASS_BY_STATE[row.state]);
const formatScore = (score) => (score === null ? "" : `${Math.floor(score)}`); // rounding up could cross into a better band

function createElement(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function createFindingElement(finding) {
  const frames = finding.end > finding.start ? `frames ${finding.start}–${finding.end}` : `frame ${finding.start}`;
  const severity = finding.known ? createElement("b", "faint", "known") : createElement("b", CLASS_BY_STATE[finding.severity], finding.severity);
  const cells = [createElement("b", "", finding.check), createElement("span", "faint", frames), createElement("span", "message", finding.message)];
  if (finding.bones.some((name) => !finding.message.includes(name))) cells.push(createElement("span", "bones faint", `Bones: ${finding.bones.join(", ")}`));
  return Object.assign(createElement("button", "", severity, ...cells), { finding, onclick: () => player.selectFinding(finding) });
}

function formatClipProperties(clip, details) {
  if (clip.status !== "scored") return "";
  const facts = [
    clip.score === null ? "No score" : `Score ${formatScore(clip.score)}`,
    clip.verdict,
    clip.kind !== "motion" && clip.kind,
    `${clip.fps} fps`,
    clip.treadmill && `in place, shown travelling at ${clip.treadmill.speed.toFixed(2)} m/s`,
    details.fmd,
    details.source && `against ${details.source}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

function showClipDetails(row, clip, details) {
  Object.assign(getElement("state"), { className: getStateClass(row), textContent: `${row.state.toUpperCase()} ${row.qualifier}`.trim() });
  getElement("name").textContent = row.title;
  getElement("facts").textContent = formatClipProperties(clip, details);
  getElement("error").textContent = clip.error ?? "";
  getElement("findings").replaceChildren(...clip.findings.map(createFindingElement));
  const remarks = [
    ...(clip.status === "scored" && !clip.findings.length ? ["Nothing was found."] : []),
    ...clip.not_checked.map((entry) => `Not checked: ${entry.check} (${entry.reason})`),
    ...clip.notes,
  ];
  getElement("remarks").replaceChildren(...remarks.map((text) => createElement("li", "", text)));
  getElement("details").scrollTop = getElement("clip").scrollTop = 0;
}

for (const swatch of document.querySelectorAll(".swatch")) swatch.style.background = getHeatColour(Number(swatch.dataset.heat));
