// The table is whole without this. Whatever comes from the cluster is only ever set as textContent.
const PAGE = 50;
const COLOURS = { usage: "#2a6fc2", now: "#566171", then: "#0b7a53" };
const RESOURCES = { cpu: { title: "CPU", unit: "m" }, memory: { title: "Memory", unit: "Mi" } };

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
    entry.details.querySelectorAll(".plot").forEach((each) => window.Plotly?.purge(each));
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
  const [caption, place] = figure.children;
  const lines = [
    { name: "Now", size: now, colour: COLOURS.now, dash: "dashed" },
    { name: container.proposal, size: then, colour: COLOURS.then, dash: "solid" },
  ].filter(({ size }) => size);
  add(caption, "b", title);
  for (const { name, size, colour, dash } of lines) {
    caption.append(" ");
    add(caption, "span", `${name} ${size[1]}`).style.cssText = `--colour: ${colour}; --dash: ${dash}`;
  }
  place.hidden = !usage;
  if (usage) {
    place.setAttribute("aria-label", `${title} usage over time, which peaks at ${Math.max(...usage)}${unit}`);
    plot(place, usage, lines, unit);
  }
}

function plot(place, usage, lines, unit) {
  // The library is large, so it runs only once a plot is asked for.
  if (!window.Plotly) add(document.head, "script", byId("plotly").textContent);
  const x = usage.map((_, position) => new Date((data.start + position * data.step) * 1000).toISOString());
  const peaks = {
    x,
    y: usage,
    type: "bar",
    marker: { color: COLOURS.usage, opacity: 0.55 },
    hovertemplate: `%{x|%b %d %H:%M} UTC: up to %{y}${unit}<extra></extra>`,
  };
  const shapes = lines.map(({ size: [y], colour, dash }) => ({
    type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y,
    line: { color: colour, width: 2, dash: dash === "dashed" ? "dash" : "solid" },
  }));
  const top = Math.max(...usage, ...lines.map(({ size }) => size[0]), 1);
  const layout = {
    shapes,
    bargap: 0,
    margin: { l: 8, r: 8, t: 8, b: 8 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", size: 11 },
    dragmode: false,
    xaxis: { type: "date", range: [x[0], x.at(-1)], nticks: 5, automargin: true, fixedrange: true },
    yaxis: { range: [0, top * 1.08], ticksuffix: unit, tickformat: "d", automargin: true, fixedrange: true },
  };
  window.Plotly.newPlot(place, [peaks], layout, { displayModeBar: false, responsive: true });
}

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
