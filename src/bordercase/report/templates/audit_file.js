/* Decisions as a CSV file. Each is [id, label, suggested, decision, new_label]. */
const decisionsFile = (function () {
  const COLUMNS = ["id", "label", "suggested", "decision", "new_label"];
  const CHOICES = ["keep", "relabel", "drop", "skip"];
  // As in the CSV tables: what a spreadsheet would run as a formula, unless it is a plain number.
  const FORMULA = /^(\s*[=+\-@]|[\t\r])/;
  const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$/;
  const quoted = (text) => (/[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

  /* Without what a spreadsheet adds or takes: an apostrophe, padding, case, zeros around a number. */
  function loose(text) {
    const bare = text.replace(/^[' ]+/, "").trim().normalize().replace(/\r\n?/g, "\n").toLowerCase();
    const [, sign, whole, decimals] = bare.match(/^(?:\+|(-))?0*(\d+)(?:[.,](\d*?)0*)?$/) ?? [];
    return whole ? `${sign ?? ""}${whole}${decimals ? `.${decimals}` : ""}` : bare;
  }

  /* Finds the name that a cell means, if it is spelt so or is loosely that one alone. */
  function finder(names) {
    const [exact, sole] = [new Set(names), new Map()];
    for (const name of exact) sole.set(loose(name), sole.has(loose(name)) ? undefined : name);
    return (cell) => [cell, cell.replace(/^'/, "")].find((each) => exact.has(each)) ?? sole.get(loose(cell));
  }

  function write(decisions, classes) {
    // A spreadsheet would turn the class 1.10 into the class 1.1, so that gets an apostrophe too.
    const names = new Set(classes);
    const merges = (text) => NUMBER.test(text) && loose(text) !== text && names.has(loose(text));
    const cell = (text, column) =>
      quoted((FORMULA.test(text) && !NUMBER.test(text)) || (column && merges(text)) ? `'${text}` : text);
    const text = [COLUMNS, ...decisions].map((line) => `${line.map(cell).join()}\n`).join("");
    return /[^\0-\x7f]/.test(text) ? `\ufeff${text}` : text; // by this mark, Excel knows UTF-8
  }

  function cellsOf(text) {
    const separator = text.match(/[,;\t]/)?.[0] ?? ",";
    const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "g");
    const lines = [[]];
    for (const [, inQuotes, plain, end] of text.matchAll(cell)) {
      lines.at(-1).push(inQuotes?.replaceAll('""', '"') ?? plain);
      if (end !== separator) lines.push([]);
    }
    return lines.filter((line) => line.some((each) => each.trim()));
  }

  /* `known` has the page's rows by id. Other rows are carried along. Throws if a line is in doubt. */
  function read(text, known, classes) {
    const [header = [], ...lines] = cellsOf(text);
    const places = COLUMNS.map((name) => header.map((cell) => loose(cell).replace(" ", "_")).indexOf(name));
    if (places[0] < 0 || places[3] < 0) throw new Error("it needs the columns id and decision");
    const [findId, findClass] = [finder(known.keys()), finder(classes)];
    const unguarded = (cell) => (cell[0] === "'" && FORMULA.test(cell.slice(1)) ? cell.slice(1) : cell);
    return lines.flatMap((line) => {
      const [cell, written, offered, decision, wanted] = places.map((at) => line[at] ?? "");
      const id = findId(cell) ?? unguarded(cell);
      const [, label, suggested] = known.get(id) ?? [id, unguarded(written), unguarded(offered)];
      const changed = wanted.trim() && loose(wanted) !== loose(label);
      const choice = loose(decision) || (changed ? "relabel" : "");
      const newLabel = choice === "relabel" ? findClass(wanted || offered) : label;
      if (!choice) return [];
      if (!CHOICES.includes(choice)) throw new Error(`“${decision}” is no decision`);
      if (written && loose(written) !== loose(label)) throw new Error(`row ${id} has another label here`);
      if (newLabel === undefined) throw new Error(`“${wanted}” is no class`);
      if (changed && ["keep", "skip"].includes(choice)) throw new Error(`row ${id} says ${choice}, but has a new label`);
      return [[id, label, suggested, choice, newLabel]];
    });
  }

  return { read, write };
})();
