// The address is the page's only state. Controls change the address, and the view follows it.
//
// It is `#key=value&…`. `at` is the id of the part to show, and is the failures unless it is given;
// `#id` is short for `#at=id`. `open` and `closed` list the <details> that the reader has toggled.
"use strict";

const HOME = "failures";
const followers = [];
let view = viewOf(location.hash);

function viewOf(hash) {
  const text = hash.slice(1);
  return new URLSearchParams(text && !text.includes("=") ? { at: text } : text);
}

function wanted(key) {
  return view.get(key) ?? "";
}

// The address of the present view with some keys changed. An empty value removes its key.
function addressWith(changes) {
  const { at = "", ...rest } = { ...Object.fromEntries(view), ...changes };
  const entries = Object.entries(rest).filter(([, value]) => value);
  if (!entries.length) return `#${encodeURIComponent(at)}`;
  if (at && at !== HOME) entries.push(["at", at]);
  return `#${new URLSearchParams(entries)}`;
}

// Call `draw` whenever one of `keys` changes. It returns a notice if the report lacks what they name.
function follow(keys, draw) {
  followers.push({ keys, draw, drawn: null, notice: "" });
}

function idsIn(key) {
  return wanted(key).split(",").filter(Boolean);
}

function shouldBeOpen(details) {
  return details.classList.contains("opens")
    ? !idsIn("closed").includes(details.id)
    : idsIn("open").includes(details.id);
}

// A <details> whose content is built when it first opens.
function lazyDetails(properties, summary, fill) {
  return el("details", { ...properties, fill }, el("summary", {}, ...summary));
}

function applyOpen(root) {
  // The collection is live, so it takes in the <details> that filling one adds.
  for (const details of root.getElementsByTagName("details")) {
    details.open = shouldBeOpen(details);
    if (details.open && details.fill) {
      details.fill(details);
      details.fill = null;
    }
  }
}

function render() {
  view = viewOf(location.hash);
  for (const follower of followers) {
    const values = JSON.stringify(follower.keys.map(wanted));
    if (values !== follower.drawn) {
      follower.drawn = values;
      follower.notice = follower.draw();
    }
  }
  applyOpen(document);
  const notices = followers.map((follower) => follower.notice);
  if (wanted("at") && !byId(wanted("at"))) notices.push(`This report has no part “${wanted("at")}”.`);
  const notice = notices.filter(Boolean).join(" ");
  Object.assign(byId("notice"), { textContent: notice, hidden: !notice });
  document.querySelector(".target")?.classList.remove("target");
  byId(wanted("at"))?.classList.add("target");
  // A link to a part of the page keeps the rest of the view.
  for (const link of document.querySelectorAll("a[href^='#']:not([href*='=']), a[data-at]")) {
    link.dataset.at ??= link.hash.slice(1);
    link.href = addressWith({ at: link.dataset.at });
  }
}

function namedPart() {
  return view.size > 0 ? byId(wanted("at") || HOME) : null;
}

function shownNotice() {
  return byId("notice").hidden ? null : byId("notice");
}

// Scroll to a part of the page, and take the keyboard there.
function reveal(part) {
  if (!part) return;
  if (!part.hasAttribute("tabindex")) part.tabIndex = -1;
  part.scrollIntoView();
  part.focus({ preventScroll: true });
}

// With `replace`, the change is part of the last step, which Back undoes as a whole.
function go(address, { replace = false } = {}) {
  const same = viewOf(address).toString() === view.toString();
  history[replace || same ? "replaceState" : "pushState"]("visited", "", address);
  render();
}

// After Back or a reload the browser restores the scrolling. A new address has none to restore.
function arrive() {
  if (history.state) {
    render();
    return;
  }
  for (const follower of followers) follower.drawn = null;
  history.replaceState("visited", "");
  render();
  reveal(shownNotice() ?? namedPart());
}

addEventListener("DOMContentLoaded", arrive);
addEventListener("popstate", arrive);

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
  reveal(namedPart() ?? shownNotice());
});

addEventListener("toggle", ({ target: details }) => {
  if (details.open === shouldBeOpen(details)) return;
  const key = details.classList.contains("opens") ? "closed" : "open";
  const ids = new Set(idsIn(key));
  if (!ids.delete(details.id)) ids.add(details.id);
  go(addressWith({ [key]: [...ids].join(","), at: details.closest("section").id }), { replace: true });
}, { capture: true });
