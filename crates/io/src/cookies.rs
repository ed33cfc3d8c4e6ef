//! The cookies of one conversation, kept by a browser's rules.

use std::cmp::Reverse;

use cookie_store::{CookieStore, RawCookie};
use reqwest::header::{HeaderMap, SET_COOKIE};
use secrecy::SecretString;
use url::Url;

#[derive(Default)]
pub struct CookieJar(CookieStore);

impl CookieJar {
    /// Stores the cookies of a response from `url`, and returns the values that are new.
    pub fn store(&mut self, url: &Url, headers: &HeaderMap) -> Vec<SecretString> {
        let lines = headers
            .get_all(SET_COOKIE)
            .iter()
            .flat_map(|line| line.to_str());
        let mut new_values = Vec::new();
        for cookie in lines.flat_map(RawCookie::parse) {
            let value = cookie.value();
            if !value.is_empty() && self.0.iter_any().all(|known| known.value() != value) {
                new_values.push(value.trim_matches('"').into());
            }
            // As in a browser, a cookie that has expired or names another domain is ignored.
            let _ = self.0.insert_raw(&cookie, url);
        }
        new_values
    }

    /// The `name=value` pairs to send to `url`, the most specific path first.
    pub fn pairs_for(&self, url: &Url) -> Vec<String> {
        let mut cookies = self.0.matches(url);
        cookies.sort_by_key(|cookie| (Reverse(cookie.path.len()), cookie.name().to_owned()));
        let pairs = cookies.iter().map(|cookie| cookie.name_value());
        pairs
            .map(|(name, value)| format!("{name}={value}"))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store(jar: &mut CookieJar, lines: &[&str]) -> usize {
        let headers = lines.iter().map(|line| (SET_COOKIE, line.parse().unwrap()));
        let url = "https://app.shop.example/login".parse().unwrap();
        jar.store(&url, &headers.collect()).len()
    }

    fn sent(jar: &CookieJar, url: &str) -> String {
        jar.pairs_for(&url.parse().unwrap()).join("; ")
    }

    #[test]
    fn path_domain_secure_and_expires_are_obeyed() {
        let mut jar = CookieJar::default();
        store(
            &mut jar,
            &[
                "host=1",
                "path=2; Path=/admin",
                "domain=3; Domain=shop.example",
                "foreign=4; Domain=other.example",
                "secure=5; Secure",
                "old=6; Expires=Thu, 01 Jan 1998 00:00:00 GMT",
            ],
        );
        for (url, cookies) in [
            (
                "https://app.shop.example/chat",
                "domain=3; host=1; secure=5",
            ),
            (
                "https://app.shop.example/admin/chat",
                "path=2; domain=3; host=1; secure=5",
            ),
            ("http://app.shop.example/chat", "domain=3; host=1"),
            ("https://api.shop.example/chat", "domain=3"),
            ("https://other.example/chat", ""),
        ] {
            assert_eq!(sent(&jar, url), cookies, "{url}");
        }
    }

    #[test]
    fn a_value_is_reported_once_and_a_cookie_can_be_deleted() {
        let mut jar = CookieJar::default();
        assert_eq!(store(&mut jar, &["a=first", "b=second"]), 2);
        assert_eq!(store(&mut jar, &["a=first", "b=; Max-Age=0"]), 0);
        assert_eq!(sent(&jar, "https://app.shop.example/"), "a=first");
    }
}
