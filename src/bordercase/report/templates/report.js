/* Conveniences only: without this script, everything on the page can still be read and opened. */
(function (view) {
  const all = (selector, within = view) => within.querySelectorAll(selector);

  function unfold(open) {
    all(".bc-tree .bc-branch").forEach((branch, at) => (branch.open = open || at === 0));
  }

  function light(path) {
    all(".bc-tree .bc-lit").forEach((item) => item.classList.remove("bc-lit"));
    unfold(false);
    const items = path.map((position) => view.querySelector(`[data-case="${position}"]`));
    items.forEach((item, at) => {
      item.classList.add("bc-lit");
      item.querySelector(".bc-step").textContent = `Step ${at + 1}`;
      item.parentElement.prepend(item);
      if (at) item.closest("details").open = true;
    });
    const tree = view.querySelector(".bc-tree");
    tree.focus({ preventScroll: true });
    tree.closest("section").scrollIntoView();
  }

  all("[data-unfold], [data-path]").forEach((button) => {
    const { path, unfold: open } = button.dataset;
    button.hidden = !view.querySelector(".bc-tree");
    button.onclick = () => (path ? light(path.split(" ")) : unfold(open === "all"));
  });
})
