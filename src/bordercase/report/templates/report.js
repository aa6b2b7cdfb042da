/* Conveniences only: without this script, everything on the page can still be read and opened. */
(function (view) {
  const one = (selector, within = view) => within.querySelector(selector);
  const all = (selector, within = view) => [...within.querySelectorAll(selector)];
  const [tree, back] = [one(".bc-tree"), one("[data-back]")];

  function unfold(open) {
    all(".bc-tree .bc-branch").forEach((branch, at) => (branch.open = open || at === 0));
  }

  /* Moves a path to the top of the tree and goes there. A button leads back to where one was. */
  function light(button) {
    all(".bc-tree .bc-lit").forEach((item) => item.classList.remove("bc-lit"));
    unfold(false);
    button.dataset.path.split(" ").forEach((position, at) => {
      const item = one(`[data-case="${position}"]`);
      item.classList.add("bc-lit");
      one(".bc-step", item).textContent = `Step ${at + 1}`;
      item.parentElement.prepend(item);
      if (at) item.closest("details").open = true;
    });
    back.hidden = false;
    back.textContent = `Back to row ${one(".bc-id", button.closest("article")).textContent}`;
    back.onclick = () => {
      back.hidden = true;
      button.focus({ preventScroll: true });
      button.scrollIntoView({ block: "center" });
    };
    tree.scrollTo(0, 0);
    back.parentElement.previousElementSibling.scrollIntoView();
    back.focus({ preventScroll: true });
  }

  /* A panel is a popover so that it opens without a script. With one it is modal, and keeps the focus. */
  function makeModal(panel) {
    panel.removeAttribute("popover");
    panel.onclick = ({ target, clientX: x, clientY: y }) => {
      const { left, right, top, bottom } = panel.getBoundingClientRect();
      const outside = target === panel && (x < left || x > right || y < top || y > bottom);
      if (outside || target.matches("[popovertargetaction]")) panel.close();
    };
    panel.onkeydown = (event) => {
      if (event.key !== "Tab") return;
      const stops = all("button, summary", panel).filter((stop) => stop.checkVisibility());
      const at = stops.indexOf(document.activeElement);
      stops.at((event.shiftKey ? Math.max(at, 0) - 1 : at + 1) % stops.length).focus();
      event.preventDefault();
    };
  }

  /* A search box that hides the lines of a list whose heading lacks any of its words. */
  function filter(list) {
    const plain = (text) => text.normalize("NFKC").toLowerCase().replaceAll("_", " ");
    const [box, status] = ["input", "[role=status]"].map((selector) => one(selector, list.parentElement));
    box.parentElement.hidden = false;
    box.oninput = () => {
      const [wanted, lines] = [plain(box.value).split(/\s+/), [...list.children]];
      lines.forEach((line) => (line.hidden = !wanted.every((word) => plain(line.firstElementChild.textContent).includes(word))));
      status.textContent = box.value ? `${lines.filter((line) => !line.hidden).length} of ${lines.length} match.` : "";
    };
  }

  all("dialog.bc-panel").forEach(makeModal);
  all("[data-searched]").forEach(filter);
  all("[data-unfold]").forEach((button) => (button.hidden = false));
  view.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button?.dataset.path) light(button);
    else if (button?.dataset.unfold) unfold(button.dataset.unfold === "all");
    else if (button?.matches("[popovertarget]:not([popovertargetaction])")) one(`#${button.getAttribute("popovertarget")}.bc-panel`)?.showModal();
  });
})
