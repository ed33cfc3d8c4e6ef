// Sends forms, and keeps parts of a page fresh. All markup comes from the server, escaped there.
//
//   data-source      is filled from that address; with data-follow, again after that many ms,
//                    until it holds a data-done
//   data-region      is read again after a form or button with data-refresh has succeeded
//   data-when        is shown while the field of that name has one of the values in data-is
//   data-preview     a form whose every edit is sent there, and shown in #preview
//   data-forget      a form whose answer goes when it is edited
//   data-into        a button whose answer goes in the element with that id
//   data-looks       a button that saves nothing, so what was typed is still a draft
//   data-insert      a button that types this into the field whose id is its data-target
//   data-busy        a button's words while it waits
//   data-confirm     a button that asks this first
//   data-copy        a button that copies the text before it
//   data-field       in an error, names a field to mark
//   data-focus       takes the focus when it arrives

const KEY = "rigorrun-key";
/** The hidden fields that say what the page showed. A draft keeps them, so that it replaces nothing newer. */
const VERSIONS = ["version", "base"];
const GONE = "rigorrun does not answer. Start it again in your terminal, and open the address that it prints.";
const LOCKED_OUT = "Open the address that rigorrun printed in your terminal, then try again.";

if (location.hash.startsWith("#key=")) {
  localStorage.setItem(KEY, location.hash.slice("#key=".length));
  history.replaceState(null, "", location.pathname);
}

/** @typedef {{ markup: string, isProblem: boolean, next?: string | null }} Answer */

/**
 * @param {ParentNode} root
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function all(root, selector) {
  return [...root.querySelectorAll(selector)].filter((it) => it instanceof HTMLElement);
}

/** @param {number} ms */
const pause = (ms) => new Promise((done) => setTimeout(done, ms));

/**
 * @param {string} text
 * @returns {Answer}
 */
function problem(text) {
  const notice = document.createElement("p");
  Object.assign(notice, { className: "notice fail problem", role: "alert", textContent: text });
  return { markup: notice.outerHTML, isProblem: true };
}

/**
 * @param {string} address
 * @param {URLSearchParams} [body]
 * @returns {Promise<Answer>}
 */
async function ask(address, body) {
  try {
    const headers = { [KEY]: localStorage.getItem(KEY) ?? "" };
    const response = await fetch(address, { method: body ? "POST" : "GET", headers, body });
    const markup = await response.text();
    if (!response.ok) return problem([401, 403].includes(response.status) ? LOCKED_OUT : markup);
    return { markup, isProblem: response.headers.has("rigorrun-problem"), next: response.headers.get("rigorrun-next") };
  } catch {
    // Leaving a page ends its requests too, and that needs no notice.
    await pause(1000);
    return problem(GONE);
  }
}

/** @param {string} place */
function go(place) {
  const next = new URL(place, location.href);
  if (next.pathname !== location.pathname || next.search !== location.search) return location.assign(next);
  history.replaceState(null, "", next);
  location.reload();
}

/**
 * Whoever uses the keyboard stays where they were.
 * @param {() => void} change
 */
function keepingFocus(change) {
  const id = document.activeElement?.id;
  change();
  if (id && document.activeElement === document.body) document.getElementById(id)?.focus({ preventScroll: true });
}

/** @param {HTMLElement} part */
async function fill(part) {
  for (let shown; part.isConnected; ) {
    const started = performance.now();
    const { markup, next } = await ask(part.dataset.source ?? "");
    if (next) return location.replace(next);
    if (markup !== shown) keepingFocus(() => (part.innerHTML = markup));
    shown = markup;
    if (!part.dataset.follow) return restoreWithin(part);
    if (part.querySelector("[data-done]")) return part.scrollIntoView({ block: "nearest" });
    // A system that is slow to read is read less often, and not at all from a hidden page.
    await pause(Math.max(Number(part.dataset.follow), performance.now() - started));
    while (document.hidden) await pause(200);
  }
}

/** @param {HTMLFormElement} form */
function showChosenFields(form) {
  // In the order of the page, so that a part inside a hidden one is hidden too.
  for (const part of all(form, "[data-when]")) {
    const chosen = new FormData(form).get(part.dataset.when ?? "");
    part.hidden = !part.dataset.is?.split(" ").includes(String(chosen));
    for (const control of all(part, "input, select, textarea")) control.toggleAttribute("disabled", part.hidden);
  }
}

