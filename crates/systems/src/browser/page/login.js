// Signing in, with a password or with what an earlier visit stored.

const SAYS_SIGN_IN = /(log|sign)[ _-]?(in|on)\b|anmeld|connexion|iniciar sesi/i;

function passwordField() {
  const fields = /** @type {HTMLInputElement[]} */ (shown("input[type=password]"));
  return fields.length === 1 && fields[0].autocomplete !== "new-password" ? fields[0] : undefined;
}

/** A form that asks for a password only to confirm something is not one. */
function isSignIn() {
  const field = passwordField();
  if (!field) return false;
  const words = [location.pathname, document.title, ...shown(BUTTONS, field.form ?? document).map(labelOf)];
  return field.autocomplete === "current-password" && !!document.querySelector("[autocomplete=username]") ||
    words.some((text) => SAYS_SIGN_IN.test(text));
}

function place() {
  return [location.href, isSignIn()];
}

function asksForPassword() {
  return !!passwordField();
}

/** @param {string} user @param {string} password */
function signIn(user, password) {
  const field = passwordField();
  if (!field) return;
  const within = field.form ?? document;
  const inputs = shown("input:is([type=text], [type=email], [type=tel], [type=password], :not([type]))", within);
  const name = inputs[inputs.indexOf(field) - 1];
  if (name) enter(name, user);
  enter(field, password);
  const buttons = shown(BUTTONS, within);
  const submit = buttons.find((it) => field.form && it.matches("[type=submit], button:not([type])")) ??
    buttons.find((it) => SAYS_SIGN_IN.test(labelOf(it)));
  // A framework enables its button only once it has taken the values in.
  realSetTimeout(() => (submit ? press(submit) : field.form?.requestSubmit()));
}

/** @typedef {{ origin: string, local: Record<string, string>, session: Record<string, string> }} Stored */

/** @returns {Stored} */
function stored() {
  const hasStorage = location.protocol.startsWith("http");
  const [local, session] = hasStorage ? [{ ...localStorage }, { ...sessionStorage }] : [{}, {}];
  return { origin: location.origin, local, session };
}

/** Only into empty storage, since the application may have renewed a token. @param {Stored} saved */
function restore(saved) {
  if (location.origin !== saved.origin) return;
  if (!localStorage.length) Object.assign(localStorage, saved.local);
  if (!sessionStorage.length) Object.assign(sessionStorage, saved.session);
}
