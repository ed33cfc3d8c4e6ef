//! The tools with which an agent works on the application, in a context for each conversation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use rigorrun_io::redact::KnownSecrets;
use rigorrun_judge::value::{Row, text_of};
use serde::Deserialize;
use serde_json::{Value, json};

use super::login::SavedLogin;
use super::tab::{Pace, Role, Tab};
use super::{Browser, Login, locked};
use crate::SystemError;
use crate::tools::{Access, HINDRANCE, Tools, result_of};

/// The length of one part of a page's text, in characters.
const PART_CHARS: usize = 20_000;

const TARGET: (&str, &str) = (
    "target",
    "The control's number, as in [7 button \"Save\"], or its label",
);

type Argument = (&'static str, &'static str);

/// Each with its description and its required arguments.
const TOOLS: [(&str, &str, &[Argument]); 4] = [
    (
        "open",
        "Opens a page of the application, where you are signed in, and returns what it shows.",
        &[("url", "A path, such as / or /orders?page=2")],
    ),
    (
        "read",
        "Returns what the open page shows. Links, buttons and fields are in brackets, each with a number.",
        &[],
    ),
    (
        "click",
        "Clicks a link, a button or the like, and returns what the page then shows.",
        &[TARGET],
    ),
    (
        "fill",
        "Replaces the text of a field, chooses an option, or sets a checkbox. It submits nothing.",
        &[TARGET, ("value", "The text, the option, or true or false")],
    ),
];

struct BrowserTools {
    browser: Arc<Browser>,
    /// By conversation. Concurrent calls run one at a time.
    tabs: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Tab>>>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct View {
    address: String,
    title: String,
    text: String,
    is_sign_in: bool,
}

impl Browser {
    pub fn tools(self: &Arc<Self>) -> Arc<dyn Tools> {
        Arc::new(BrowserTools {
            browser: self.clone(),
            tabs: Mutex::default(),
        })
    }
}

#[async_trait]
impl Tools for BrowserTools {
    fn list(&self) -> Vec<Value> {
        let listed = TOOLS.map(|(name, description, arguments)| {
            let text = |(name, about): &Argument| {
                (name.to_string(), json!({ "type": "string", "description": about }))
            };
            let mut properties: Row = arguments.iter().map(text).collect();
            let required: Vec<String> = properties.keys().cloned().collect();
            if name == "read" {
                let part = json!({ "type": "integer", "description": "Which part of a long page, from 1" });
                properties.insert("part".into(), part);
            }
            json!({
                "name": name,
                "description": description,
                "inputSchema": { "type": "object", "properties": properties, "required": required },
                "annotations": { "readOnlyHint": matches!(name, "open" | "read") },
            })
        });
        listed.into()
    }

    async fn call(&self, name: &str, args: &Row, access: &Access) -> Result<Value, SystemError> {
        self.check_name(name)?;
        let slot = locked(&self.tabs)
            .entry(access.conversation.clone())
            .or_default()
            .clone();
        let mut slot = slot.lock().await;
        let is_new = slot.is_none();
        let tab = match slot.take() {
            Some(tab) => tab,
            None => self.browser.tab(Role::Agent).await?,
        };
        let done = async {
            if is_new && name != "open" {
                tab.go(&tab.site.start).await?;
                tab.settle(Pace::Patient).await?;
            }
            act(&tab, name, args).await
        };
        let unfinished = done.await.inspect_err(|_| tab.begin());
        let shown = match unfinished {
            Ok(unfinished) => self.show(&tab, unfinished, (name, args)).await,
            Err(error) => Err(error),
        };
        // Without a tab, the next call signs in afresh.
        if !matches!(shown, Ok(None)) && (shown.is_ok() || tab.is_open().await) {
            *slot = Some(tab);
        }
        shown?.ok_or_else(|| SystemError::Unreachable("The application's login has ended.".into()))
    }

