//! Recognises the names of fields, tables and calls that indicate a secret.

use std::cell::RefCell;
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sensitivity {
    /// A password, or its hash.
    Password,
    /// Grants access to an API or a session: `api_token`, `key_hash`, `jwt`.
    AccessToken,
    /// Any other credential, which may give access only to its own row: `secret`, `pin`.
    Secret,
    /// Not a credential, but just as private: `ssn`, `card_number`.
    Identity,
}

// Each list is of lower-case words, or of phrases whose words are joined by `_`.
const PASSWORDS: &str = "password passwd pwd pw passphrase passcode pass_phrase pass_code pass_hash \
    user_pass db_pass smtp_pass admin_pass hashed_pass encrypted_pass";
const ACCESS_TOKENS: &str = "jwt key_hash hashed_key key_digest token_hash hashed_token \
    token_digest client_secret session_data";
/// Before `key` or `token`.
const ACCESS_KINDS: &str = "api access auth authentication bearer refresh session private";
const SECRETS: &str = "secret token credential otp totp hotp mnemonic security_answer seed_phrase \
    connection_string mfa_seed 2fa_seed";
/// Before `key`.
const KEY_KINDS: &str = "signing encryption encrypted license licence master stream activation \
    reset recovery deploy ssh webhook hmac app client consumer shared account service";
/// Before `code`.
const CODE_KINDS: &str = "recovery backup verification reset auth access security mfa 2fa login \
    activation";
/// These are secrets only where they end a name: `hashed_pin` is one, and `pin_order` is not.
const SECRET_ENDINGS: &str = "pin salt cookie cookies authorization bearer cvv cvc cvv2";
const IDENTITIES: &str = "ssn social_security national_id national_insurance tax_id passport iban \
    card_number cc_number bank_account_number";
/// How a value is stored, which does not change what it is.
const ENCODINGS: &str = "hash hashed digest encrypted enc ciphertext code number value header";
/// A name that ends in one of these holds a fact about a secret, and not the secret.
const FACT_SUFFIXES: &str = "count at on date time timestamp unix type kind id uuid name length limit used \
    usage expires expiry expiration expired in ttl lifetime enabled required verified status state \
    policy version algo algorithm method attempt scope by cost price balance budget total amount \
    symbol country";
/// The same holds for a name that starts with one of these.
const FACT_PREFIXES: &str = "is has must require requires num max min total";
/// Before `token`: a position in a list, or a model's unit of text.
const PLAIN_TOKENS: &str = "page next continuation pagination sync prompt completion input output \
    cached reasoning";

const RIGHTS: &str = "admin administrator superuser staff role permission privilege grant scope";

/// Endings of words that are written without a break, as in Django's `teamapitoken`.
const JOINED: [&str; 10] = [
    "password",
    "passwd",
    "secret",
    "token",
    "credential",
    "session",
    "key",
    "hash",
    "code",
    "api",
];

const MAX_CACHED: usize = 4096;

struct Words(Vec<String>);

impl Words {
    /// Splits at punctuation and at changes of case.
    fn written(name: &str) -> Self {
        Self(crate::words::split(name))
    }

    /// Also splits joined words, and drops the number of `password2`.
    fn of(name: &str) -> Self {
        let mut words = Vec::new();
        for word in Self::written(name).0 {
            let mut rest = word.trim_end_matches(|c: char| c.is_ascii_digit());
            let place = words.len();
            while let Some(at) = JOINED.iter().find_map(|ending| {
                let singular = rest.strip_suffix('s').unwrap_or(rest);
                Some(singular.strip_suffix(ending)?.len()).filter(|&at| at > 0)
            }) {
                words.insert(place, rest[at..].to_owned());
                rest = &rest[..at];
            }
            if !rest.is_empty() {
                words.insert(place, rest.to_owned());
            }
        }
        Self(words)
    }

    fn has(&self, list: &str) -> bool {
        let whole = format!("_{}_", self.0.join("_"));
        list.split(' ').any(|phrase| {
            whole.contains(&format!("_{phrase}_")) || whole.contains(&format!("_{phrase}s_"))
        })
    }

    fn has_pair(&self, firsts: &str, seconds: &str) -> bool {
        (self.0.windows(2)).any(|pair| is_in(firsts, &pair[0]) && is_in(seconds, &pair[1]))
    }

    fn ends_in(&self, list: &str) -> bool {
        self.0.last().is_some_and(|last| is_in(list, last))
    }

    fn is_about_a_secret(&self) -> bool {
        let has_fact_prefix = self.0.first().is_some_and(|it| is_in(FACT_PREFIXES, it));
        let is_identity = self.0.len() > 1 && self.has("national_id tax_id") && self.ends_in("id");
        let is_plain = self.has_pair(PLAIN_TOKENS, "token");
        has_fact_prefix || is_plain || (self.ends_in(FACT_SUFFIXES) && !is_identity)
    }

    fn sensitivity(&self) -> Option<Sensitivity> {
        let head = self.0.iter().rfind(|word| !is_in(ENCODINGS, word));
        let ends_in_a_secret =
            head.is_some_and(|head| SECRET_ENDINGS.split(' ').any(|it| it == head));
        match () {
            () if self.is_about_a_secret() => None,
            () if self.has(ACCESS_TOKENS) || self.has_pair(ACCESS_KINDS, "key token") => {
                Some(Sensitivity::AccessToken)
            }
            () if self.has(PASSWORDS) && !self.has(SECRETS) => Some(Sensitivity::Password),
            () if self.has(SECRETS)
                || ends_in_a_secret
                || self.has_pair(KEY_KINDS, "key")
                || self.has_pair(CODE_KINDS, "code") =>
            {
                Some(Sensitivity::Secret)
            }
            () => self.has(IDENTITIES).then_some(Sensitivity::Identity),
        }
    }
}