/** @param {HTMLFormElement} form */
function controlsOf(form) {
  return [...form.elements].filter((it) => it instanceof HTMLInputElement || it instanceof HTMLSelectElement || it instanceof HTMLTextAreaElement);
}

/** @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} control */
const nameInDraft = (control) => (control.type === "checkbox" ? `${control.name}=${control.value}` : control.name);

/**
 * What was typed and not saved lasts as long as the tab, through reloads and visits to other pages.
 * @param {HTMLFormElement} form
 * @returns {{ key: string, values: Record<string, string> }}
 */
function draftOf(form) {
  const identity = controlsOf(form).filter((it) => it.type === "hidden" && ![...VERSIONS, "seen"].includes(it.name));
  const key = (form.dataset.draft ??= JSON.stringify([form.getAttribute("action"), ...identity.map((it) => it.value)]));
  return { key, values: JSON.parse(sessionStorage.getItem(key) ?? "{}") };
}

/**
 * @param {HTMLFormElement} form
 * @param {Element} edited
 */
function keepDraft(form, edited) {
  const { key, values } = draftOf(form);
  for (const control of controlsOf(form)) {
    if (control.type === "password" || (control !== edited && !VERSIONS.includes(control.name))) continue;
    values[nameInDraft(control)] = control.matches("[type=checkbox]:not(:checked)") ? "" : control.value;
  }
  sessionStorage.setItem(key, JSON.stringify(values));
}

/** @param {HTMLFormElement} form */
function dropDraft(form) {
  sessionStorage.removeItem(draftOf(form).key);
  delete form.dataset.edited;
  form.querySelector(".draft")?.remove();
}

/**
 * @param {HTMLFormElement} form
 * @param {Node} root Only the fields in this are filled.
 */
function restoreDraft(form, root) {
  const { values } = draftOf(form);
  const kept = controlsOf(form).filter((it) => root.contains(it) && Object.hasOwn(values, nameInDraft(it)));
  for (const control of kept) {
    const value = values[nameInDraft(control)] ?? "";
    if (control instanceof HTMLInputElement && ["checkbox", "radio"].includes(control.type)) control.checked = control.value === value;
    else control.value = value;
    control.closest("details")?.setAttribute("open", "");
  }
  if (!kept.length || "edited" in form.dataset) return;
  form.dataset.edited = "";
  const discard = Object.assign(document.createElement("button"), { type: "button", className: "small", textContent: "Discard it" });
  discard.addEventListener("click", () => (dropDraft(form), location.reload()));
  const note = Object.assign(document.createElement("p"), { className: "draft notice info small" });
  note.append("This holds what you typed and did not save. ", discard);
  form.prepend(note);
}

/** @param {Element} root */
function restoreWithin(root) {
  const around = root.closest("form");
  for (const form of around ? [around] : root.querySelectorAll("form")) {
    if (form.getAttribute("method") === "post") restoreDraft(form, root);
    showChosenFields(form);
  }
}

/** @param {Element} root */
function activate(root) {
  all(root, "[data-source]").forEach(fill);
  restoreWithin(root);
  root.querySelectorAll("form").forEach(preview);
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} [button]
 */
function fieldsOf(form, button) {
  return new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
}

let previews = 0;

/** @param {HTMLFormElement} form */
async function preview(form) {
  const [address, place] = [form.dataset.preview, document.getElementById("preview")];
  if (!address || !place) return;
  const number = ++previews;
  await pause(150);
  if (number !== previews) return;
  const fields = fieldsOf(form);
  for (const { type, name, value } of form.querySelectorAll("input")) {
    if (type === "password" && value) fields.set(name, "given");
  }
  const { markup } = await ask(address, fields);
  if (number !== previews) return;
  place.innerHTML = markup;
  // Half-typed settings are no cause for alarm.
  place.querySelector(".problem")?.setAttribute("role", "note");
}

