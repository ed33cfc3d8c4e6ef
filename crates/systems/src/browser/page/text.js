// What a page shows, as text. The files of this folder are joined into one function, which runs in
// each document before the page's own scripts.

const BUTTONS =
  "button, [role=button], input[type=submit], input[type=button], input[type=image], input[type=reset]";
const INPUTS = "input, select, textarea";

/** @param {string | null | undefined} text */
function squeezed(text) {
  return (text ?? "").replace(/\s+/g, " ").trim();
}

/** @param {Element} element @returns {boolean} */
function isShown(element) {
  if (element.checkVisibility({ visibilityProperty: true })) return true;
  // Such an element has no box of its own, but its children do.
  const parent = element.parentElement;
  return getComputedStyle(element).display === "contents" && (!parent || isShown(parent));
}

/** @param {string} selector @param {ParentNode} within */
function shown(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter(isShown);
}

/** @param {Element} element */
function isDisabled(element) {
  return element.matches(":disabled") || !!element.closest("[aria-disabled=true], .disabled");
}

/** @param {Element} element */
function isInline(element) {
  return element.localName !== "br" && getComputedStyle(element).display === "inline";
}

/** A node's children as they are rendered, through shadow roots. @param {Node} node */
function childrenOf(node) {
  const element = /** @type {HTMLSlotElement} */ (node);
  const assigned = element.localName === "slot" ? element.assignedNodes() : [];
  return assigned.length ? assigned : [...(element.shadowRoot ?? node).childNodes];
}

/** What a form control holds. A password is never given. @param {Element} control */
function valueIn(control) {
  if (control.localName === "select") {
    const chosen = /** @type {HTMLSelectElement} */ (control).selectedOptions;
    return [...chosen].map((option) => option.label).join(", ");
  }
  const { type, checked, value } = /** @type {HTMLInputElement} */ (control);
  if (type === "checkbox" || type === "radio") return String(checked);
  return type === "password" ? "" : value;
}

/**
 * A node as data: with the values of its controls and the exact form of its times, and without
 * its buttons.
 * @param {Node} node @param {Set<Node>} [without] @returns {string}
 */
function dataIn(node, without) {
  if (without?.has(node)) return " ";
  if (node.nodeType === Node.TEXT_NODE) return node.nodeValue ?? "";
  if (!(node instanceof Element) || !isShown(node) || node.matches(BUTTONS)) return "";
  if (node.matches(INPUTS)) return ` ${valueIn(node)} `;
  const inner = () => childrenOf(node).map((child) => dataIn(child, without)).join("");
  const text = node.getAttribute("datetime") || inner() || node.getAttribute("alt") ||
    node.getAttribute("aria-checked") || node.getAttribute("aria-label") || "";
  return isInline(node) ? text : ` ${text} `;
}

/** What a person would call a link, a button or a field. @param {Element} control */
function labelOf(control) {
  const { labels, value, innerText } = /** @type {HTMLInputElement} */ (control);
  const named = (control.getAttribute("aria-labelledby") ?? "").split(" ");
  const label = labels?.[0];
  const names = [
    named.map((id) => control.ownerDocument.getElementById(id)?.textContent ?? "").join(" "),
    control.getAttribute("aria-label"),
    label && dataIn(label, new Set([control])),
    control.matches(INPUTS) ? control.matches(BUTTONS) && value : innerText,
    control.querySelector("img")?.alt,
    ...["placeholder", "title", "alt", "name"].map((name) => control.getAttribute(name)),
  ];
  return names.map((name) => squeezed(name || "")).find(Boolean) ?? "";
}

/** `Order no.` as `order_no`. @param {string} label */
function columnName(label) {
  const words = label.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu);
  return words?.join("_") ?? (label.includes("#") ? "number" : "");
}
