// What rigorrun calls.

/** Half of a surrogate pair is not JSON to every parser. @param {unknown} answer */
async function json(answer) {
  const whole = (/** @type {string} */ _, /** @type {unknown} */ value) =>
    typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\uFFFD") : value;
  return JSON.stringify((await answer) ?? null, whole);
}

watch();
Object.defineProperty(window, "__rigorrun", {
  value: {
    json, stayInOneWindow, progress, tick, readPage, turn, survey, view, click, fill,
    place, isSignIn, asksForPassword, signIn, stored, restore,
  },
});
