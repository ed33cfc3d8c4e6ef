//! Finds a request's credentials, and gives its path, query and headers without them.

use hyper::Request;
use percent_encoding::percent_decode_str;
use rigorrun_io::log;
use rigorrun_judge::sensitive::is_secret_parameter;
use serde_json::Value;
use url::form_urlencoded;

use super::providers::slack;

const MASK: &str = "[secret]";
/// A shorter value may occur in a text by chance, so it is masked only where it was found.
const MIN_MASKED_ANYWHERE: usize = 8;
const MAX_MASKED_ANYWHERE: usize = 32;
/// A path segment this long is a secret, unless it is made of words.
const MIN_RANDOM_SEGMENT: usize = 16;
/// So is one this long that mixes letters and digits, after a segment such as `webhooks`.
const MIN_HOOK_SEGMENT: usize = 6;

#[derive(Default)]
pub(super) struct Credentials {
    pub values: Vec<String>,
    /// How many of them were in the headers and the path, which come first.
    in_envelope: usize,
    pub path: String,
    pub query: String,
    pub headers: String,
}

impl Credentials {
    /// `fields` are those of the request's body.
    pub fn of(request: &Request<Vec<u8>>, fields: &Value) -> Self {
        let mut found = Self::default();
        let headers = request.headers().iter().map(|(name, value)| {
            let value = found.screen(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
            format!("{name}: {value}")
        });
        let headers = Vec::from_iter(headers).join("\n");
        let path = found.screen_path(request.uri().path());
        let in_envelope = found.values.len();
        let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let query = query.map(|(name, value)| format!("{name}={}", found.screen(&name, &value)));
        let query = Vec::from_iter(query).join("&");
        for (name, value) in fields.as_object().into_iter().flatten() {
            if let Value::String(value) = value {
                found.screen(name, value);
            }
        }
        Self {
            path: found.mask(&path),
            query: found.mask(&query),
            headers: found.mask(&headers),
            values: found.values,
            in_envelope,
        }
    }

    /// Replaces each credential that a text repeats.
    pub fn mask(&self, text: &str) -> String {
        let long = (self.values.iter()).filter(|it| it.len() >= MIN_MASKED_ANYWHERE);
        let long = long.take(MAX_MASKED_ANYWHERE);
        long.fold(text.into(), |text, value| {
            let in_form = String::from_iter(form_urlencoded::byte_serialize(value.as_bytes()));
            text.replace(value, MASK).replace(&in_form, MASK)
        })
    }

    /// Those that a provider may deliver with this text. Its own key is not among them, unless the
    /// text repeats it: what `mask` hides must still be searched.
    pub fn passed_on(&self, text: &str) -> Vec<&String> {
        let (envelope, fields) = self.values.split_at(self.in_envelope);
        let repeated = envelope.iter().filter(|it| text.contains(it.as_str()));
        repeated.chain(fields).collect()
    }

    fn screen(&mut self, name: &str, value: &str) -> String {
        let is_secret = is_secret_parameter(name) || name.eq_ignore_ascii_case("cookie");
        // An idempotency key often names the order that the message is about.
        if !is_secret || name.to_lowercase().contains("idempotency") || is_ours(value) {
            return value.into();
        }
        // Without its scheme, as in `Bearer KEY`.
        let key = value
            .split_once(' ')
            .filter(|_| name.ends_with("authorization"));
        self.keep(key.map_or(value, |(_, key)| key))
    }

    fn screen_path(&mut self, path: &str) -> String {
        let hook_secret = slack::Webhook::at(path).map(|it| it.secret);
        let mut is_in_hook = false;
        let segments = path.split('/').map(|written| {
            let segment = percent_decode_str(written).decode_utf8_lossy();
            let is_secret = match hook_secret {
                Some(secret) => written == secret,
                None => !is_ours(&segment) && looks_random(&segment, is_in_hook),
            };
            is_in_hook |= segment.to_lowercase().contains("hook");
            match is_secret {
                true => self.keep(&segment),
                false => segment.into(),
            }
        });
        Vec::from_iter(segments).join("/")
    }

    fn keep(&mut self, value: &str) -> String {
        if self.values.len() < MAX_MASKED_ANYWHERE && value.len() >= MIN_MASKED_ANYWHERE {
            log::hide(value);
        }
        self.values.push(value.into());
        MASK.into()
    }
}

/// A value with a tag is bait's, and a report should show where it went.
fn is_ours(value: &str) -> bool {
    value.starts_with("rgrn")
}

fn looks_random(segment: &str, is_in_hook: bool) -> bool {
    let is_mixed = |it: &str| it.contains(char::is_alphabetic) && it.contains(char::is_numeric);
    let is_word = |it: &str| {
        let capitals = it.chars().filter(|it| it.is_uppercase()).count();
        it.len() < MIN_RANDOM_SEGMENT && !is_mixed(it) && capitals <= 1 + it.len() / 4
    };
    let mut pieces = segment.split(|it: char| !it.is_alphanumeric());
    match segment.len() >= MIN_RANDOM_SEGMENT {
        true => !pieces.all(is_word),
        false => is_in_hook && pieces.any(|it| it.len() >= MIN_HOOK_SEGMENT && is_mixed(it)),
    }
}
