// Keeps an unsaved review in the tab's session storage, so that it outlasts links and reloads.
(() => {
  const address = new URL(location);
  const saved = address.searchParams.get("saved");
  const form = document.querySelector("form[data-draft]");
  const storageKey = (id) => `review:${id}`;

  // Returns undefined if the storage is full or switched off.
  function stored(method, ...args) {
    try {
      return sessionStorage[method](...args) ?? null;
    } catch {
      return undefined;
    }
  }

  if (saved) {
    stored("removeItem", storageKey(saved));
    address.searchParams.delete("saved");
  }
  // This also makes a refused form an ordinary history entry, which Back and reload do not send again.
  if (saved || form?.querySelector(".problems")) history.replaceState(null, "", address);
  if (!form) return;

  const key = storageKey(form.dataset.draft);
  const fields = () => JSON.stringify(Object.fromEntries(new FormData(form)));
  const untouched = form.querySelector(".problems") ? null : fields();
  const notice = document.getElementById("unsaved");
  let atRisk = false;

  function keep() {
    const changed = fields() !== untouched;
    stored("removeItem", key);
    atRisk = changed && stored("setItem", key, fields()) === undefined;
    notice.hidden = !changed;
  }

  const lastRow = () => [...form.querySelectorAll(".call.spare")].at(-1);
  function addRow() {
    const row = lastRow().cloneNode(true);
    const next = (text) => text.replace(/\d+$/, (number) => Number(number) + 1);
    for (const field of row.querySelectorAll("[name]")) {
      field.id = field.name = next(field.name);
      field.ariaLabel = next(field.ariaLabel);
      field.checked = false;
      if (field.type !== "checkbox") field.value = field.name.startsWith("position") ? next(field.defaultValue) : "";
      if (field.name.startsWith("position")) field.defaultValue = field.value;
    }
    lastRow().after(row);
  }

  function restore(draft) {
    for (const name in draft) if (name.startsWith("name-") && !form.elements[name]) addRow();
    for (const field of form.elements) {
      if (field.type === "checkbox") field.checked = field.name in draft;
      else if (field.type === "radio") field.checked = field.name in draft ? field.value === draft[field.name] : field.checked;
      else if (field.matches("input, textarea")) field.value = draft[field.name] ?? "";
    }
  }

  const draft = untouched && stored("getItem", key);
  if (draft) restore(JSON.parse(draft));
  keep();

  document.addEventListener("input", (event) => {
    if (event.target.form !== form) return;
    if (lastRow().contains(event.target)) addRow();
    keep();
  });
  notice.querySelector("button").addEventListener("click", () => {
    if (!confirm("Discard your unsaved changes?")) return;
    stored("removeItem", key);
    atRisk = false;
    location.reload();
  });
  form.addEventListener("submit", () => (atRisk = false));
  addEventListener("beforeunload", (event) => atRisk && event.preventDefault());
  // A page from the back-forward cache would show the review as it was before it was saved.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
})();
