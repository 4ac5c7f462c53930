// Shortcuts only: every page works without this file.
let submittedAt = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.target.id === "review") submittedAt = performance.now();
});

// Presses the control whose `data-key` this is. A field gets the focus, and a group of choices moves to its next one.
function press(key, event) {
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!control) return false;
  event.preventDefault();
  // A held or doubled key must not judge an invocation that has not been seen.
  if (event.repeat || performance.now() - submittedAt < 2000) return true;
  if (control.matches("textarea")) {
    control.focus();
  } else if (control.matches("[role=radiogroup]")) {
    const choices = [...control.querySelectorAll("input")];
    choices.at(choices.findIndex((choice) => choice.checked) - 1).click();
    control.scrollIntoView({ block: "nearest" });
  } else {
    control.scrollIntoView({ block: "nearest" });
    control.click();
  }
  return true;
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox], [type=radio]), textarea, select");
  if (event.isComposing) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("#review :is(input, textarea)")) press("s", event);
  if (event.key === "Escape" && event.target.closest("#review")) event.target.blur();
  if (typing || event.ctrlKey || event.metaKey || event.altKey || press(event.key, event)) return;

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
