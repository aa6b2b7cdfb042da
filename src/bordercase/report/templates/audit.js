/* The review queue. Keys count only while one of its rows has the focus, so a notebook keeps its own. */
const KEYS = new Map([["k", "keep"], ["r", "relabel"], ["d", "drop"], ["s", "skip"], ["u", "clear"], ["c", "choose"]]);
const MOVES = new Map([["arrowleft", -1], ["arrowright", 1]]);
// With more classes, a row's list of them is filled only when it is used.
const FEW_CLASSES = 100;
const one = (selector, within = queue) => within.querySelector(selector);
const entries = [...queue.querySelectorAll(".bc-entry")];
const records = new Map(entries.map((entry) => [entry, JSON.parse(entry.dataset.record)]));
const [classes, earlier] = [JSON.parse(queue.dataset.classes), JSON.parse(queue.dataset.earlier)];
const [desk, download, file] = [one(".bc-desk"), one("[data-download]"), one("[type=file]")];
// The browser keeps a page's decisions under a hash of its rows, so other pages have their own.
const identity = [...JSON.stringify([classes, earlier, [...records.values()]])];
const STORE = `bordercase-review-${identity.reduce((hash, c) => (hash * 131 + c.codePointAt(0)) % 35184372088777, 0)}`;
let changes = new Map(); // by id: a decision, or null where one was cleared
let unsaved = false;

function decisions() {
  const all = new Map([...earlier.map((line) => [line[0], line]), ...changes]);
  return new Map([...all].filter(([, line]) => line));
}

/* Another tab may have decided more since. A browser may also refuse to store anything. */
function recall() {
  try {
    if (!unsaved) changes = new Map(JSON.parse(localStorage.getItem(STORE)) ?? changes);
  } catch {}
}

function change(updates) {
  recall();
  for (const [id, line] of updates) changes.set(id, line);
  try {
    localStorage.setItem(STORE, JSON.stringify([...changes]));
    unsaved = false;
  } catch {
    unsaved = true;
  }
  show(unsaved ? "This browser does not keep your decisions. Download them before you leave." : "");
}

function show(message = "") {
  const all = decisions();
  for (const [entry, [id, , suggested]] of records) {
    const [, , , choice, newLabel] = all.get(id) ?? [];
    const other = choice === "relabel" && newLabel !== suggested;
    for (const button of entry.querySelectorAll("[aria-pressed]")) {
      button.setAttribute("aria-pressed", button.dataset.choice === choice && !other);
    }
    if (other) listClasses(entry);
    one("select", entry).value = other ? newLabel : "";
    one("select", entry).classList.toggle("bc-chosen", other);
    one("[data-choice=clear]", entry).disabled = !choice;
    entry.classList.toggle("bc-decided", Boolean(choice));
  }
  const here = entries.filter((entry) => all.has(records.get(entry)[0])).length;
  const elsewhere = all.size > here ? `, and ${all.size - here} on other pages` : "";
  one("[role=status]").textContent = `${here} of ${entries.length} reviewed${elsewhere}`;
  one("[role=alert]").textContent = message;
}

function listClasses(entry) {
  const list = one("select", entry);
  if (list.length === 1) list.append(...classes.map((name) => new Option(name, name)));
}

function goTo(entry) {
  entry.focus({ preventScroll: true });
  entry.scrollIntoView({ block: "nearest" });
}

/* Whether enough of a row shows, under the desk, to decide on it. */
function inView(entry) {
  const { top, bottom, height } = entry.getBoundingClientRect();
  const shown = Math.min(bottom, innerHeight) - Math.max(top, desk.getBoundingClientRect().bottom, 0);
  return shown >= Math.min(height, innerHeight / 2) / 2;
}

function act(entry, choice, newLabel) {
  const [id, label, suggested] = records.get(entry);
  if (choice === "choose") return openList(entry);
  if (choice === "clear") {
    change([[id, null]]);
    return goTo(entry);
  }
  const target = choice === "relabel" ? (newLabel ?? suggested) : label;
  change([[id, [id, label, suggested, choice === "relabel" && target === label ? "keep" : choice, target]]]);
  goTo(entries[entries.indexOf(entry) + 1] ?? download);
}

function openList(entry) {
  one("select", entry).focus();
  try {
    one("select", entry).showPicker();
  } catch {} // not in every browser or frame; the space bar opens it there
}

function onKey(entry, event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // In a closed list, a letter or an arrow would choose the first class that it meets.
  const inList = event.target.matches("select") && /^(\S|arrow\w+)$/.test(key);
  if (!inList && !KEYS.has(key) && !MOVES.has(key)) return;
  event.preventDefault();
  event.stopPropagation();
  if (!inView(entry)) return goTo(entries.find(inView) ?? entry);
  if (MOVES.has(key)) return goTo(entries[entries.indexOf(entry) + MOVES.get(key)] ?? entry);
  // A key held down would decide rows that nobody has seen.
  if (!event.repeat) act(entry, inList ? "choose" : KEYS.get(key));
}

for (const entry of entries) {
  const list = one("select", entry);
  entry.tabIndex = -1;
  entry.setAttribute("aria-label", one("h3", entry).textContent);
  // Jupyter leaves the keys of such an element alone.
  entry.dataset.lmSuppressShortcuts = "true";
  entry.onkeydown = (event) => onKey(entry, event);
  for (const button of entry.querySelectorAll("[data-choice]")) {
    button.onclick = () => act(entry, button.dataset.choice);
  }
  list.onfocus = list.onpointerdown = () => listClasses(entry);
  list.onchange = () => act(entry, list.value ? "relabel" : "clear", list.value);
  if (classes.length <= FEW_CLASSES) listClasses(entry);
}

one("[data-start]").onclick = () => goTo(entries.find((entry) => !entry.matches(".bc-decided")) ?? entries[0]);

download.onclick = () => {
  recall();
  const text = decisionsFile.write([...decisions().values()], classes);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = "decisions.csv";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  unsaved = false;
};

one("[data-load]").onclick = () => file.click();
file.onchange = async () => {
  if (!file.files.length) return;
  const known = new Map([...earlier, ...records.values()].map((line) => [line[0], line]));
  try {
    const lines = decisionsFile.read(await file.files[0].text(), known, classes);
    change(lines.map((line) => [line[0], line]));
  } catch (error) {
    show(`Nothing was loaded: ${error.message}. Is this the file of this review?`);
  }
  file.value = "";
};

addEventListener("storage", ({ key }) => key === STORE && (recall(), show()));
addEventListener("beforeunload", (event) => unsaved && queue.isConnected && event.preventDefault());
queue.querySelectorAll(".bc-desk, .bc-choices").forEach((part) => (part.hidden = false));
recall();
show();
