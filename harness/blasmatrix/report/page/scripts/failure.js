// One failure: its message, its arguments, a picture, and the means to repeat it.
"use strict";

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

// Text to paste elsewhere, with a button that copies it and then says whether it could.
function copyable(noun, text, ...otherActions) {
  const box = el("pre", {}, text);
  const outcome = el("span", { className: "outcome", role: "status" });
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      outcome.textContent = "Copied.";
    } catch {
      getSelection().selectAllChildren(box);
      outcome.textContent = "The browser would not copy it, so it is selected for you to copy.";
    }
  };
  const button = el("button", { type: "button", onclick: copy, onblur: () => outcome.replaceChildren() }, `Copy the ${noun}`);
  return el("div", { className: "copyable" }, box, el("p", { className: "actions" }, button, ...otherActions, outcome));
}

function failureHeading({ test, symptom, calls }) {
  const facts = [test.cell.name, calls && `${symptom} in ${plural(calls, "call")}`, data.compared && test.status];
  return [el("code", {}, test.name), " ", el("span", { className: "muted" }, facts.filter(Boolean).join(" · "))];
}

function failureBody(failure) {
  const { id, message, command, reproducer, rule, caution, noFile } = failure;
  const isSycl = /^#include <sycl/m.test(reproducer ?? "");
  const download = reproducer && el("a", {
    className: "button",
    href: URL.createObjectURL(new Blob([reproducer], { type: "text/plain" })),
    download: `repro-${failure.test.routine.replace(/\W/g, "_")}-${id}.${isSycl ? "cpp" : "c"}`,
  }, `Download the ${isSycl ? "C++" : "C"} file`);
  const link = el("a", { href: `#failure=${id}` }, "Link to this failure");
  return el("div", { className: "detail" },
    el("div", {},
      message && el("pre", {}, message),
      rule && el("p", {}, "Breaks the rule ", el("code", {}, rule)),
      factList(failure.arguments ?? [], "arguments"),
      caution && el("p", { className: "caution incomplete" }, caution),
      command ? copyable("command", command, download, link) : el("p", { className: "actions" }, download, link),
      noFile && el("p", { className: "muted" }, noFile)),
    failure.picture?.length > 0 && picture(failure.picture));
}
