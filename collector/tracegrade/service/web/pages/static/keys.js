// Shortcuts only: every page works without this file.
document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;

  const rows = [...document.querySelectorAll("[data-row]")];
  const row = event.target.closest("[data-row]");
  if (event.key === "j" || event.key === "k") {
    const next = row ? rows[rows.indexOf(row) + (event.key === "j" ? 1 : -1)] : rows[0];
    next?.querySelector("a")?.focus();
  } else if (event.key === "x") {
    row?.querySelector("input[type=checkbox]")?.click();
  } else if (event.key === "/") {
    const search = document.querySelector("input[type=search]");
    if (search) event.preventDefault();
    search?.focus();
  }
});
