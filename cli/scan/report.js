// The table is whole without this. Whatever comes from the cluster is only ever set as textContent.
const PAGE = 50;
const RESOURCES = { cpu: { title: "CPU", unit: "m" }, memory: { title: "Memory", unit: "Mi" } };
// In seconds, the distances that the marks of the time axis may have.
const [HOUR, DAY] = [3600, 86400];
const TIME_STEPS = [60, 300, 900, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 30 * DAY, 90 * DAY];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const table = byId("workloads");
const body = table.tBodies[0];
const entries = [...body.rows].map((row, position) => ({
  row,
  facts: { ...row.dataset },
  text: `${row.dataset.namespace}/${row.cells[0].textContent} ${row.dataset.labels}`.toLowerCase(),
  containers: data.workloads[position].containers,
  details: null,
}));
let shown = PAGE;

function draw() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const [namespace, only] = [byId("namespace").value, byId("only").value];
  const matching = entries.filter(
    ({ facts, text }) =>
      (!namespace || facts.namespace === namespace) && (!only || only in facts) && words.every((word) => text.includes(word)),
  );
  const visible = matching.slice(0, shown);
  body.replaceChildren(...visible.flatMap(({ row, details }) => (details ? [row, details] : [row])));
  byId("more").hidden = visible.length === matching.length;
  byId("count").textContent = matching.length
    ? `Showing ${visible.length.toLocaleString("en")} of ${matching.length.toLocaleString("en")}. Open a workload to see its usage.`
    : "No workload matches.";
  return visible;
}

function filter() {
  shown = PAGE;
  draw();
}

function sort(button) {
  const [heading, key] = [button.parentElement, button.dataset.sort];
  const isText = key === "name" || key === "namespace";
  const before = heading.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : isText;
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = isText ? collator.compare : (one, other) => one - other;
  entries.sort((one, other) => compare(one.facts[key], other.facts[key]) * (ascending ? 1 : -1));
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  filter();
}

function toggle(entry, button) {
  button.setAttribute("aria-expanded", !entry.details);
  if (entry.details) {
    entry.details.remove();
    entry.details = null;
    return;
  }
  entry.details = document.createElement("tr");
  entry.details.className = "details";
  const cell = entry.details.insertCell();
  cell.colSpan = visibleColumns();
  entry.row.after(entry.details);
  entry.containers.forEach((container) => showContainer(cell, container));
}

function visibleColumns() {
  return [...table.tHead.rows[0].cells].filter((each) => each.offsetWidth).length;
}

function add(parent, tag, text) {
  return Object.assign(parent.appendChild(document.createElement(tag)), { textContent: text });
}

function showContainer(cell, container) {
  const section = cell.appendChild(byId("container").content.firstElementChild.cloneNode(true));
  const heading = section.querySelector("h3");
  heading.textContent = `Container ${container.name} `;
  add(heading, "span", container.seen && `${container.seen} of usage`).className = "muted";
  container.notes.forEach((note) => add(section.querySelector(".notes"), "li", note));
  section.querySelector(".yaml").hidden = !container.yaml;
  const [yaml, button] = section.querySelector(".yaml").children;
  yaml.textContent = container.yaml;
  button.addEventListener("click", () => copy(yaml, button));
  section.querySelectorAll("figure").forEach((figure) => showResource(figure, container));
}

function showResource(figure, container) {
  const { title, unit } = RESOURCES[figure.dataset.resource];
  const { usage, now, then } = container[figure.dataset.resource];
  const [caption, svg] = figure.children;
  const lines = [
    { kind: "now", name: "Now", size: now },
    { kind: "then", name: container.proposal, size: then },
  ]
    .filter(({ size }) => size)
    .map(({ kind, name, size: [amount, text] }) => ({ kind, amount, label: `${name} ${text}` }));
  add(caption, "b", title);
  for (const { kind, label } of [...(usage ? [{ kind: "usage", label: "Usage" }] : []), ...lines]) {
    caption.append(" ");
    add(caption, "span", label).className = kind;
  }
  if (!usage) return svg.remove();
  const peak = Math.max(...usage);
  const when = moment(data.start + usage.indexOf(peak) * data.step);
  svg.setAttribute("aria-label", `${title} usage over time, which peaks at ${peak}${unit} around ${when}`);
  plot(svg, usage, lines, unit);
}

