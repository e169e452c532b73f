const viewer = document.getElementById("viewer");
const cohort = document.getElementById("cohort")?.tBodies[0];

// The sliders of all planes move together.
viewer.addEventListener("input", ({ target }) => {
  viewer.style.setProperty("--split", `${target.value}%`);
  for (const slider of viewer.querySelectorAll("input")) slider.value = target.value;
});

viewer.addEventListener("click", ({ target }) => {
  if (!target.matches("figure button")) return;
  for (const figure of viewer.querySelectorAll("figure")) {
    if (figure.dataset.view === target.closest("figure").dataset.view) {
      figure.classList.toggle("enlarged");
    }
  }
});

function show(row) {
  cohort.querySelector("[aria-current]")?.removeAttribute("aria-current");
  row.setAttribute("aria-current", "true");
  viewer.style.removeProperty("--split");
  viewer.replaceChildren(document.getElementById(row.dataset.entry).content.cloneNode(true));
}

if (cohort) {
  cohort.addEventListener("focusin", ({ target }) => show(target));
  cohort.addEventListener("keydown", (event) => {
    const neighbours = { ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling" };
    if (!(event.key in neighbours)) return;
    event.preventDefault();
    event.target[neighbours[event.key]]?.focus();
  });
  show([...cohort.rows].find((row) => !row.querySelector(".bad")) ?? cohort.rows[0]);
}
