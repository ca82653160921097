// What every page does: copying a headline, opening what a link leads to, tables, and printing.

for (const button of document.querySelectorAll("button.copy")) {
  const sentence = button.closest(".answer").firstElementChild;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(sentence.textContent.trim());
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP, or in a frame, may not write to the clipboard.
      getSelection().selectAllChildren(sentence);
      button.textContent = "Selected: now copy it";
    }
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let part = target?.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
  return target;
}
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link) reveal(link.hash);
});
addEventListener("hashchange", () => reveal(location.hash)?.scrollIntoView());
reveal(location.hash)?.scrollIntoView();

// A cell sorts by the figure that it starts with. Cells without one come last, whichever the direction.
function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const figure = (row) => parseFloat(text(row).replace("−", "-").replace(/[,<]|at most/g, ""));
  const order = heading.matches(".name")
    ? (a, b) => sign * text(a).localeCompare(text(b), "en", { numeric: true })
    : (a, b) => isNaN(figure(a)) - isNaN(figure(b)) || sign * (figure(a) - figure(b)) || 0;
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(order));
}
document.addEventListener("click", (event) => {
  if (event.target.matches("th > button")) sortBy(event.target.parentElement);
});

// A table that is too wide for the page becomes a list, with each figure beside its heading.
function fit(frame) {
  const table = frame.firstElementChild;
  table.classList.remove("stacked");
  if (frame.scrollWidth <= frame.clientWidth) return;
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("tbody tr > *")) cell.dataset.heading = headings[cell.cellIndex];
  table.classList.add("stacked");
}
const fitShown = (root) => [...root.querySelectorAll(".scroll")].filter((frame) => !frame.closest("details:not([open])")).forEach(fit);
for (const name of ["toggle", "filled"]) document.addEventListener(name, (event) => fitShown(event.target), true);
addEventListener("resize", () => fitShown(document));
fitShown(document);

// Nothing can be unfolded on paper. Single items stay as they are, since their replies would fill a book.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...unfolded, ...document.querySelectorAll("details:not([open], .item)")];
  for (const part of unfolded) part.open = true;
});
addEventListener("afterprint", () => {
  for (const part of unfolded.splice(0)) part.open = false;
});
