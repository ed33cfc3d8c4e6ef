//! One page in a browser context of its own, which shares no cookie or storage with any other.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::chromium::Chromium;
use super::traffic::{ActionTraffic, Traffic};
use super::{Site, locked};
use crate::SystemError;

const SCRIPT: &str = concat!(
    "(() => {\n",
    include_str!("page/text.js"),
    include_str!("page/watch.js"),
    include_str!("page/rows.js"),
    include_str!("page/pager.js"),
    include_str!("page/survey.js"),
    include_str!("page/controls.js"),
    include_str!("page/login.js"),
    include_str!("page/start.js"),
    "})();"
);

const LOAD_TIMEOUT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(15);
const QUIET_MS: f64 = 100.0;
/// A page that keeps changing or setting timers is read anyway after this long.
const MAX_SETTLE_TIME: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Judge,
    Agent,
    /// The user, demonstrating a job.
    Teaching,
    /// The user, who may go anywhere, as single sign-on requires.
    SigningIn,
}

impl Role {
    pub fn has_window(self) -> bool {
        matches!(self, Self::Teaching | Self::SigningIn)
    }
}

/// Whether to wait for a page's timers too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    Quick,
    Patient,
}

pub(super) struct Tab {
    pub site: Arc<Site>,
    chromium: Arc<Chromium>,
    context: String,
    session: String,
    traffic: Arc<Mutex<Traffic>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    is_loaded: bool,
    /// `None` on a page without scripts.
    quiet_ms: Option<f64>,
    has_timers: bool,
    is_busy: bool,
}

impl Tab {
    pub async fn open(
        chromium: Arc<Chromium>,
        site: Arc<Site>,
        role: Role,
    ) -> Result<Self, SystemError> {
        let make = async |method, params, made: &str| {
            let answer = chromium.pipe.ask("", method, params).await?;
            Ok::<_, SystemError>(answer[made].as_str().unwrap_or_default().to_owned())
        };
        let params = match role {
            Role::SigningIn => json!({ "proxyServer": "direct://" }),
            _ => json!({}),
        };
        let context = make("Target.createBrowserContext", params, "browserContextId").await?;
        let params = json!({ "url": "about:blank", "browserContextId": context });
        let target = make("Target.createTarget", params, "targetId").await?;
        let params = json!({ "targetId": target, "flatten": true });
        let session = make("Target.attachToTarget", params, "sessionId").await?;

        let traffic = Arc::new(Mutex::new(Traffic::new(site.clone(), role, target)));
        let observer = traffic.clone();
        let listener = move |event: &str, params: &Value| locked(&observer).on_event(event, params);
        chromium.pipe.listen(&session, Box::new(listener));
        let tab = Self {
            site,
            chromium,
            context,
            session,
            traffic,
        };
        tab.ask("Page.enable", json!({})).await?;
        tab.ask("Network.enable", json!({})).await?;
        tab.on_each_document(SCRIPT).await?;
        if !role.has_window() {
            tab.confine(role).await?;
        }
        Ok(tab)
    }

    async fn confine(&self, role: Role) -> Result<(), SystemError> {
        self.on_each_document("__rigorrun.stayInOneWindow()")
            .await?;
        let deny = json!({ "behavior": "deny" });
        self.ask_context("Browser.setDownloadBehavior", deny)
            .await?;
        let documents = json!({ "patterns": [{ "resourceType": "Document" }] });
        // Wide, since narrow layouts hide columns.
        let screen =
            json!({ "width": 1920, "height": 1080, "deviceScaleFactor": 1, "mobile": false });
        let no_cache = json!({ "cacheDisabled": role == Role::Judge });
        for (method, params) in [
            ("Fetch.enable", documents),
            ("Emulation.setDeviceMetricsOverride", screen),
            ("Network.setCacheDisabled", no_cache),
            ("Network.setBypassServiceWorker", json!({ "bypass": true })),
        ] {
            self.ask(method, params).await?;
        }
        Ok(())
    }

    async fn ask(&self, method: &str, params: Value) -> Result<Value, SystemError> {
        self.chromium.pipe.ask(&self.session, method, params).await
    }

    pub async fn ask_context(&self, method: &str, mut params: Value) -> Result<Value, SystemError> {
        params["browserContextId"] = self.context.as_str().into();
        self.chromium.pipe.ask("", method, params).await
    }

