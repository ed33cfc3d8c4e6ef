// Sends forms, and keeps waiting pages fresh. All markup comes from the server, escaped there.

const KEY = "rigorrun-key";
const GONE = "rigorrun does not answer. Start it again in your terminal, and open the address that it prints.";

if (location.hash.startsWith("#key=")) {
  localStorage.setItem(KEY, location.hash.slice("#key=".length));
  history.replaceState(null, "", location.pathname);
}

/** @param {string} text */
function problem(text) {
  const notice = document.createElement("p");
  Object.assign(notice, { className: "notice fail problem", role: "alert", textContent: text });
  return notice;
}

/**
 * Where a form's answer goes: the `.answer` in it, made on first need.
 * @param {HTMLFormElement} form
 */
function answerOf(form) {
  const made = Object.assign(document.createElement("div"), { className: "answer" });
  return form.querySelector(".answer") ?? form.appendChild(made);
}

/** @param {string} place */
function go(place) {
  const next = new URL(place, location.href);
  const isHere = next.pathname === location.pathname && next.search === location.search;
  if (!isHere) return location.assign(next);
  history.replaceState(null, "", next);
  location.reload();
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const body = new URLSearchParams();
  new FormData(form, button).forEach((value, name) => body.append(name, String(value)));
  const answer = answerOf(form);
  answer.replaceChildren();
  form.ariaBusy = "true";
  button?.classList.add("busy");
  try {
    const action = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
    const headers = { [KEY]: localStorage.getItem(KEY) ?? "" };
    const response = await fetch(action, { method: "POST", headers, body });
    const next = response.headers.get("rigorrun-next");
    if (next) return go(next);
    if (response.ok) answer.innerHTML = await response.text();
    else if ([401, 403].includes(response.status)) answer.append(problem("Open the address that rigorrun printed in your terminal, then try again."));
    else answer.append(problem(await response.text()));
  } catch {
    answer.append(problem(GONE));
  }
  form.ariaBusy = null;
  button?.classList.remove("busy");
  answer.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (!form.ariaBusy) void send(form, event.submitter);
});

// A page that comes back from the browser's memory may show files as they no longer are.
addEventListener("pageshow", (event) => event.persisted && location.reload());
