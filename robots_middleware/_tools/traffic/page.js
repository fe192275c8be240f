// A heading's button sorts its table: numbers from the highest, text from A, and the other way on a second press.
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const body = heading.closest("table").tBodies[0];
    const isNumber = heading.classList.contains("number");
    const current = heading.getAttribute("aria-sort");
    const descending = current ? current === "ascending" : isNumber;
    const value = (row) => row.cells[heading.cellIndex].dataset.sort ?? row.cells[heading.cellIndex].textContent;
    const order = (a, b) => (isNumber ? value(a) - value(b) : value(a).localeCompare(value(b)));
    body.append(...[...body.rows].sort(descending ? (a, b) => order(b, a) : order));
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  });
}

document.querySelector("#copy")?.addEventListener("click", async ({ target }) => {
  const remedy = document.querySelector("#remedy");
  // A page that is served without HTTPS has no clipboard.
  getSelection().selectAllChildren(remedy);
  target.textContent = "Selected: now copy it";
  await navigator.clipboard?.writeText(remedy.textContent);
  if (navigator.clipboard) target.textContent = "Copied";
});