    pub async fn on_each_document(&self, source: &str) -> Result<(), SystemError> {
        let params = json!({ "source": source, "runImmediately": true });
        let added = self.ask("Page.addScriptToEvaluateOnNewDocument", params);
        added.await.map(drop)
    }

    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        locked(&self.traffic)
    }

    pub async fn is_open(&self) -> bool {
        let targets = self.chromium.pipe.ask("", "Target.getTargets", json!({}));
        let is_ours = |it: &Value| it["type"] == "page" && it["browserContextId"] == self.context;
        let targets = targets.await.unwrap_or_default();
        (targets["targetInfos"].as_array()).is_some_and(|all| all.iter().any(is_ours))
    }

    /// Calls a function of `page/start.js`. What it throws is `Refused`.
    pub async fn run<T: DeserializeOwned>(
        &self,
        function: &str,
        args: Value,
    ) -> Result<T, SystemError> {
        let expression = format!("__rigorrun.json(__rigorrun.{function}(...{args}))");
        let params = json!({ "expression": expression, "awaitPromise": true, "userGesture": true });
        let answer = self.ask("Runtime.evaluate", params).await?;
        let text = answer["result"]["value"].as_str().unwrap_or_default();
        let thrown = answer["exceptionDetails"]["exception"]["description"].as_str();
        let thrown = thrown.and_then(|it| it.lines().next());
        match thrown.map(|it| it.strip_prefix("Error: ").ok_or(it)) {
            Some(Ok(why)) => return Err(SystemError::Refused(why.into())),
            Some(Err(fault)) => Err(fault.to_owned()),
            None => serde_json::from_str(text).map_err(|error| error.to_string()),
        }
        .map_err(|why| SystemError::Unreachable(format!("the page cannot be read ({why})")))
    }

    /// Starts an action, and clears the traffic of earlier ones.
    pub fn begin(&self) {
        self.traffic().seen = ActionTraffic::default();
    }

    /// Loads a page afresh, and does not wait for what it shows.
    pub async fn go(&self, url: &Url) -> Result<(), SystemError> {
        // Otherwise a move between two fragments would load nothing.
        if url.fragment().is_some() {
            let blank = json!({ "url": "about:blank" });
            self.ask("Page.navigate", blank).await?;
        }
        self.begin();
        let params = json!({ "url": url.as_str() });
        let answer = self.ask("Page.navigate", params).await?;
        let mut traffic = self.traffic();
        if answer["isDownload"] == true {
            traffic.seen.wanted_to_download = true;
        } else if let Some(why) = answer["errorText"].as_str()
            && why != "net::ERR_HTTP_RESPONSE_CODE_FAILURE"
        {
            let why = format!("{} did not load ({why})", self.site.shown(url));
            traffic.seen.stopped.get_or_insert(why);
        }
        Ok(())
    }

    /// Waits for the page to finish rendering. On a timeout, returns what it is still waiting for.
    pub async fn settle(&self, pace: Pace) -> Result<Option<String>, SystemError> {
        let started = Instant::now();
        loop {
            let was_awaited = self.traffic().awaited();
            // This fails during a navigation.
            let progress = self.run::<Progress>("progress", json!([])).await;
            let is_changing = |it: &Progress| {
                it.quiet_ms.is_some_and(|quiet| quiet < QUIET_MS)
                    || (it.has_timers && pace == Pace::Patient)
            };
            let is_late = started.elapsed() > LOAD_TIMEOUT;
            let (awaited, is_stopped) = {
                let traffic = self.traffic();
                (traffic.awaited(), traffic.seen.stopped.is_some())
            };
            let unfinished = match (awaited.or(was_awaited), progress) {
                _ if is_stopped => return Ok(None),
                (_, Err(error)) if is_late || !self.chromium.pipe.is_open() => return Err(error),
                (Some(what), _) => format!("it is still loading {what}"),
                (None, Ok(it)) if it.is_loaded && !it.is_busy => {
                    if !is_changing(&it) || started.elapsed() > MAX_SETTLE_TIME {
                        return Ok(None);
                    }
                    String::new()
                }
                _ => "it still shows that it is loading".into(),
            };
            if is_late {
                return Ok(Some(format!("after {LOAD_TIMEOUT:?}, {unfinished}")));
            }
            tokio::time::sleep(POLL_INTERVAL.max(started.elapsed() / 10)).await;
        }
    }

    /// After a click or the like, which may have led to another document.
    pub async fn settle_after_action(&self, pace: Pace) -> Result<Option<String>, SystemError> {
        let _ = self.run::<()>("tick", json!([])).await;
        self.settle(pace).await
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        self.chromium.pipe.dispose(&self.context, &self.session);
    }
}