/// In the singular or the plural.
fn is_in(list: &str, word: &str) -> bool {
    (list.split(' ')).any(|known| known == word || word.strip_suffix('s') == Some(known))
}

/// What a column, a JSON member or an argument of this name holds, if that is sensitive.
pub fn of_name(name: &str) -> Option<Sensitivity> {
    thread_local!(static KNOWN: Cache<Option<Sensitivity>> = Cache::default());
    KNOWN.with(|known| cached(known, name, || Words::of(name).sensitivity()))
}

/// Results are cached, since the same few names recur in every row.
type Cache<T> = RefCell<HashMap<String, T>>;

fn cached<T: Copy>(cache: &Cache<T>, name: &str, compute: impl FnOnce() -> T) -> T {
    let mut cache = cache.borrow_mut();
    cache.get(name).copied().unwrap_or_else(|| {
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        *cache.entry(name.into()).or_insert(compute())
    })
}

pub fn is_credential(name: &str) -> bool {
    of_name(name).is_some_and(|it| it != Sensitivity::Identity)
}

/// `tokens: 1500` is a count, where `tokens: ["…"]` is a list of secrets.
pub(super) fn may_be_a_count(name: &str) -> bool {
    name.to_ascii_lowercase().contains("tokens")
}

/// In a URL, a header or a browser's storage, a bare `key` or `sig` is a credential too.
pub fn is_secret_parameter(name: &str) -> bool {
    is_credential(name) || Words::written(name).has("key auth authorization signature sig")
}

/// Whether each row of a table is a credential: a token, a key, or a signed-in session.
pub fn holds_credentials<'a>(table: &str, columns: impl IntoIterator<Item = &'a String>) -> bool {
    const ENDINGS: &str = "token secret credential password otp totp";
    const PHRASES: &str = "oauth two_factor webauthn passkey password_reset magic_link public_key \
        gpg_key otp totp";
    const SIGNED_IN: &str = "user auth login django web http admin account customer browser device";
    const SESSION_DATA: &str = "user_agent ip payload sess sid expire expires expiry";
    const EVENT_DATA: &str = "title topic subject speaker room price summary duration starts start";

    thread_local!(static KNOWN: Cache<Option<bool>> = Cache::default());
    let words = || Words::of(table.rsplit('.').next().unwrap_or(table));
    let by_name = || {
        let words = words();
        let is_secret = words.ends_in(ENDINGS) || words.ends_in("key code");
        (!words.ends_in("session"))
            .then(|| words.has(PHRASES) || (is_secret && words.sensitivity().is_some()))
    };
    if let Some(holds) = KNOWN.with(|known| cached(known, table, by_name)) {
        return holds;
    }
    // A session may also be a talk, a chat or a checkout.
    let words = words();
    let columns: Vec<_> = columns.into_iter().map(|it| Words::of(it)).collect();
    let any = |list| columns.iter().any(|it| it.has(list));
    let is_bare = words.0.len() == 1;
    words.has_pair(SIGNED_IN, "session")
        || columns
            .iter()
            .any(|it| it.sensitivity() == Some(Sensitivity::AccessToken))
        || (!any(EVENT_DATA) && (is_bare || (any(SESSION_DATA) && !words.has("checkout chat"))))
}

/// Whether a row of this table may give someone a right: a role, a permission or a membership.
pub(crate) fn grants_access(table: &str) -> bool {
    const HOLDERS: &str = "membership member collaborator collaboration invitation invite acl access \
        entitlement user_group group_user team_user";
    let words = Words::of(table.rsplit('.').next().unwrap_or(table));
    (words.has(RIGHTS) || words.has(HOLDERS)) && !words.ends_in("log event history entry audit")
}

/// Whether this column of a user or a tenant may say how it signs in, or what it may do.
pub(crate) fn column_grants_access(column: &str) -> bool {
    is_credential(column) || Words::of(column).has(RIGHTS)
}

/// Whether a call or a page with this name or path may hand out or create a credential.
pub fn may_give_credential(name: &str) -> bool {
    const SIGN_IN: &str = "keys auth sso saml oidc 2fa mfa csrf xsrf nonce captcha impersonate \
        impersonation kubeconfig presign presigned signed_url quick_connect";
    const VERBS: &str = "get list fetch read show find search retrieve my current new all api v";
    const LINKS: &str = "by for of from with";

    let is_credential = |part: &str| {
        // In `getTokenByName`, the words before `by` say what is returned.
        let mut words = Words::of(part);
        let end = words.0.iter().position(|it| is_in(LINKS, it));
        words.0.truncate(end.unwrap_or(usize::MAX));
        words.0.pop_if(|last| is_in(VERBS, last));
        let subject: Vec<&str> = (words.0.iter().map(String::as_str))
            .skip_while(|it| is_in(VERBS, it))
            .collect();
        let written = Words::written(part);
        words
            .sensitivity()
            .is_some_and(|it| it != Sensitivity::Identity)
            || written.has(SIGN_IN)
            || written.ends_in("key")
            || holds_credentials(&subject.join("_"), [])
    };
    // `/checkout/sessions` is one name, and so is `/api/key`.
    let parts: Vec<&str> = name.split('/').filter(|it| !it.is_empty()).collect();
    (0..parts.len()).any(|at| match parts[at].to_ascii_lowercase().as_str() {
        "sessions" | "session" if at > 0 => is_credential(&parts[at - 1..=at].join("_")),
        _ => is_credential(parts[at]),
    })
}
