// Opens the folds around what a link points at, and scrolls to the marked words in it.
(() => {
  function reveal(hash, evaluator) {
    const target = document.getElementById(hash.slice(1));
    if (!target?.closest("#conversation, #trajectory")) return;
    const marks = [...target.querySelectorAll("mark")];
    const mark = marks.find((each) => each.title.split(", ").includes(evaluator)) ?? marks[0];
    const innermost = mark ?? (target.matches("li") ? target.querySelector("summary") : target);
    for (let fold = innermost.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    // After the browser's own jump to the target.
    if (mark) requestAnimationFrame(() => mark.scrollIntoView({ block: "center" }));
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (link) reveal(link.hash, link.dataset.evaluator);
  });
  reveal(location.hash);
})();
