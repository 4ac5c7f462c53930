// Goes on with an unfinished search until the page is full or all is read. Without this file, a link does the same.
(async () => {
  for (let onward; (onward = document.getElementById("onward")); ) {
    const address = onward.href;
    onward.hidden = true;
    const reply = await fetch(address).catch(() => null);
    const text = reply?.ok && !reply.redirected && (await reply.text().catch(() => null));
    if (!text) {
      onward.hidden = false;
      return;
    }
    const next = new DOMParser().parseFromString(text, "text/html");
    // Rows that are already here stay as they are, with their ticks and the focus.
    const rows = document.getElementById("rows");
    let previous = null;
    for (const row of [...next.getElementById("rows").children]) {
      const own = document.getElementById(row.id);
      if (!own) previous ? previous.after(row) : rows.prepend(row);
      previous = own ?? row;
    }
    rows.hidden = !previous;
    for (const part of next.querySelectorAll("[data-live]")) document.getElementById(part.id).replaceWith(part);
    history.replaceState(null, "", address);
    dispatchEvent(new Event("searched"));
  }
})();
