// Finds the pagination of a table or a list.

/** @typedef {{ text: string, at: Element }} Remark */

const PAGERS = "[class*=pagina i], [class*=pager i], [aria-label*=pagina i], [aria-label*=pages i]";
const SAYS_NEXT =
  /^(go to )?(next|older|(load|show|view|see) more|more results|weiter|nächste|suivante?|siguiente|próxim[ao]|volgende|successiv[ao]|次へ|下一页)( (page|seite|results|\d+))?$/i;
const NEXT_ARROWS = ["›", ">", "→", "»"];

/** @type {(() => void) | undefined} */
let turnThePage;

/** The short texts of a page, apart from those in these rows. @param {Element[]} rows @returns {Remark[]} */
function textsOutside(rows) {
  const skipped = new Set(rows);
  /** @param {Element} at @returns {Remark[]} */
  const gather = (at) => {
    if (skipped.has(at) || at.matches(HEADERS) || !isShown(at)) return [];
    const hasOwnText = [...at.childNodes].some((it) => it instanceof Text && it.data.trim());
    const text = hasOwnText ? squeezed(dataIn(at, skipped)) : "";
    return [...(text && text.length < 200 ? [{ text, at }] : []), ...[...at.children].flatMap(gather)];
  };
  return document.body ? gather(document.body) : [];
}

/**
 * A pager belongs to the nearest table or list. A tie goes to the last one before it.
 * @param {Element} part @param {Element} collection
 */
function belongsTo(part, collection) {
  const rivals = [...new Set([...collections(), collection])].filter(
    (it) => it === collection || it.matches(TABLES) || !collection.matches(TABLES) || it.contains(part),
  );
  const precedes = (/** @type {Element} */ a, /** @type {Element} */ b) =>
    !!(a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING);
  rivals.sort((a, b) => (precedes(a, b) ? -1 : 1));
  for (let around = /** @type {Element | null} */ (part); around; around = around.parentElement) {
    const within = rivals.filter((it) => around?.contains(it));
    if (within.length) return (within.findLast((it) => precedes(it, part)) ?? within[0]) === collection;
  }
  return false;
}

/** The number in a control that is nothing but a page's number. @param {Element} control */
function pageNumber(control) {
  return Number(squeezed(control.textContent).match(/^\d{1,5}$/)?.[0] ?? NaN);
}

/** @param {Element[]} controls @param {number} page */
function nextAmong(controls, page) {
  const words = (/** @type {Element} */ it) => squeezed(labelOf(it).replace(/[^\p{L}\p{N} ]/gu, ""));
  return controls.find((it) => it.matches("[rel~=next]") || SAYS_NEXT.test(words(it))) ??
    controls.find((it) => pageNumber(it) === page + 1) ??
    NEXT_ARROWS.slice(0, 3).flatMap((arrow) => controls.filter((it) => labelOf(it) === arrow))[0] ??
    // Beside numbers, a double arrow leads to the last page.
    controls.find((it) => labelOf(it) === NEXT_ARROWS[3] && !controls.some(pageNumber));
}

/** How many pages were turned in this document, for a pager that does not mark where it is. */
let pagesBefore = 0;

/** @param {Element} collection @param {Element[]} rows @param {Remark[]} remarks @param {string | null} selector */
function pagerOf(collection, rows, remarks, selector) {
  const inRows = new Set(rows.flatMap((row) => [...row.querySelectorAll(`a, ${BUTTONS}`)]));
  const controls = shown(`a, ${BUTTONS}`).filter((it) => !inRows.has(it) && belongsTo(it, collection));
  /** @param {RegExp} pattern */
  const said = (pattern) => {
    const remark = remarks.find(({ text, at }) => pattern.test(text) && belongsTo(at, collection));
    return remark?.text.match(pattern)?.slice(1).map((digits) => Number(digits.replace(/\D/g, ""))) ?? [];
  };
  const [saidPage, pages] = said(/\bpage (\d+) ?(?:of|\/) ?(\d[\d,]*)/i);
  const [total] = said(/(?:\d ?(?:[-–—]|to) ?[\d,]+|showing [\d,]+) (?:out )?of (\d[\d,]*)/i);
  const marked = shown("[aria-current], .active, .current").find((it) => pageNumber(it) && belongsTo(it, collection));
  const page = saidPage ?? (marked ? pageNumber(marked) : pagesBefore + 1);

  const next = selector ? matching(selector, "next")[0] : nextAmong(controls, page);
  const isLive = next && !isDisabled(next) && (!next.matches("a:not([href])") || hasScripts());
  const last = rows.at(-1);
  const canScroll = hasScripts() && last && last.getBoundingClientRect().bottom > collectionBottom(collection);
  const isAtTheEnd = page === pages;
  const way = isAtTheEnd ? null : isLive ? "click" : canScroll ? "scroll" : null;
  turnThePage = () => (isLive ? press(next) : last?.scrollIntoView({ block: "start", behavior: "instant" }));

  const addressesAPage = (/** @type {Element} */ it) => /[?&/](page|p|offset|cursor|after|start)[=/]/i.test(it.getAttribute("href") ?? "");
  const isLater = (/** @type {Element} */ it) => pageNumber(it) > page && addressesAPage(it);
  // On a first page, an enabled pager control can only lead forward.
  const isUnknown = (/** @type {Element} */ it) =>
    pagesBefore === 0 && page === 1 && !next && !pageNumber(it) && !isDisabled(it) && !it.closest(HEADERS) &&
    (it.closest(PAGERS) ? !it.closest(PAGERS)?.contains(collection) : addressesAPage(it));
  const declared = Number(collection.getAttribute("aria-rowcount") ?? 0) - 1;
  return {
    way,
    total: total ?? (declared > 0 ? declared : null),
    hasMore: page < pages || (!selector && !isAtTheEnd && controls.some((it) => isLater(it) || isUnknown(it))),
    startsLate: pagesBefore === 0 && page > 1,
  };
}

/** Where the view of a collection ends: at its own scrolling box, or at the window's edge. @param {Element} collection */
function collectionBottom(collection) {
  const boxes = [collection, collection.parentElement ?? collection];
  return Math.min(innerHeight, ...boxes.map((box) => box.getBoundingClientRect().bottom + 1));
}

/** @param {Parameters<typeof extract>[0] & { pagesBefore: number }} read */
function readPage(read) {
  pagesBefore = read.pagesBefore;
  return extract(read);
}

async function turn() {
  turnThePage?.();
  // An IntersectionObserver fires only after the next frame.
  await Promise.race([new Promise(requestAnimationFrame), new Promise((it) => realSetTimeout(it, 500))]);
  await tick();
}
