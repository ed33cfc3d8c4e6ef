//! What a page is loading and what went wrong, from Chromium's events.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use url::Url;

use super::Site;
use super::tab::Role;

/// A requested navigation may never start, and a response that no script reads never finishes.
const ABANDON_AFTER: Duration = Duration::from_secs(3);

pub(super) struct Traffic {
    site: Arc<Site>,
    role: Role,
    frame: String,
    /// Whether the judge may submit a form, as some pagers do.
    pub may_post: bool,
    is_loading: bool,
    asked_to_navigate: Option<Instant>,
    under_way: HashMap<String, Request>,
    /// Of the current document.
    pub status: u64,
    pub seen: ActionTraffic,
}

/// Since the last action.
#[derive(Clone, Default)]
pub(super) struct ActionTraffic {
    /// Why the navigation was stopped.
    pub stopped: Option<String>,
    /// Why some of the application's scripts or data did not arrive.
    pub failed: Option<String>,
    /// The path of a data request that answered 404, which many pages tolerate.
    pub not_found: Option<String>,
    /// The other origins from which scripts or data were refused.
    pub refused: BTreeSet<String>,
    pub refused_a_write: bool,
    pub dialogs: Vec<String>,
    pub wanted_to_download: bool,
}

impl ActionTraffic {
    /// The blocked origins, and how to allow them.
    pub fn refusal(&self) -> Option<String> {
        let origins = Vec::from_iter(self.refused.iter().cloned()).join(", ");
        (!origins.is_empty()).then(|| {
            format!(
                "the page was refused {origins}; list what it needs in the connection's \
                 `loadsFrom`, and the rest in `doesWithout`"
            )
        })
    }
}

struct Request {
    url: Url,
    loader: Value,
    is_the_page: bool,
    last_activity: Option<Instant>,
}

impl Traffic {
    pub fn new(site: Arc<Site>, role: Role, frame: String) -> Self {
        Self {
            site,
            role,
            frame,
            may_post: role != Role::Judge,
            is_loading: false,
            asked_to_navigate: None,
            under_way: HashMap::new(),
            status: 0,
            seen: ActionTraffic::default(),
        }
    }

    /// What is still being waited for.
    pub fn awaited(&self) -> Option<String> {
        let is_recent = |since: Instant| since.elapsed() < ABANDON_AFTER;
        let mut requests = self.under_way.values();
        let request = requests.find(|it| it.last_activity.is_none_or(is_recent));
        let is_leaving = self.is_loading || self.asked_to_navigate.is_some_and(is_recent);
        (request.map(|it| self.site.shown(&it.url))).or(is_leaving.then(|| "the page".into()))
    }

    pub fn on_event(&mut self, event: &str, params: &Value) -> Option<(&'static str, Value)> {
        let is_main = params["frameId"] == self.frame;
        match event {
            "Fetch.requestPaused" => return Some(self.admit(params, is_main)),
            "Page.javascriptDialogOpening" if !self.role.has_window() => {
                let message = params["message"].as_str().filter(|it| !it.is_empty());
                self.seen.dialogs.extend(message.map(String::from));
                let accept = self.role == Role::Agent || params["type"] == "beforeunload";
                return Some(("Page.handleJavaScriptDialog", json!({ "accept": accept })));
            }
            "Page.downloadWillBegin" => self.seen.wanted_to_download = true,
            "Page.frameRequestedNavigation" if is_main => {
                self.asked_to_navigate = Some(Instant::now());
            }
            "Page.frameStartedLoading" if is_main => {
                (self.is_loading, self.asked_to_navigate) = (true, None);
            }
            "Page.frameStoppedLoading" if is_main => self.is_loading = false,
            "Page.frameNavigated" if params["frame"]["id"] == self.frame => {
                let loader = &params["frame"]["loaderId"];
                self.under_way.retain(|_, it| it.loader == *loader);
            }
            _ => drop(self.follow_request(event, params, is_main)),
        }
        None
    }

    /// Decides whether a document request may proceed. Called again after each redirect.
    fn admit(&mut self, params: &Value, is_main: bool) -> (&'static str, Value) {
        let (request, id) = (&params["request"], &params["requestId"]);
        let why = match url_of(request) {
            Some(url) if !self.site.holds(&url) && (is_main || !self.site.may_load(&url)) => {
                format!("it leads to {}, off the application", self.site.shown(&url))
            }
            Some(_) if self.may_post || request["method"] == "GET" => {
                return ("Fetch.continueRequest", json!({ "requestId": id }));
            }
            _ => "it submits a form; if that only turns the page, name it with `next:`".into(),
        };
        if is_main {
            self.seen.stopped = Some(why);
        }
        let params = json!({ "requestId": id, "errorReason": "Aborted" });
        ("Fetch.failRequest", params)
    }

    fn follow_request(&mut self, event: &str, params: &Value, is_main: bool) -> Option<()> {
        let id = params["requestId"].as_str()?;
        if event == "Network.requestWillBeSent" {
            let is_the_page = is_main && params["type"] == "Document";
            let is_content = matches!(params["type"].as_str()?, "XHR" | "Fetch" | "Script");
            let url = url_of(&params["request"]).filter(|url| url.has_host())?;
            self.under_way.remove(id);
            // A worker's script has no loader, and only the worker is told when it finishes.
            if is_the_page || (is_content && self.site.may_load(&url) && params["loaderId"] != "") {
                let request = Request {
                    url,
                    loader: params["loaderId"].clone(),
                    is_the_page,
                    last_activity: None,
                };
                self.under_way.insert(id.into(), request);
            } else if is_content && self.site.blocks_needed(&url) {
                self.seen.refused_a_write |= params["request"]["method"] != "GET";
                self.seen.refused.insert(self.site.shown(&url));
            }
            return None;
        }
        let request = self.under_way.get_mut(id)?;
        let place = self.site.shown(&request.url);
        match event {
            "Network.responseReceived" => {
                request.last_activity = Some(Instant::now());
                match params["response"]["status"].as_u64()? {
                    status if request.is_the_page => self.status = status,
                    404 => self.seen.not_found = Some(place),
                    status @ 400.. => self.seen.failed = Some(format!("{place} answered {status}")),
                    _ => {}
                }
                if params["response"]["mimeType"] == "text/event-stream" {
                    self.under_way.remove(id);
                }
            }
            "Network.dataReceived" => request.last_activity = Some(Instant::now()),
            "Network.loadingFailed" if params["canceled"] != true => {
                let why = format!("{place} did not load ({})", params["errorText"].as_str()?);
                match self.under_way.remove(id)?.is_the_page {
                    true => self.seen.stopped = Some(why),
                    false => self.seen.failed = Some(why),
                }
            }
            "Network.loadingFinished" | "Network.loadingFailed" => drop(self.under_way.remove(id)),
            _ => {}
        }
        None
    }
}

fn url_of(request: &Value) -> Option<Url> {
    Url::parse(request["url"].as_str()?).ok()
}
