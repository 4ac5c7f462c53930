// Keeps a list's ticks for as long as the tab is open. Without this file, the form carries them from page to page.
(() => {
  const form = document.getElementById("export");
  if (!form) return;
  const key = `ticks ${form.dataset.list}`;
  const rows = () => [...form.querySelectorAll(".pick input")];
  const elsewhere = form.querySelector(".elsewhere");
  const ticked = () => [...form.querySelectorAll("[name=id]:checked")].map((box) => box.value);

  function show(ids) {
    const left = new Set(ids);
    for (const box of rows()) box.checked = left.delete(box.value);
    const boxFor = (value) => Object.assign(document.createElement("input"), { type: "checkbox", name: "id", value, checked: true });
    elsewhere.replaceChildren(...[...left].map(boxFor));
    recount();
  }

  function recount() {
    const others = elsewhere.children.length;
    form.querySelector(".tick-count").textContent = `${ticked().length} ticked${others ? `, ${others} not on this page` : ""}`;
  }

  const save = () => sessionStorage.setItem(key, JSON.stringify(ticked()));
  const load = () => show(JSON.parse(sessionStorage.getItem(key) ?? "[]"));
  try {
    if ("posted" in form.dataset) save();
    load();
  } catch {
    return; // The browser forbids storage.
  }
  form.classList.add("scripted");
  // Makes this entry of the history a GET, so that Back and Reload never ask to send the form again.
  history.replaceState(null, "", location.href);
  addEventListener("pageshow", load);
  addEventListener("searched", load);
  form.addEventListener("change", () => {
    recount();
    save();
  });
  form.addEventListener("click", (event) => {
    const { name, value } = event.target;
    if (name !== "tick" || value === "all") return;
    event.preventDefault();
    show(value === "page" ? [...ticked(), ...rows().map((box) => box.value)] : []);
    save();
  });
})();