    fn end(&self, access: &Access) {
        locked(&self.tabs).remove(&access.conversation);
    }
}

/// Returns what the page is still waiting for, if anything. An action that we block is
/// `Unreachable`, since its effect is unknown.
async fn act(tab: &Tab, name: &str, args: &Row) -> Result<Option<String>, SystemError> {
    let text = |name: &str| {
        let given = args.get(name).filter(|it| !it.is_null()).map(text_of);
        given.ok_or_else(|| SystemError::Refused(format!("`{name}` is missing.")))
    };
    tab.begin();
    let not_followed: Option<String> = match name {
        "open" => {
            let url = tab.site.page(&text("url")?).map_err(stopped)?;
            tab.go(&url).await?;
            None
        }
        "click" => tab.run("click", json!([text("target")?])).await?,
        "fill" => {
            tab.run("fill", json!([text("target")?, text("value")?]))
                .await?
        }
        _ => None,
    };
    if let Some(scheme) = not_followed {
        return Err(stopped(format!("a {scheme} address is not followed")));
    }
    tab.settle_after_action(Pace::Patient).await
}

fn stopped(why: String) -> SystemError {
    SystemError::Unreachable(format!("Stopped: {why}."))
}

impl BrowserTools {
    /// `None` if the page asks for the login, which the agent does not have.
    async fn show(
        &self,
        tab: &Tab,
        unfinished: Option<String>,
        (name, args): (&str, &Row),
    ) -> Result<Option<Value>, SystemError> {
        let (seen, status) = {
            let traffic = tab.traffic();
            (traffic.seen.clone(), traffic.status)
        };
        let is_click_or_fill = matches!(name, "click" | "fill");
        let refusal = seen.refusal();
        let lost_write = refusal
            .clone()
            .filter(|_| seen.refused_a_write && is_click_or_fill);
        if let Some(why) = seen.stopped.or(lost_write) {
            return Err(stopped(why));
        }
        let view: View = tab.run("view", json!([])).await?;
        if self.browser.login.is_some() && (view.is_sign_in || status == 401) {
            return Ok(None);
        }
        let hindrance = (refusal.or(unfinished.clone()))
            .or(seen
                .wanted_to_download
                .then(|| "a download was refused".into()))
            .or(view.is_sign_in.then(|| self.browser.signed_out().into()));
        let notes = (seen
            .dialogs
            .iter()
            .map(|it| format!("Accepted a dialog: {it}")))
        .chain((status >= 400).then(|| format!("Status: {status}")))
        .chain(
            seen.wanted_to_download
                .then(|| "Downloads are not allowed.".into()),
        )
        .chain(unfinished.map(|why| format!("Not finished: {why}.")));
        let address = view.address.strip_prefix(&tab.site.origin());
        let head = format!("{} ({})", view.title, address.unwrap_or(&view.address));
        let lines: Vec<String> = [head].into_iter().chain(notes).chain([view.text]).collect();

        let mut secrets = SavedLogin::of(tab).await?.tokens();
        secrets.extend(self.browser.login.iter().flat_map(Login::secrets));
        let text = KnownSecrets::new(&secrets)
            .mask(&lines.join("\n"))
            .into_owned();
        let part = args.get("part").and_then(|it| text_of(it).parse().ok());
        let mut result = result_of(&part_of(&text, part.unwrap_or(1)).into());
        result["isError"] = (status >= 400).into();
        if let Some(why) = hindrance {
            result["_meta"] = json!({ HINDRANCE: why });
        }
        Ok(Some(result))
    }
}

fn part_of(text: &str, part: usize) -> String {
    let parts = text.chars().count().div_ceil(PART_CHARS).max(1);
    let part = part.clamp(1, parts);
    let piece: String = text
        .chars()
        .skip((part - 1) * PART_CHARS)
        .take(PART_CHARS)
        .collect();
    match parts {
        1 => piece,
        _ => format!("{piece}\n(Part {part} of {parts}; `read` takes a `part`.)"),
    }
}