// Places are percentages, so that the plot takes any width and its text keeps its size.
function plot(svg, usage, lines, unit) {
  const top = 1.08 * Math.max(...usage, ...lines.map(({ amount }) => amount), 1);
  const span = usage.length * data.step;
  const x = (time) => `${(100 * (time - data.start)) / span}%`;
  const y = (amount) => `${100 - (100 * amount) / top}%`;
  const level = (amount, kind) => shape(svg, "line", { class: kind, x2: "100%", y1: y(amount), y2: y(amount) });

  const power = 10 ** Math.max(Math.floor(Math.log10(top / 5)), 0);
  const amountStep = [1, 2, 5, 10].map((each) => each * power).find((each) => top / each <= 5);
  for (let amount = 0; amount <= top; amount += amountStep) {
    level(amount, "grid");
    shape(svg, "text", { class: "amount", x: -6, y: y(amount) }, amount + unit);
  }
  svg.style.setProperty("--axis", `${(Math.floor(top) + unit).length + 2}ch`);

  const timeStep = TIME_STEPS.find((each) => span / each <= 5) ?? span / 4;
  for (let time = Math.ceil(data.start / timeStep) * timeStep; time < data.start + span; time += timeStep) {
    shape(svg, "line", { class: "grid", x1: x(time), x2: x(time), y2: "103%" });
    shape(svg, "text", { class: "time", x: x(time), y: "100%", dy: 18 }, timeStep < DAY && time % DAY ? clock(time) : date(time));
  }

  usage.forEach((amount, position) => {
    if (amount === null) return;
    const time = data.start + position * data.step;
    // A little wider than its share, or rounding would leave seams that look like gaps in the usage.
    const [column, place] = [shape(svg, "g", {}), { x: x(time), width: `${105 / usage.length}%` }];
    shape(column, "title", {}, `${moment(time)}: up to ${amount}${unit}`);
    shape(column, "rect", { ...place, class: "column", height: "100%" });
    shape(column, "rect", { ...place, class: "usage", y: y(amount), height: `${(100 * amount) / top}%` });
  });
  lines.forEach(({ amount, kind }) => level(amount, kind));
}

function shape(parent, tag, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return Object.assign(element, { textContent: text });
}

const date = (time) => new Date(time * 1000).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
const clock = (time) => new Date(time * 1000).toISOString().slice(11, 16);
const moment = (time) => `${date(time)} ${clock(time)} UTC`;

async function copy(yaml, button) {
  try {
    await navigator.clipboard.writeText(yaml.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(yaml);
    button.textContent = "Selected: copy it now";
  }
}

table.addEventListener("click", ({ target }) => {
  if (target.matches("[data-sort]")) sort(target);
  if (target.matches("[aria-expanded]")) toggle(entries.find(({ row }) => row.contains(target)), target);
});
for (const id of ["search", "namespace", "only"]) byId(id).addEventListener("input", filter);
byId("more").addEventListener("click", () => {
  const firstNew = shown;
  shown += PAGE * 2;
  draw()[firstNew].row.querySelector("button").focus();
});
byId("all-risks")?.addEventListener("click", () => {
  byId("only").value = "risk";
  filter();
  byId("only").focus();
});
addEventListener("resize", () => entries.forEach(({ details }) => details && (details.cells[0].colSpan = visibleColumns())));
document.querySelectorAll(".scripted").forEach((each) => (each.hidden = false));
draw();
