// Tables, lists and labelled fields, as rows.

/** @typedef {Record<string, string>} Texts */
/** @typedef {{ values: Texts, links: Texts }} PageRow */
/** @typedef {{ columns: string[], rows: PageRow[], elements: Element[], problem?: string }} Rows */

const TABLES = "table, [role=table], [role=grid]";
const HEADERS = "th, [role=columnheader]";
const SAYS_EMPTY =
  /^(?!.*\b(permission|access|authori[sz]|connection|network|response|longer|such))(no|nothing|there (is|are) no|you (have no|don.t have any))\b.{0,80}$/i;
const SAYS_WHEN_TOUCHED = /updat|modif|chang|edit|seen|activity|sync/;
const SAYS_ERROR = /^(?!no \w+ ).*\b(error|failed|went wrong|could not|couldn.t|unable to|unavailable|try again)\b/i;

/**
 * Normalises a row's last-modified time, so that the judge can recognise a timestamp touch.
 * @param {string} name @param {string} text
 */
function normalised(name, text) {
  const isMoment = SAYS_WHEN_TOUCHED.test(name) && /^[^]{0,20}\d{4}\b.{0,16}\d:\d\d.{0,14}$/.test(text);
  const time = new Date(isMoment ? text.replace(" at ", " ").replace(/([ap])\.m\./, "$1m") : NaN);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return Number.isNaN(local.getTime()) ? text : local.toISOString().replace(/(\.000)?Z$/, "");
}

/** Adds a value under a name that is not taken. @param {Texts} values @param {string} name @param {string} text */
function put(values, name, text) {
  let free = name;
  for (let count = 2; Object.hasOwn(values, free); count++) free = `${name}_${count}`;
  values[free] = normalised(name, squeezed(text));
  return free;
}

/** @param {Element} element */
function linkIn(element) {
  return /** @type {HTMLAnchorElement | null} */ (element.querySelector("a[href]"))?.href;
}

/** @param {Element} element @returns {PageRow} */
function rowFor(element) {
  const id = element.getAttribute("data-id");
  return { values: id ? { id } : {}, links: {} };
}

/** @param {Element} line */
function cellsOf(line) {
  return [...line.children].filter(isShown);
}

/** @param {Element} table */
function linesOf(table) {
  const lines = shown("tr, [role=row]", table).filter((line) => line.closest(TABLES) === table);
  const isHeading = (/** @type {Element} */ line) =>
    cellsOf(line).every((cell) => cell.matches(HEADERS) || !squeezed(cell.textContent));
  const head = lines.filter((line) => line.parentElement?.localName === "thead");
  // A second line of the head that holds controls is a filter.
  const heading = head.findLast((line) => !line.querySelector("input:not([type=checkbox]), select")) ??
    lines.slice(0, 1).find(isHeading);
  const isBody = (/** @type {Element} */ line) =>
    line !== heading && !line.parentElement?.matches("thead, tfoot");
  return { heading, body: lines.filter(isBody) };
}

/** @param {Element} table @returns {Rows} */
function tableRows(table) {
  const { heading, body } = linesOf(table);
  /** @type {Texts} */
  const names = {};
  const headers = (heading ? cellsOf(heading) : []).flatMap((cell) => {
    const name = columnName(cell.textContent ?? "");
    const span = Number(cell.getAttribute("colspan") ?? 1);
    return Array.from({ length: span }, () => (/^(actions?)?$/.test(name) ? "" : put(names, name, "")));
  });
  // One cell across the table is a message or a group's title.
  const elements = body.filter((line) => cellsOf(line).length > 1 ||
    (headers.length === 1 && !(body.length === 1 && SAYS_EMPTY.test(squeezed(line.textContent)))));
  const rows = elements.map((line) => {
    const row = rowFor(line);
    if ("id" in names) delete row.values.id;
    cellsOf(line).forEach((cell, at) => {
      const [name, link] = [heading ? headers[at] : `column_${at + 1}`, linkIn(cell)];
      if (name) row.values[name] = normalised(name, squeezed(dataIn(cell)));
      if (link) row.links[name || "link"] ??= link;
    });
    return row;
  });
  const isRagged = heading && elements.some((line) => cellsOf(line).length !== headers.length);
  const problem = isRagged ? "a row's cells do not line up with the headings" : undefined;
  return { columns: Object.keys(names), rows, elements, problem };
}

/** A value ends at the next label or at a new line. @param {Element} next @param {Node[]} value */
function endsInlineValue(next, value) {
  const hasBegun = value.some((node) => squeezed(node.textContent));
  return squeezed(next.textContent).endsWith(":") || (hasBegun && !isInline(next));
}

/**
 * Each label with the nodes that hold its value.
 * @param {Element} within @returns {{ name: string, label: Node[], value: Node[] }[]}
 */
