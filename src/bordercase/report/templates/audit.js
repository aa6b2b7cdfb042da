/* The review queue. Keys count only while one of its rows has the focus, so a notebook keeps its own. */
(function (queue) {
  const CHOICES = new Map([["k", "keep"], ["r", "relabel"], ["s", "skip"]]);
  const MOVES = new Map([["arrowleft", -1], ["arrowright", 1]]);
  // As in the CSV tables: what a spreadsheet would run as a formula, unless it is a plain number.
  const FORMULA = /^(\s*[=+\-@]|[\t\r])/;
  const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$/;
  const entries = [...queue.querySelectorAll(".bc-entry")];
  const download = queue.querySelector("[data-download]");
  const decisions = new Map();
  let unsaved = false;

  function show() {
    const status = `${decisions.size} of ${entries.length} reviewed`;
    queue.querySelector("[role=status]").textContent = status;
  }

  function goTo(entry) {
    entry.focus({ preventScroll: true });
    entry.scrollIntoView({ block: "nearest" });
  }

  function decide(entry, choice) {
    decisions.set(entry, choice);
    unsaved = true;
    for (const button of entry.querySelectorAll("[data-choice]")) {
      button.setAttribute("aria-pressed", button.dataset.choice === choice);
    }
    show();
  }

  function cell(text) {
    const safe = FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text;
    return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  }

  function line(entry) {
    const [id, label, suggested] = JSON.parse(entry.dataset.record);
    const choice = decisions.get(entry);
    return [id, label, suggested, choice, choice === "relabel" ? suggested : label].map(cell).join();
  }

  entries.forEach((entry, at) => {
    entry.tabIndex = -1;
    entry.setAttribute("aria-label", entry.querySelector("h3").textContent);
    // Jupyter leaves the keys of such an element alone.
    entry.dataset.lmSuppressShortcuts = "true";
    for (const button of entry.querySelectorAll("[data-choice]")) {
      button.setAttribute("aria-pressed", false);
      button.onclick = () => decide(entry, button.dataset.choice);
    }
    entry.onkeydown = (event) => {
      const key = event.key.toLowerCase();
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (!CHOICES.has(key) && !MOVES.has(key)) return;
      event.preventDefault();
      event.stopPropagation();
      if (MOVES.has(key)) return goTo(entries[at + MOVES.get(key)] ?? entry);
      if (event.repeat) return; // a key held down would decide rows that nobody has seen
      decide(entry, CHOICES.get(key));
      goTo(entries[at + 1] ?? download);
    };
  });

  queue.querySelector("[data-start]").onclick = () =>
    goTo(entries.find((entry) => !decisions.has(entry)) ?? entries[0]);

  download.onclick = () => {
    const lines = entries.filter((entry) => decisions.has(entry)).map(line);
    const text = ["id,label,suggested,decision,new_label", ...lines, ""].join("\n");
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    link.download = "decisions.csv";
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    unsaved = false;
  };

  addEventListener("beforeunload", (event) => unsaved && queue.isConnected && event.preventDefault());
  queue.querySelectorAll(".bc-desk, .bc-choices").forEach((part) => (part.hidden = false));
  show();
})
