/* Searches the rows of a page of explanations, and draws those that are found.
   searchable_rows.py describes the data. All markup is in its blank pieces; this only fills them. */
(function (section) {
  const ROWS_AT_ONCE = 20;
  const view = section.closest(".bc");
  const one = (selector, within = section) => within.querySelector(selector);
  const all = (selector, within) => [...within.querySelectorAll(selector)];
  const data = JSON.parse(one("script").textContent);
  const { words, classes } = data;
  const [list, box, menu, more] = [".bc-entries", "input", "select", "[data-more]"].map((s) => one(s));
  const written = [...list.children];

  function cardOf([id, own, label, ruling, values, text, image], names) {
    const fields = new Map((values || []).map((word, at) => [names[at], word === null ? null : words[word]]));
    return { id, own, label: words[label || 0], ruling: words[ruling || 0], fields, text, image };
  }

  /* A blank piece, with these texts in its <bdi> elements. */
  function piece(name, ...texts) {
    const holder = document.createElement("template");
    holder.innerHTML = data.blank[name];
    all("bdi", holder.content).slice(0, texts.length).forEach((slot, at) => (slot.textContent = texts[at]));
    return document.adoptNode(holder.content.firstElementChild);
  }

  /* As in pages.py, a quoted right-to-left name must not reorder the words around it. */
  function writeSentence(element, sentence) {
    const isolated = (textContent) => Object.assign(document.createElement("bdi"), { textContent });
    const parts = sentence.split(/(?<=“)([^“”]*)(?=”)/);
    element.replaceChildren(...parts.map((part, at) => (at % 2 ? isolated(part) : part)));
    return element;
  }

  function folded(text, fold) {
    const letters = [...text];
    if (letters.length <= fold) return null;
    const long = piece("longText");
    const [start, whole] = all(".bc-text", long);
    start.textContent = letters.slice(0, fold).join("") + "…";
    whole.textContent = text;
    return long;
  }

  const value = (text) => (text === null ? piece("missing") : folded(text, data.valueFold) || piece("value", text));

  function drawPicture({ id, own, image: [shared, rest, crisp] }) {
    const picture = piece("image");
    picture.src = data.imageStart.slice(0, shared) + rest;
    picture.alt = `Image of ${id}, called ${classes[own]}`;
    picture.classList.toggle("bc-crisp", Boolean(crisp));
    return picture;
  }

  function drawQuote(text) {
    const quote = piece("quote");
    quote.firstElementChild.textContent = text;
    quote.replaceChildren(folded(text, data.quoteFold) || quote.firstElementChild);
    return quote;
  }

  /* Repeats a blank piece's one line for each of the names, and lets `fill` complete it. */
  function repeat(line, names, fill) {
    const lines = names.map((name) => {
      const copy = line.cloneNode(true);
      one("bdi", copy).textContent = name;
      fill(copy, name);
      return copy;
    });
    line.replaceWith(...lines);
  }

  function drawFields(fields) {
    const drawn = piece("fields");
    repeat(one("div", drawn), [...fields.keys()], (line, name) => one("dd", line).replaceChildren(value(fields.get(name))));
    return drawn;
  }

  function drawBars(names, shares) {
    const bars = piece("bars", ...names);
    [...bars.children].forEach((bar, at) => {
      one("b", bar).textContent = words[shares[at]];
      bar.style.setProperty("--share", words[shares[at]].replace(/[<>]/, ""));
    });
    return bars;
  }

  function drawCard(card, name, bars, withFields) {
    return [
      card.image && drawPicture(card),
      typeof card.text === "string" && drawQuote(card.text),
      piece(name, classes[card.own], card.id),
      card.label && piece("label", card.label),
      card.ruling && writeSentence(piece("ruling"), card.ruling),
      withFields && card.fields.size && drawFields(card.fields),
      bars,
    ].filter(Boolean);
  }

  function drawTable(name, fields, cards) {
    const drawn = piece(name);
    repeat(one("tbody tr", drawn), fields, (line, field) =>
      all("td", line).forEach((cell, at) => {
        const text = cards[at]?.fields.get(field) ?? null;
        cell.replaceChildren(value(text));
        cell.classList.toggle("bc-differs", text !== cards[0].fields.get(field));
      }),
    );
    for (const at of [2, 1]) if (!cards[at]) all("tr", drawn).forEach((line) => line.children[at + 1].remove());
    return drawn;
  }

  /* Its cases are copied from the drawing of the tree, which a very large tree does not have. */
  function drawPath(final, own) {
    const steps = [];
    for (let item = one(`[data-case="${final}"]`, view); item; item = item.parentElement.closest("[data-case]")) steps.unshift(item);
    if (!steps.length) return [];
    const path = piece(one(".bc-name b", steps.at(-1)).textContent === classes[own] ? "agreeingPath" : "disagreeingPath");
    steps.forEach((item, at) => {
      const step = Object.assign(document.createElement("li"), { className: "bc-lit" });
      step.append(item.firstElementChild.cloneNode(true));
      one(".bc-step", step).textContent = `Step ${at + 1}`;
      one("ol", path).append(step);
    });
    Object.assign(one("button", path), { hidden: false }).dataset.path = steps.map((item) => item.dataset.case).join(" ");
    return [path];
  }

  function drawEntry([own, runnerUp, support, rival, final, shares, caveats, order = []]) {
    const row = cardOf(own, data.rowFields);
    const cards = [row, ...[support, rival].map((at) => (at === null ? null : cardOf(data.cases[at], data.caseFields)))];
    const names = [classes[row.own], classes[runnerUp]];
    const fields = cards[1] || cards[2] ? order.map((at) => data.rowFields[at]) : [];
    const entry = piece("entry", row.id, ...names);
    entry.dataset.class = row.own;
    all(".bc-body", entry).forEach((body, at) => {
      const bars = drawBars(names, shares.slice(2 * at));
      body.append(...(cards[at] ? drawCard(cards[at], at ? "caseName" : "rowName", bars, !fields.length) : [piece("noCase")]));
    });
    for (const word of caveats) writeSentence(one("span", entry.appendChild(piece("caveat"))), words[word]);
    if (fields.length) entry.append(drawTable("shortTable", fields.slice(0, data.firstFields), cards));
    if (fields.length > data.firstFields) entry.append(drawTable("allFields", fields, cards));
    entry.append(...drawPath(final, row.own));
    return entry;
  }

  /* Searching */
  const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/[_\s]+/g, " ").trim();
  const rows = (count) => `${count.toLocaleString("en")} ${count === 1 ? "row" : "rows"}`;
  let index, found, listed;

  function indexed([line]) {
    const { id, own, text, fields } = cardOf(line, data.rowFields);
    return { id: plain(id), own: plain(classes[own]), all: plain([id, classes[own], text || "", ...fields.values()].join(" ")) };
  }

  /* The positions of the rows that have every word: first by id, then by class, then the others. */
  function matching(query) {
    const positions = [...data.rows.keys()].filter((at) => menu.value === "all" || data.rows[at][0][1] === Number(menu.value));
    if (!query) return positions;
    index ??= data.rows.map(indexed);
    const [ids, wanted] = [[query, query.replace(/^(row|id) /, "")], query.split(" ")];
    const rank = ({ id, own, all }) => (ids.includes(id) ? 0 : own === query ? 1 : wanted.every((word) => all.includes(word)) ? 2 : 3);
    const ranks = [[], [], [], []];
    positions.forEach((at) => ranks[rank(index[at])].push(at));
    return ranks.slice(0, 3).flat();
  }

  function showMore() {
    const entries = found.slice(listed, listed + ROWS_AT_ONCE).map((at) => written[at] || drawEntry(data.rows[at]));
    list.append(...entries);
    listed += entries.length;
    more.hidden = listed === found.length;
    const partial = Boolean(one("[data-left-out]"));
    const among = `${partial ? " on this page" : ""}${box.value.trim() ? (found.length === 1 ? " matches" : " match") : ""}`;
    const rest = partial && box.value.trim() ? " The rows that it leaves out were not searched: the note above says how to get one." : "";
    one("[role=status]").textContent = `${rows(found.length)}${among}${more.hidden ? "" : `, of which ${listed} are shown`}.${rest}`;
    return entries[0];
  }

  function search() {
    [found, listed] = [matching(plain(box.value)), 0];
    list.replaceChildren();
    showMore();
  }

  one("[data-without-script]").remove();
  one(".bc-search").hidden = false;
  written.forEach((entry) => (one("[data-path]", entry).hidden = !one(".bc-tree", view)));
  box.oninput = menu.onchange = search;
  more.onclick = () => Object.assign(showMore(), { tabIndex: -1 }).focus({ preventScroll: true });
  search();
})
