// Whether a page has finished drawing itself.

/** A longer timer is assumed to be housekeeping, such as a session timeout. */
const MAX_TIMER_MS = 5000;
const SPINNERS =
  "[aria-busy=true], [role=progressbar]:not([aria-valuenow]), progress:indeterminate, .spinner, .skeleton";
const WAITING = /^(loading|fetching|please wait)\b[\p{L} ]{0,24}(…|\.\.\.)?$/iu;

const realSetTimeout = window.setTimeout.bind(window);
/** @type {Set<number | undefined>} */
const timers = new Set();
let lastChange = performance.now();

function watch() {
  const changes = { childList: true, characterData: true, subtree: true };
  new MutationObserver(() => (lastChange = performance.now())).observe(document, changes);

  // A callback that has run before is polling, and would never end.
  const ran = new Set();
  const realClearTimeout = window.clearTimeout.bind(window);
  /** @param {TimerHandler} callback @param {number} delay @param {unknown[]} rest */
  const setTimeout = (callback, delay = 0, ...rest) => {
    const id = realSetTimeout(callback, delay, ...rest);
    const kind = `${delay} ${callback}`;
    if (delay <= MAX_TIMER_MS && !ran.has(kind)) {
      timers.add(id);
      realSetTimeout(() => timers.delete(id) && ran.add(kind), delay);
    }
    return id;
  };
  /** @param {number | undefined} id */
  const clearTimeout = (id) => {
    timers.delete(id);
    realClearTimeout(id);
  };
  Object.assign(window, { setTimeout, clearTimeout });
}

function hasScripts() {
  return !!document.querySelector("script:not([type*=json]), body[onload]");
}

/** A cell beside others that says "Loading" is a row's status. */
function saysItIsLoading() {
  const texts = document.createTreeWalker(document.body ?? document, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const { parentElement: parent, nodeValue } = texts.currentNode;
    if (!parent || !WAITING.test(squeezed(nodeValue)) || !isShown(parent)) continue;
    if (!parent.closest("dd, a") && (parent.closest("tr")?.cells.length ?? 1) === 1) return true;
  }
  return false;
}

function progress() {
  return {
    isLoaded: document.readyState === "complete",
    quietMs: hasScripts() ? performance.now() - lastChange : null,
    hasTimers: timers.size > 0,
    isBusy: shown(SPINNERS).length > 0 || saysItIsLoading(),
  };
}

/** Lets what an action has queued, such as a form's submission, begin. */
function tick() {
  lastChange = performance.now();
  return new Promise((resolve) => realSetTimeout(resolve, 20));
}
