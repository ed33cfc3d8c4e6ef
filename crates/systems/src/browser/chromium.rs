//! Finding and starting Chromium, so that it reaches only the application and never outlives us.

use std::path::PathBuf;
use std::sync::Arc;

use rigorrun_io::child::{self, Process};
use serde_json::json;
use tempfile::TempDir;

use super::Site;
use super::pipe::Pipe;
use super::tab::Role;
use crate::SystemError;

const SETTING: &str = "RIGORRUN_CHROMIUM";

const NAMES: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/// Chromium takes commands on descriptor 3, answers on 4, and exits when they close. So even when
/// we are killed it ends, and the shell removes its folder.
const WRAPPER: &str =
    r#"TMPDIR="$0" BREAKPAD_DUMP_LOCATION="$0" "$@" 3<&0 4>&1 </dev/null >&2; rm -rf -- "$0""#;

/// All that is not for the application goes to a proxy whose name is never looked up. That covers
/// frames, workers, sockets and Chromium's own services alike.
const NO_PROXY: &str = "nowhere.invalid";

/// Of the features, the first reach out, and the rest cost time on every page or window.
const FLAGS: &str = "--remote-debugging-pipe --no-startup-window --no-first-run \
    --no-default-browser-check --disable-background-networking --disable-component-update \
    --disable-sync --disable-extensions --disable-default-apps --disable-breakpad --disable-quic \
    --disable-domain-reliability --disable-back-forward-cache --no-pings --mute-audio \
    --disable-background-timer-throttling --disable-renderer-backgrounding \
    --disable-backgrounding-occluded-windows --password-store=basic --use-mock-keychain \
    --webrtc-ip-handling-policy=disable_non_proxied_udp \
    --disable-features=AutofillServerCommunication,OptimizationHints,MediaRouter,Translate,\
    HttpsUpgrades,DnsOverHttpsUpgrade,WebRtcHideLocalIpsWithMdns,RenderDocument,\
    WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess";

/// Without these, it suggests searches and probes a public name server when a page does not load.
const PREFERENCES: &str = r#"{"alternate_error_pages": {"enabled": false},
    "search": {"suggest_enabled": false}, "net": {"network_prediction_options": 2},
    "safebrowsing": {"enabled": false}, "credentials_enable_service": false}"#;

pub(super) struct Chromium {
    pub pipe: Pipe,
    process: Process,
    _profile: TempDir,
}

/// Without starting it.
pub fn find() -> Result<PathBuf, SystemError> {
    let found = match std::env::var_os(SETTING).filter(|it| !it.is_empty()) {
        _ if !cfg!(unix) => Err("a browser connection needs Linux or macOS; use WSL".into()),
        Some(chosen) => which::which(&chosen)
            .map_err(|_| format!("{SETTING} is {}, which is no program", chosen.display())),
        None => (NAMES.iter().find_map(|name| which::which(name).ok())).ok_or_else(|| {
            format!("there is no Chromium or Chrome on PATH; install one, or set {SETTING} to it")
        }),
    };
    found.map_err(SystemError::Unreachable)
}

/// Whether a window can be opened.
pub fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|it| !it.is_empty());
    cfg!(target_os = "macos") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

fn new_profile() -> std::io::Result<TempDir> {
    let profile = tempfile::Builder::new().prefix("rigorrun-").tempdir()?;
    std::fs::create_dir(profile.path().join("Default"))?;
    std::fs::write(profile.path().join("Default/Preferences"), PREFERENCES)?;
    Ok(profile)
}

impl Chromium {
    pub async fn start(site: &Site, role: Role) -> Result<Arc<Self>, SystemError> {
        let program = find()?.display().to_string();
        let profile = new_profile().map_err(|error| {
            SystemError::Unreachable(format!("cannot make a folder for Chromium: {error}"))
        })?;
        let folder = profile.path().display().to_string();
        let mut args = vec!["-c".into(), WRAPPER.into(), folder.clone(), program.clone()];
        args.extend(FLAGS.split(' ').map(String::from));
        args.extend([
            format!("--user-data-dir={folder}"),
            format!("--proxy-server=http://{NO_PROXY}"),
            format!("--proxy-bypass-list={}", site.bypass_list()),
        ]);
        if role == Role::SigningIn {
            args.push(format!("--host-resolver-rules=MAP {NO_PROXY} ~NOTFOUND"));
        } else {
            let except = |host: &str| format!(", EXCLUDE {}", host.trim_matches(['[', ']']));
            let exceptions: String = site.hosts().map(except).collect();
            args.push(format!("--host-resolver-rules=MAP * ~NOTFOUND{exceptions}"));
        }
        if !role.has_window() {
            args.extend(["--headless", "--disable-gpu"].map(String::from));
        }
        #[cfg(unix)]
        if rustix::process::geteuid().is_root() {
            args.push("--no-sandbox".into());
        }
        let mut shell = child::command("sh");
        shell.args(args);
        let (process, input, output) = Process::spawn_piped(shell).map_err(|error| {
            SystemError::Unreachable(format!("cannot start `sh` for Chromium: {error}"))
        })?;
        let chromium = Self {
            pipe: Pipe::new(input, output),
            process,
            _profile: profile,
        };
        if let Err(error) = chromium.pipe.ask("", "Browser.getVersion", json!({})).await {
            let words = chromium.process.stderr_excerpt().await;
            let why = words.lines().last().map_or(error.to_string(), String::from);
            return Err(SystemError::Unreachable(format!(
                "{program} did not start ({why}); set {SETTING} to a Chromium that does"
            )));
        }
        Ok(Arc::new(chromium))
    }
}