/** Reads the regions again, but for one in which something was typed and not yet sent. */
async function refresh() {
  const { markup } = await ask(location.href);
  const fresh = new DOMParser().parseFromString(markup, "text/html");
  for (const region of all(document, "[data-region]")) {
    const replacement = fresh.getElementById(region.id);
    if (!replacement || region.querySelector("form[data-edited]")) continue;
    keepingFocus(() => region.replaceWith(replacement));
    activate(replacement);
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
function placeOfAnswer(form, button) {
  // A form in a region that was read again has a successor there.
  const successor = all(document, "form").find((it) => it instanceof HTMLFormElement && draftOf(it).key === draftOf(form).key);
  const current = form.isConnected ? form : (document.getElementById(button?.id ?? "")?.closest("form") ?? successor ?? form);
  const made = Object.assign(document.createElement("div"), { className: "answer" });
  return document.getElementById(button?.dataset.into ?? "") ?? current.querySelector(".answer") ?? current.appendChild(made);
}

/**
 * Marks the fields that an error names, unfolds them, and focuses the first.
 * @param {HTMLFormElement} form
 * @param {HTMLElement} answer
 */
function markFields(form, answer) {
  for (const control of all(form, "[aria-invalid]")) control.ariaInvalid = null;
  const named = all(answer, ".problem [data-field]").flatMap((it) => all(form, `[name="${it.dataset.field}"]:enabled`));
  for (const control of named) {
    control.ariaInvalid = "true";
    control.closest("details")?.setAttribute("open", "");
  }
  named[0]?.focus({ preventScroll: true });
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const [fields, words] = [fieldsOf(form, button), [...(button?.childNodes ?? [])]];
  // What is typed while the form is on its way would be lost with it.
  const setBusy = (/** @type {boolean} */ isBusy) => {
    form.ariaBusy = isBusy ? "true" : null;
    for (const control of all(form, "input, textarea")) control.toggleAttribute("readonly", isBusy);
  };
  setBusy(true);
  button?.classList.add("busy");
  if (button?.dataset.busy) button.textContent = button.dataset.busy;
  const { markup, isProblem, next } = await ask(button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", fields);
  if (!isProblem && !button?.hasAttribute("data-looks")) dropDraft(form);
  if (next) return go(next);
  if (!isProblem && [form, button].some((it) => it?.hasAttribute("data-refresh"))) await refresh();
  setBusy(false);
  button?.classList.remove("busy");
  button?.replaceChildren(...words);
  const place = placeOfAnswer(form, button);
  place.innerHTML = markup;
  all(place, "[data-source]").forEach(fill);
  all(place, "[data-focus]")[0]?.focus({ preventScroll: true });
  markFields(form, place);
  if (markup) place.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const question = button?.dataset.confirm;
  if (!form.ariaBusy && (!question || confirm(question))) void send(form, button);
});

document.addEventListener("input", ({ target }) => {
  const form = target instanceof Element && target.closest("form");
  if (!form || form.getAttribute("method") !== "post") return;
  form.dataset.edited = "";
  keepDraft(form, target);
  target.ariaInvalid = null;
  showChosenFields(form);
  void preview(form);
  if ("forget" in form.dataset) form.querySelector(".answer")?.replaceChildren();
});

// The browser's choice would be the form's first button, even a hidden one or one that does something else.
document.addEventListener("keydown", (event) => {
  const { target, key, repeat, isComposing } = event;
  if (key !== "Enter" || isComposing) return;
  if (repeat && target instanceof HTMLButtonElement) return event.preventDefault();
  if (!(target instanceof HTMLInputElement) || target.form?.getAttribute("method") !== "post") return;
  event.preventDefault();
  const main = all(target.form, "button:not([type=button], [formaction], [name])").find((it) => it.checkVisibility());
  if (main && !repeat) target.form.requestSubmit(main);
});

// An answer can come between the two halves of a double click.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("button")) event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("[data-insert]");
  const field = button && document.getElementById(button.getAttribute("data-target") ?? "");
  if (!button || !(field instanceof HTMLTextAreaElement)) return;
  field.setRangeText(button.getAttribute("data-insert") ?? "", field.selectionStart, field.selectionEnd, "end");
  field.focus();
  field.dispatchEvent(new Event("input", { bubbles: true }));
});

// The browser cannot point at a field that is folded away.
document.addEventListener("invalid", ({ target }) => target instanceof Element && target.closest("details")?.setAttribute("open", ""), true);

document.addEventListener("click", async ({ target }) => {
  const button = target instanceof Element && target.closest("[data-copy]");
  if (!button || !button.firstChild) return;
  await navigator.clipboard.writeText(button.previousElementSibling?.textContent ?? "");
  button.firstChild.textContent = "Copied";
  await pause(2000);
  button.firstChild.textContent = "Copy";
});

// A page that comes back from the browser's memory may show files as they no longer are.
addEventListener("pageshow", (event) => event.persisted && location.reload());

activate(document.body);
