// A page as an agent sees it and works on it.

const CONTROLS =
  `a[href], summary, ${BUTTONS}, ${INPUTS}, [contenteditable=""], [contenteditable=true], [onclick], ` +
  "[role=link], [role=tab], [role=menuitem], [role=option], [role=checkbox], [role=radio], [role=switch], [role=combobox]";

/** The numbered controls. Each keeps its number, from 1, for the life of the document. @type {Element[]} */
const numbered = [];
/** @type {Map<Element, number>} */
const numbers = new Map();

/** There is only one window, so links and scripts that ask for another open in it. */
function stayInOneWindow() {
  /** @param {string | URL} [address] */
  const open = (address) => {
    if (address) location.assign(address);
    return window;
  };
  Object.assign(window, { open });
  /** @param {Event} event */
  const retarget = (event) => {
    const asking = event.composedPath().find((it) => it instanceof Element && it.matches("a, area, form"));
    if (!(asking instanceof Element)) return;
    const target = asking.getAttribute("target") ?? document.querySelector("base")?.target;
    const isHere = !target || /^_(self|top|parent)$/.test(target) || document.getElementsByName(target).length;
    if (!isHere) asking.setAttribute("target", "_self");
  };
  addEventListener("click", retarget, true);
  addEventListener("submit", retarget, true);
}

/** @param {Element} control */
function kindOf(control) {
  if (control.matches(BUTTONS) || control.localName === "summary") return "button";
  if (control.matches("input[type=checkbox], input[type=radio]")) return control.getAttribute("type");
  if (control.localName === "select") return "select";
  if (control.matches(`${INPUTS}, [contenteditable]`)) return "field";
  return control.getAttribute("role") ?? (control.localName === "a" ? "link" : "button");
}

/** @param {Element} control */
function describe(control) {
  if (!numbers.has(control)) numbers.set(control, numbered.push(control));
  const { options, origin, pathname, search, hash, href } = /** @type {HTMLSelectElement & HTMLAnchorElement} */ (control);
  const facts = [
    `${numbers.get(control)} ${kindOf(control)} ${JSON.stringify(labelOf(control))}`,
    control.localName === "a" && (origin === location.origin ? pathname + search + hash : href),
    control.matches(INPUTS) && !control.matches(BUTTONS) && `= ${JSON.stringify(valueIn(control))}`,
    control.localName === "select" && `of ${JSON.stringify([...options].map((option) => option.label))}`,
    isDisabled(control) && "disabled",
  ];
  return ` [${facts.filter(Boolean).join(" ")}] `;
}

/** Not `instanceof`: a frame's elements are of its own classes. @param {Node} node @returns {string} */
function outline(node) {
  if (node.nodeType === Node.TEXT_NODE) return (node.nodeValue ?? "").replace(/\s+/g, " ");
  const element = /** @type {HTMLIFrameElement} */ (node);
  if (node.nodeType !== Node.ELEMENT_NODE || !isShown(element)) return "";
  const isControl = element.matches(CONTROLS);
  if (isControl && (element.matches(INPUTS) || !element.querySelector(CONTROLS))) return describe(element);
  const body = element.contentDocument?.body;
  const inner = (isControl ? describe(element) : "") + (body ? outline(body) : childrenOf(node).map(outline).join(""));
  if (element.matches("td, th, [role=cell], [role=gridcell], [role=columnheader]")) return `${squeezed(inner)} | `;
  if (element.matches("h1, h2, h3, h4")) return `\n# ${squeezed(inner)}\n`;
  return isInline(element) ? inner || (element.getAttribute("alt") ?? "") : `\n${inner}\n`;
}

function view() {
  const lines = (document.body ? outline(document.body) : "").split("\n");
  const text = lines.map((line) => squeezed(line).replace(/ ?\|$/, "")).filter(Boolean).join("\n");
  return { address: location.href, title: document.title, text, isSignIn: isSignIn() };
}

/** By its number, or by a label that only it has. @param {string} target @param {boolean} isField */
function control(target, isField) {
  view();
  const wanted = squeezed(target).toLowerCase();
  const present = numbered.filter((it) => it.isConnected && isShown(it));
  const byNumber = present.filter((it) => String(numbers.get(it)) === wanted);
  const byLabel = present.filter((it) => labelOf(it).toLowerCase() === wanted &&
    (!isField || !["link", "button"].includes(kindOf(it) ?? "")));
  const found = byNumber.length ? byNumber : byLabel;
  if (!found.length) throw new Error("Nothing on the page has that number or label.");
  if (found.length > 1) {
    throw new Error(`Several controls have that label; give a number: ${found.map((it) => numbers.get(it)).join(", ")}.`);
  }
  if (isDisabled(found[0])) throw new Error("That control is disabled.");
  if (found[0].matches("input[type=file]")) throw new Error("Files cannot be chosen.");
  return found[0];
}

/** @param {Element} element */
function press(element) {
  const options = { bubbles: true, cancelable: true, composed: true, pointerType: "mouse", isPrimary: true };
  /** @type {HTMLElement} */ (element).focus();
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
    element.dispatchEvent(new PointerEvent(type, options));
  }
}

/** Returns the address that was not followed, if it is no web page's. @param {string} target */
function click(target) {
  const element = control(target, false);
  const link = /** @type {HTMLAnchorElement | null} */ (element.closest("a[href]"));
  if (link && !/^https?:$/.test(link.protocol)) {
    // Such a link only carries a handler.
    if (!/^javascript:\s*(void\s*\(?0\)?)?;?$/.test(link.href)) return link.protocol;
  }
  const form = /** @type {HTMLButtonElement} */ (element).form;
  const isChecked = element.matches("[type=submit], button:not([type])") && !element.hasAttribute("formnovalidate");
  const invalid = /** @type {HTMLInputElement | null} */ (isChecked && form && !form.noValidate ? form.querySelector(":is(input, select, textarea):invalid") : null);
  const complaint = invalid && `${labelOf(invalid)}: ${invalid.validationMessage}`;
  press(element);
  if (complaint) throw new Error(complaint);
  return null;
}

/** Through the prototype's setter, since frameworks replace the element's own. @param {Element} field @param {string} value */
function enter(field, value) {
  /** @type {HTMLElement} */ (field).focus();
  const setter = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(field), "value")?.set;
  if (setter) setter.call(field, value);
  else field.textContent = value;
  for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
}

/** @param {string} target @param {string} value */
function fill(target, value) {
  const field = control(target, true);
  const kind = kindOf(field);
  if (kind === "select") {
    const options = [.../** @type {HTMLSelectElement} */ (field).options].filter((it) => !it.disabled);
    const wanted = squeezed(value).toLowerCase();
    const option = options.find((it) => it.label.toLowerCase() === wanted) ?? options.find((it) => it.value === value);
    if (!option) throw new Error("It has no such option.");
    enter(field, option.value);
  } else if (kind === "checkbox" || kind === "radio") {
    if (!/^(true|false)$/.test(value)) throw new Error("Give true or false.");
    if ((field.getAttribute("aria-checked") ?? valueIn(field)) !== value) press(field);
  } else if (kind !== "field" || field.hasAttribute("readonly")) {
    throw new Error("That control takes no text.");
  } else {
    enter(field, value);
  }
  return null;
}
