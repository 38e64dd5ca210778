// Which failures the address asks for.
"use strict";

const CHOICES = ["backend", "cell", "routine", "status"];
const FILTERS = ["q", ...CHOICES, "failure"];

// Each of these stands for `count` tests. Only one with a `name` is listed; the rest are counted.
for (const test of data.tests) {
  test.cell = data.cells[test.cell];
  for (const failure of test.failures) failure.test = test;
}

// The values of a filter that select the test. A cell's name also selects each of its shards.
function valuesOf({ cell, routine, status }, choice) {
  return { backend: [cell.backend], cell: [cell.whole, cell.name], routine: [routine], status: [status] }[choice];
}

function isChosen(test, choice) {
  const chosen = wanted(choice);
  return !chosen || [chosen, ...chosen.split("|")].some((value) => valuesOf(test, choice).includes(value));
}

const names = new Set(data.names);
const argumentNames = new Set(data.tests.flatMap((test) =>
  test.failures.flatMap((failure) => (failure.arguments ?? []).map(([name]) => name.toLowerCase()))));

// A name, such as dgemm, or an argument, such as n=1, must match whole. Other words, and
// anything in quotes, are looked for in the text.
function termsOf(query) {
  return [...query.toLowerCase().matchAll(/"([^"]*)"?|\S+/g)].map(([word, quoted]) => {
    const isArgument = argumentNames.has(word.match(/^([^=]+)=[^=]+$/)?.[1]);
    return { text: quoted ?? word, whole: quoted === undefined && (names.has(word) || isArgument) };
  });
}

// The command is not searched: its paths and options would match words that the failure lacks.
function hasTerm(failure, { text, whole }) {
  const { test } = failure;
  if (!test.name) return false;
  failure.names ??= [
    ...test.names, ...test.cell.names, ...(failure.arguments ?? []).map((pair) => pair.join("=").toLowerCase()),
  ];
  failure.text ??= [
    test.name, test.cell.name, failure.message, failure.symptom, failure.rule, failure.call, ...failure.names,
    ...(data.causes[failure.cause]?.facts ?? []).map(([, value]) => value),
  ].join(" ").toLowerCase();
  return whole ? failure.names.includes(text) : failure.text.includes(text);
}

function findFailures(terms, id) {
  return data.tests
    .filter((test) => CHOICES.every((choice) => isChosen(test, choice)))
    .flatMap((test) => test.failures)
    .filter((failure) => (!id || failure.id === id) && terms.every((term) => hasTerm(failure, term)));
}

function countTests(failures) {
  return sum([...new Set(failures.map((failure) => failure.test))], (test) => test.count);
}