function labelled(within) {
  const candidates = shown(`dt, th, b, strong, span, [data-field], [itemprop], ${INPUTS}`, within);
  return candidates.flatMap((element) => {
    const given = element.getAttribute("data-field") ?? element.getAttribute("itemprop");
    if (given) return [{ name: given, label: [], value: [element] }];
    if (element.matches(INPUTS)) {
      const { labels, type } = /** @type {HTMLInputElement} */ (element);
      const isData = !element.matches(BUTTONS) && type !== "password" && type !== "search";
      return isData && labels?.length ? [{ name: labelOf(element), label: [...labels], value: [element] }] : [];
    }
    const name = squeezed(element.textContent);
    const isRowHeader = element.matches("th:first-child:nth-last-child(2):has(+ td)");
    const isInlineLabel = name.endsWith(":") && !element.closest("dt, th, dd, label");
    if (!(element.localName === "dt" || isRowHeader || isInlineLabel)) return [];
    /** @type {Node[]} */
    const value = [];
    for (let next = element.nextSibling; next; next = next.nextSibling) {
      if (next instanceof Element && (isInlineLabel ? endsInlineValue(next, value) : next.matches("dt"))) break;
      value.push(next);
    }
    return [{ name, label: [element], value }];
  });
}

/** Returns the nodes that it used. @param {Element} within @param {PageRow} row */
function addFields(within, row) {
  const fields = labelled(within).filter(({ name }) => columnName(name));
  for (const { name, value } of fields) {
    put(row.values, columnName(name), value.map((node) => dataIn(node)).join(""));
  }
  return new Set(fields.flatMap(({ label, value }) => [...label, ...value]));
}

/** @param {Element} within @returns {Rows} */
function fieldRows(within) {
  const row = rowFor(within);
  addFields(within, row);
  const columns = Object.keys(row.values);
  const problem = columns.length ? undefined : "it shows no labelled field";
  return { columns, rows: [row], elements: [within], problem };
}

/** A part of an item is named by its label, or by a class of one word. @param {Element} list @returns {Rows} */
function listRows(list) {
  const items = cellsOf(list).filter((item) => !item.matches("h1, h2, h3, h4, nav, header, footer, button"));
  const isMessage = items.length === 1 && !items[0].querySelector("a, [class]") &&
    SAYS_EMPTY.test(squeezed(items[0].textContent));
  const elements = isMessage ? [] : items;
  const rows = elements.map((item) => {
    const row = rowFor(item);
    const used = addFields(item, row);
    for (const part of shown("[class], time", item)) {
      const name = part.getAttribute("class")?.match(/^(?:\w+__)?([a-z_]+)$/)?.[1] ??
        (part.localName === "time" ? "time" : "");
      const isTaken = [...used].some((node) => node.contains(part) || part.contains(node));
      if (!name || isTaken || part.matches(BUTTONS) || part.querySelector("[class], time")) continue;
      put(row.values, name, dataIn(part));
      used.add(part);
    }
    const [rest, link] = [dataIn(item, used), linkIn(item)];
    if (/[\p{L}\p{N}]/u.test(rest)) put(row.values, "text", rest);
    if (link) row.links.link = link;
    return row;
  });
  return { columns: [], rows, elements };
}

/** @param {string} selector @param {string} key */
function matching(selector, key) {
  try {
    return shown(selector);
  } catch {
    throw new Error(`\`${key}\` is not a CSS selector`);
  }
}

/** @param {Element} element */
function rowsIn(element) {
  return element.matches(TABLES) ? tableRows(element) : listRows(element);
}

/**
 * One page of a read.
 * @param {{ selector: string, isFields: boolean, next: string | null, empty: string | null, noun: string }} read
 */
function extract({ selector, isFields, next, empty, noun }) {
  const found = matching(selector, isFields ? "fields" : "rows");
  const [element] = found;
  /** @type {Rows} */
  const { columns, rows, elements, problem } =
    !element ? { columns: [], rows: [], elements: [] } : isFields ? fieldRows(element) : rowsIn(element);
  const remarks = textsOutside(elements);
  const isNear = (/** @type {Element} */ it) => !!element && !it.closest("nav, aside") && belongsTo(it, element);
  const saysEmpty = empty
    ? squeezed(document.body?.innerText).toLowerCase().includes(squeezed(empty).toLowerCase())
    : remarks.some(({ text, at }) => SAYS_EMPTY.test(text) && (isNear(at) || text.toLowerCase().includes(noun)));
  const isAlarm = (/** @type {Element} */ at) => !rows.length || !!at.closest("[role=alert], .error") || !!element?.contains(at);
  return {
    matches: found.length,
    columns,
    rows,
    problem,
    saysEmpty,
    error: remarks.find(({ text, at }) => SAYS_ERROR.test(text) && !at.closest("nav, a, h1") && isAlarm(at))?.text,
    hasScripts: hasScripts(),
    pager: element && !isFields ? pagerOf(element, elements, remarks, next) : {},
  };
}
