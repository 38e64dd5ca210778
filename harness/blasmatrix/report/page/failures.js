// The list of failures. Its filters live in the address, so every view has a link.
"use strict";

const form = document.getElementById("filters");
const FILTERS = ["q", "backend", "cell", "routine", "status"];
const PAGE = 25;

function picture(rows) {
  const svg = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  };
  const squares = (mark, side) =>
    rows.flatMap((row, y) => [...row].map((each, x) => each !== mark ? "" :
      `M${x + (1 - side) / 2} ${y + (1 - side) / 2}h${side}v${side}h${-side}z`)).join("");
  const width = Math.max(12, ...rows.map((row) => row.length));
  const all = rows.join("");
  const label = `${all.split("#").length - 1} of ${all.replaceAll(" ", "").length} shown are wrong`;
  const image = svg("svg", { viewBox: `0 0 ${width} ${rows.length}`, role: "img", "aria-label": label });
  image.append(
    svg("path", { class: "right", d: squares(".", 0.25) }),
    svg("path", { class: "wrong", d: squares("#", 0.9) }),
  );
  return el("figure", {}, image, el("figcaption", {}, "The output: ■ wrong, · right. A large one is scaled down."));
}

function detail(failure) {
  const { message, command, reproducer, rule, caution } = failure;
  const commandBox = command && el("pre", { className: "command" }, command);
  const copy = () => {
    getSelection().selectAllChildren(commandBox);
    navigator.clipboard?.writeText(command).catch(() => {});
  };
  const download = reproducer && el("a", {
    className: "button",
    href: URL.createObjectURL(new Blob([reproducer], { type: "text/plain" })),
    download: `repro-${failure.routine.replace(/\W/g, "_")}-${failure.id}.c`,
  }, "Download the reproducer");
  const pairs = (failure.arguments ?? []).map(([name, value]) =>
    el("div", {}, el("dt", {}, name), el("dd", {}, value)));
  const actions = el("p", { className: "actions" },
    command && el("button", { type: "button", onclick: copy }, "Copy the command"),
    download,
    el("a", { className: "button", href: `#failure=${failure.id}` }, "Link to this failure"));
  return el("div", { className: "detail" },
    el("div", {},
      message && el("pre", {}, message),
      rule && el("p", {}, "Breaks ", el("code", {}, rule)),
      pairs.length && el("dl", {}, ...pairs),
      commandBox,
      command && caution && el("p", {}, caution),
      actions),
    failure.picture?.length && picture(failure.picture));
}

// A <details> whose content is built when it first opens.
function lazyDetails(className, summary, open, fill) {
  const node = el("details", { className, open }, el("summary", {}, ...summary));
  if (open) fill(node);
  else node.addEventListener("toggle", () => fill(node), { once: true });
  return node;
}

function paged(parent, items, draw, count = PAGE, start = 0) {
  const nodes = items.slice(start, start + count).map((item, index) => draw(item, start + index));
  parent.append(...nodes);
  const left = items.length - start - count;
  if (left > 0) {
    const more = el("button", { type: "button" }, `Show more (${left.toLocaleString("en")} left)`);
    more.addEventListener("click", () => {
      more.remove();
      paged(parent, items, draw, PAGE, start + count).querySelector("summary").focus();
    });
    parent.append(more);
  }
  return nodes[0];
}

function failureNode(failure, index) {
  const calls = failure.calls ? ` · ${failure.symptom} in ${plural(failure.calls, "call")}` : "";
  const summary = [el("code", {}, failure.test), el("span", { className: "muted" }, ` ${failure.cell}${calls}`)];
  return lazyDetails("failure", summary, index === 0, (node) => node.append(detail(failure)));
}

function causeNode([number, failures], open) {
  const cause = data.causes[number];
  const age = el("span", { className: `tag ${cause.new ? "failed" : "muted"}` },
    cause.new ? `${cause.new.toLocaleString("en")} newly failing` : "still failing");
  const facts = ` ${plural(cause.tests, "test")} in ${plural(cause.cells, "cell")} · ${cause.where} `;
  const summary = [el("b", {}, cause.title), el("span", { className: "muted" }, facts), data.compared && age];
  return lazyDetails("cause", summary, open, (node) => {
    if (cause.arguments) node.append(el("p", {}, "Every failing call has ", el("code", {}, cause.arguments)));
    paged(node, failures, failureNode, 3);
  });
}

function matches(failure, wanted) {
  const value = (name) => wanted.get(name) ?? "";
  if (value("failure")) return failure.id === value("failure");
  failure.text ??= [
    failure.test, failure.routine, failure.cell, failure.message, failure.command, failure.rule,
    data.causes[failure.cause].title, ...(failure.arguments ?? []).map((pair) => pair.join("=")),
  ].join(" ").toLowerCase();
  // A tile of the grid stands for all the shards of its cell.
  const among = (name) => [value(name), ...value(name).split("|")].includes(failure[name]);
  return FILTERS.slice(1).every((name) => !value(name) || among(name)) &&
    value("q").toLowerCase().split(/\s+/).every((word) => failure.text.includes(word));
}

function show(wanted) {
  const found = data.failures.filter((failure) => matches(failure, wanted));
  const groups = new Map(data.causes.map((_, number) => [number, []]));
  for (const failure of found) groups.get(failure.cause).push(failure);
  const causes = [...groups].filter(([, failures]) => failures.length);
  const list = document.getElementById("causes");
  list.replaceChildren();
  paged(list, causes, (cause, index) => causeNode(cause, index === 0));
  const absent = data.failureCount - data.failures.length;
  document.getElementById("found").textContent =
    `Showing ${found.length.toLocaleString("en")} of ${plural(data.failures.length, "failure")}, ` +
    `from ${plural(causes.length, "cause")}.` +
    (absent ? ` Another ${absent.toLocaleString("en")} did not fit this page: failures.csv has them all.` : "");
}

function followAddress() {
  // An address without `=` names a section, and leaves the filters as they are.
  if (location.hash && !location.hash.includes("=")) return false;
  const wanted = new URLSearchParams(location.hash.slice(1));
  for (const name of FILTERS) form.elements[name].value = wanted.get(name) ?? "";
  show(wanted);
  if (location.hash) {
    form.parentNode.scrollIntoView();
    document.querySelector("#causes summary")?.focus({ preventScroll: true });
  }
  return true;
}

function setFilters(entries) {
  const wanted = new URLSearchParams(entries.filter(([, value]) => value));
  history.replaceState(null, "", `#${wanted}`);
  show(wanted);
}

if (form) {
  for (const failure of data.failures) failure.status = failure.new ? "newly failing" : "still failing";
  for (const name of FILTERS.slice(1)) {
    const values = [...new Set(data.failures.map((failure) => failure[name]))].filter(Boolean).sort();
    form.elements[name].append(new Option("All", ""), ...values.map((value) => new Option(value, value)));
  }
  form.addEventListener("input", () => setFilters([...new FormData(form)]));
  form.addEventListener("reset", () => setFilters([]));
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", followAddress);
  addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input")) {
      event.preventDefault();
      form.elements.q.focus();
    }
  });
  if (!followAddress()) show(new URLSearchParams());
}
