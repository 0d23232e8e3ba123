// What marimo has no widget for. It runs in a hidden frame, since marimo runs no script in a cell's output.

// The page can be redrawn between the two clicks of a double click, and the second would then be a valid move.
parent.addEventListener("click", (click) => {
  if (click.detail > 1 && click.composedPath().some((element) => element.type === "submit")) {
    click.preventDefault();
    click.stopPropagation();
  }
}, true);

const banner = parent.document.createElement("div");
banner.role = "alert";
banner.style = "position:fixed;inset:0 0 auto;z-index:1000;padding:12px 16px;background:#b34700;color:white";
banner.textContent = document.querySelector("#stopped").textContent;

const watch = setInterval(() => parent.fetch("health").catch(() => {
  clearInterval(watch);
  parent.document.body.append(banner);
}), 1000);
