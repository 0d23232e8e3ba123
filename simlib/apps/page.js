// What marimo has no widget for. It runs once, in the head of each app's page.

// A page can be redrawn between the two clicks of a double click, and the second would then be a valid move.
addEventListener("click", (click) => {
  if (click.detail > 1 && click.composedPath().some((element) => element.type === "submit")) {
    click.preventDefault();
    click.stopPropagation();
  }
}, true);

// marimo adds a step of history for each part of the address that changes, and does nothing on Back.
let hasActed = false;
for (const action of ["pointerdown", "keydown"]) addEventListener(action, () => (hasActed = true), true);
const addStep = history.pushState.bind(history);
history.pushState = (...step) => {
  (hasActed ? addStep : history.replaceState.bind(history))(...step);
  hasActed = false;
};
addEventListener("popstate", () => location.reload());
addEventListener("pageshow", (shown) => shown.persisted && location.reload());

// A linked turn is scrolled to once, so that a live run does not pull the reader back.
new MutationObserver((_, observer) => {
  const chosen = document.getElementById("chosen");
  if (chosen) {
    observer.disconnect();
    requestAnimationFrame(() => chosen.scrollIntoView());
  }
}).observe(document.documentElement, { childList: true, subtree: true });

const watch = setInterval(() => fetch("health").catch(() => {
  clearInterval(watch);
  document.body.append(document.getElementById("stopped").content);
}), 1000);
