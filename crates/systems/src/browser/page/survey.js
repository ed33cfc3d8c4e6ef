// What on a page could be read, and where its navigation leads.

const FRAMING = "nav, header, footer, aside, [role=navigation], [role=menu], [role=tablist]";
const DOES_SOMETHING =
  /(log|sign)[ _-]?(out|off)|delet|remov|destroy|reset|clear|cancel|unsubscr|revok|purge|switch|toggle|export|download/i;

/** A page's tables and lists, apart from those that frame it or lie in another. */
function collections() {
  return shown(`${TABLES}, ul, ol, [role=list]`).filter(
    (it) => !it.closest(FRAMING) && !it.parentElement?.closest(`${TABLES}, li, dd`) &&
      (it.matches(TABLES) ? !!linesOf(it).heading : !it.matches(PAGERS) && !it.parentElement?.matches(PAGERS)),
  );
}

/** The plainest selector that finds only this. @param {Element} element @returns {string} */
function selectorOf(element) {
  const [tag, id, label] = [element.localName, element.getAttribute("id"), element.getAttribute("aria-label")];
  const plain = [
    // An id with digits or colons is likely to differ on the next visit.
    id && /^[a-z_-]+$/i.test(id) ? `#${id}` : "",
    label ? `${tag}[aria-label=${JSON.stringify(label)}]` : "",
    ...[...element.classList].filter((name) => /^[a-z_-]+$/i.test(name)).map((name) => `${tag}.${name}`),
    tag,
  ].find((selector) => selector && document.querySelectorAll(selector).length === 1);
  const parent = element.parentElement;
  if (plain || !parent) return plain ?? tag;
  const position = [...parent.children].filter((it) => it.localName === tag).indexOf(element) + 1;
  return `${selectorOf(parent)} > ${tag}:nth-of-type(${position})`;
}

/** @param {Element} element */
function titleOf(element) {
  const before = element.previousElementSibling;
  const id = element.getAttribute("id") ?? "";
  return columnName(
    element.getAttribute("aria-label") ?? element.querySelector("caption, legend")?.textContent ??
      (/^[a-z_-]+$/i.test(id) ? id.replace(/[_-]?(table|list|grid)$/i, "") : null) ??
      (before?.matches("h1, h2, h3") ? before.textContent : null) ?? "",
  );
}

function survey() {
  const many = collections();
  const isFilledIn = (/** @type {Element} */ it) =>
    it.localName !== "form" || shown("input[type=text], input[type=email], input:not([type]), textarea", it).some(valueIn);
  const fields = shown("dl, table, form").filter(
    (it) => !it.closest(FRAMING) && !many.some((other) => other.contains(it)) && labelled(it).length > 1 && isFilledIn(it),
  );
  /** @param {Element} element @param {string} kind */
  const part = (element, kind) => ({ kind, selector: selectorOf(element), title: titleOf(element) });
  const links = /** @type {HTMLAnchorElement[]} */ (shown(":is(nav, header, aside, [role=navigation]) a[href]"));
  const onlyShows = (/** @type {HTMLAnchorElement} */ link) =>
    !DOES_SOMETHING.test(`${labelOf(link)} ${link.pathname}`) && !link.search && !link.closest(PAGERS) &&
    !link.matches("[download], [data-method], [data-turbo-method], [data-confirm]");
  return {
    parts: [
      ...many.map((it) => part(it, it.matches(TABLES) ? "table" : "list")),
      ...fields.map((it) => part(it, "fields")),
    ],
    links: links.filter(onlyShows).map((link) => [link.href, labelOf(link)]),
  };
}
