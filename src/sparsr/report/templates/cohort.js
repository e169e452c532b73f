// The table of a cohort chooses the row that is shown. It is one stop for Tab, and arrows move in it.

const shown = document.getElementById("shown");
const cohort = document.getElementById("cohort")?.tBodies[0];

function openViewer() {
  const host = shown.querySelector(".host");
  if (host) Viewer.open(host);
}

function show(row) {
  const last = cohort.querySelector("[aria-current]");
  if (row === last) return;
  last?.removeAttribute("aria-current");
  last?.removeAttribute("tabindex");
  row.setAttribute("aria-current", "true");
  row.tabIndex = 0;
  shown.querySelector(".host")?.viewer?.close();
  shown.replaceChildren(document.getElementById(`row-${row.dataset.key}`).content.cloneNode(true));
  openViewer();
}

const listed = () => [...cohort.rows].filter((row) => !row.hidden);

function step(steps) {
  const rows = listed();
  const row =
    rows[clamp(rows.indexOf(cohort.querySelector("[aria-current]")) + steps, 0, rows.length - 1)];
  if (row) show(row);
  return row;
}

if (cohort) {
  cohort.onclick = ({ target }) => {
    show(target.closest("tr"));
    target.closest("tr").focus();
  };
  cohort.onkeydown = (event) => {
    const steps = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -10,
      PageDown: 10,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (steps) step(steps)?.focus();
    else if (event.key === "Enter") shown.querySelector("canvas")?.focus();
    else return;
    event.preventDefault();
  };
  document.getElementById("filter").oninput = ({ target }) => {
    const wanted = target.value.toLowerCase();
    for (const row of cohort.rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
    step(0);
  };
  for (const button of document.querySelectorAll("[data-steps]")) {
    button.onclick = () => {
      const row = step(Number(button.dataset.steps));
      const list = cohort.closest(".rows");
      if (row) list.scrollTop = row.offsetTop - list.clientHeight / 2;
    };
  }
  show(cohort.querySelector("[data-has-pictures]") ?? cohort.rows[0]);
} else {
  openViewer();
}
