// The list of causes, with its filters and its counts.
"use strict";

const form = byId("filters");
const FIRST_CAUSES = 15;
const FIRST_FAILURES = 3;
const PAGE = 25;
const STATUS_STYLES = { "newly failing": "failed", worse: "failed" };

// Append the first `count` items, any that the address opens, and a button for the next page.
function paged(parent, items, idOf, draw, count) {
  const opened = items.findLastIndex((item) => idsIn("open").includes(idOf(item)));
  const nodes = items.slice(0, Math.max(count, opened + 1)).map(draw);
  parent.append(...nodes);
  const left = items.slice(nodes.length);
  if (left.length) {
    const more = el("button", { type: "button" }, `Show more (${number(left.length)} left)`);
    more.addEventListener("click", () => {
      const page = el("div", {});
      paged(page, left, idOf, draw, PAGE);
      more.replaceWith(page);
      page.querySelector("summary").focus();
    });
    parent.append(more);
  }
}

const failureId = (failure) => `failure-${failure.id}`;
const causeId = ([index]) => `cause-${data.causes[index].id}`;

function failureNode(failure) {
  const properties = { id: failureId(failure), className: "failure" };
  return lazyDetails(properties, failureHeading(failure), (node) => node.append(failureBody(failure)));
}

function bugReportNode({ id, bugReport }) {
  const properties = { id: `bug-report-${id}`, className: "failure" };
  return lazyDetails(properties, ["A bug report for the library's makers"], (node) => node.append(copyable("bug report", bugReport)));
}

function causeBody(cause, failures, tests) {
  const listed = failures.filter((failure) => failure.id).sort((a, b) => a.rank - b.rank);
  const [example, ...others] = listed;
  const body = el("div", {}, factList(cause.details, "facts"),
    example && el("div", { className: "failure" }, el("p", {}, ...failureHeading(example)), failureBody(example)),
    cause.bugReport && bugReportNode(cause));
  paged(body, others, failureId, failureNode, FIRST_FAILURES);
  const absent = tests - countTests(listed);
  if (absent) body.append(el("p", { className: "muted" }, `${plural(absent, "more test")} did not fit this page: see failures.csv.`));
  return body;
}

function causeNode([index, failures], { filtered, alone }) {
  const cause = data.causes[index];
  const tests = filtered ? countTests(failures) : cause.tests;
  const statuses = (data.compared ? cause.statuses : []).map(([status, count]) =>
    el("span", { className: `tag ${STATUS_STYLES[status] ?? "muted"}` }, count < cause.tests ? `${status}: ${number(count)}` : status));
  const summary = [
    el("b", {}, `${index + 1}. ${cause.title}`),
    el("span", { className: "size" },
      el("span", { className: "count" }, `${tests < cause.tests ? `${number(tests)} of ` : ""}${plural(cause.tests, "test")}`),
      ...statuses),
    ...cause.facts.map(([name, value]) => el("span", { className: "fact" }, el("span", { className: "muted" }, name), ` ${value}`)),
  ];
  const properties = { id: causeId([index]), className: alone ? "cause opens" : "cause" };
  return lazyDetails(properties, summary, (node) => node.append(causeBody(cause, failures, tests)));
}

function describeFound(failures, causes, terms, filtered) {
  const all = plural(data.testCount, "failing test");
  if (!filtered) {
    const optional = data.optionalCount ? ` The verdict leaves out the ${number(data.optionalCount)} in optional cells.` : "";
    return `${all} from ${plural(data.causeCount, "cause")}.${optional}`;
  }
  const sentences = [`${number(countTests(failures))} of ${all}, from ${plural(causes, "cause")}.`];
  const whole = terms.filter((term) => term.whole).map((term) => term.text);
  if (whole.length) sentences.push(`Matching ${whole.join(", ")} exactly; use quotes to search the text.`);
  const examined = sum(data.tests, (test) => (test.name || !terms.length ? test.count : 0));
  if (examined < data.testCount) {
    sentences.push(`Another ${number(data.testCount - examined)} did not fit this page and were not searched: see failures.csv.`);
  }
  for (const cell of new Set(wanted("cell") ? failures.map((failure) => failure.test.cell) : [])) {
    if (cell.problem) sentences.push(`${cell.name} is ${cell.problem}.`);
  }
  return sentences.join(" ");
}

function showFilters() {
  if (form.elements.q.value !== wanted("q")) form.elements.q.value = wanted("q");
  for (const choice of CHOICES) {
    // The address may name what has no failures here, and the form shows it all the same.
    const values = new Set([...data.tests.flatMap((test) => valuesOf(test, choice)), wanted(choice)]);
    const select = form.elements[choice];
    select.replaceChildren(select.options[0], ...[...values].filter(Boolean).sort().map((value) => new Option(value, value)));
    select.value = wanted(choice);
  }
  form.elements.status.hidden = !data.compared && !wanted("status");
}

function showCauses(id) {
  const terms = termsOf(wanted("q"));
  const filtered = Boolean(id || terms.length || CHOICES.some(wanted));
  const failures = findFailures(terms, id);
  const groups = Map.groupBy(failures, (failure) => failure.cause);
  const shown = data.causes.map((_, index) => [index, groups.get(index) ?? []])
    .filter(([, its]) => its.length || !filtered);
  byId("causes").replaceChildren();
  paged(byId("causes"), shown, causeId, (group) => causeNode(group, { filtered, alone: shown.length === 1 }), FIRST_CAUSES);
  byId("found").textContent = describeFound(failures, groups.size, terms, filtered);
  byId("clear").hidden = !FILTERS.some(wanted);
  const absent = (filtered ? groups.size : data.causeCount) - shown.length;
  const overlap = sum([...groups.values()], countTests) > countTests(failures);
  byId("counting").textContent = [
    absent && `${plural(absent, "more cause")} did not fit this page: see summary.json.`,
    overlap && "A test with several symptoms counts under each of its causes.",
  ].filter(Boolean).join(" ");
}

function showFailures() {
  const id = wanted("failure");
  const gone = id && !data.tests.some((test) => test.failures.some((failure) => failure.id === id));
  if (form) {
    showFilters();
    showCauses(gone ? "" : id);
  }
  if (!form && FILTERS.some(wanted)) return "The link is to failures, and no test fails in this report.";
  return gone && "The linked failure is not on this page. It may be fixed, fail in another way now, or not have fitted.";
}

follow(FILTERS, showFailures);

function filterBy({ name, value }, options) {
  go(addressWith({ [name]: value, failure: "", open: "", closed: "", at: HOME }), options);
}

if (form) {
  for (const choice of CHOICES) form.elements[choice].addEventListener("change", ({ target }) => filterBy(target));
  // One search is one step for Back, however many keys it takes. This is its address so far.
  let searching = null;
  form.elements.q.addEventListener("input", ({ target }) => {
    filterBy(target, { replace: searching === location.hash });
    searching = location.hash;
  });
  form.elements.q.addEventListener("change", () => { searching = null; });
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input")) {
      event.preventDefault();
      form.elements.q.focus();
    }
  });
}
