// Light or dark: the system's choice, until the reader makes one, which the browser then keeps.
"use strict";

const THEME_KEY = "blasmatrix-theme";
const darkSystem = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
  const chosen = document.documentElement.style.colorScheme;
  return chosen ? chosen === "dark" : darkSystem.matches;
}

// A sandboxed frame, as some CI servers use, has no storage. The choice then lasts for one visit.
function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

document.documentElement.style.colorScheme = withStorage((storage) => storage.getItem(THEME_KEY)) ?? "";
darkSystem.addEventListener("change", () => dispatchEvent(new Event("theme")));
addEventListener("click", (event) => {
  if (event.target.id !== "theme") return;
  const theme = isDark() ? "light" : "dark";
  document.documentElement.style.colorScheme = theme;
  withStorage((storage) => storage.setItem(THEME_KEY, theme));
  dispatchEvent(new Event("theme"));
});
