// Shared by the other scripts. Text from the results only ever becomes text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const darkSystem = matchMedia("(prefers-color-scheme: dark)");

function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function isDark() {
  const chosen = document.documentElement.style.colorScheme;
  return chosen ? chosen === "dark" : darkSystem.matches;
}

document.getElementById("theme").addEventListener("click", () => {
  document.documentElement.style.colorScheme = isDark() ? "light" : "dark";
  dispatchEvent(new Event("theme"));
});
darkSystem.addEventListener("change", () => dispatchEvent(new Event("theme")));

for (const heading of document.querySelectorAll("section > h2")) {
  const link = el("a", { href: `#${heading.parentNode.id}` }, heading.textContent);
  document.getElementById("sections").append(link);
}
