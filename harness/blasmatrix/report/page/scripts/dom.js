// Shared by the other scripts. Text from the results only ever becomes text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function number(count) {
  return count.toLocaleString("en");
}

function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function sum(items, value) {
  return items.reduce((total, item) => total + value(item), 0);
}

function factList(pairs, className) {
  const facts = pairs.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)));
  return facts.length > 0 && el("dl", { className }, ...facts);
}

for (const heading of document.querySelectorAll("main > section > h2")) {
  byId("sections").append(el("a", { href: `#${heading.parentNode.id}` }, heading.textContent));
}

// A phone shows a table's rows stacked, with each value after its column's heading.
for (const table of document.querySelectorAll("table")) {
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("td")) {
    if (cell.textContent.trim()) cell.dataset.heading = headings[cell.cellIndex];
  }
}
