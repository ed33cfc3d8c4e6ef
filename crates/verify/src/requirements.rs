//! Whether this machine has what `verify` needs. Nothing is downloaded or built to find out.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::FutureExt;
use futures_util::future::join_all;
use tempfile::TempDir;

use crate::pin::{NPM, PYTHON};
use crate::sandbox::{Backend, Launch, SERVER, Sandbox, run};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The first version of pip that has `--report`.
const MIN_PIP_VERSION: [u32; 2] = [22, 2];

/// Each command, with what it would use, or what it lacks and how to get that.
pub async fn requirements() -> Vec<(&'static str, Result<String>)> {
    let checks = [
        ("verify", sandbox().boxed_local()),
        ("verify npm", node().boxed_local()),
        ("verify pypi", python().boxed_local()),
        ("verify's sample repository", git().boxed_local()),
    ];
    let in_time = checks.map(async |(command, check)| {
        let found = tokio::time::timeout(TIME_LIMIT, check).await;
        let late = |_| Err(anyhow!("its tools gave no answer in {TIME_LIMIT:?}"));
        (command, found.unwrap_or_else(late))
    });
    join_all(in_time).await
}

async fn sandbox() -> Result<String> {
    match Backend::detect().await? {
        Backend::Container(engine) => Ok(format!("{engine} is running")),
        bubblewrap => {
            let nothing = TempDir::with_prefix("rigorrun-")?;
            let launch = Launch::new(nothing.path().into(), SERVER.into());
            Sandbox::prepare(bubblewrap, launch).await?;
            Ok("bubblewrap and strace make a sandbox".into())
        }
    }
}

async fn version(program: &str, args: &[&str], advice: &str) -> Result<String> {
    let said = run(program, &[args, &["--version"]].concat()).await;
    let command = [&[program], args].concat().join(" ");
    (said.ok()).with_context(|| format!("`{command}` does not run; {advice}"))
}

async fn node() -> Result<String> {
    let advice = "install Node.js (apt-get install nodejs npm, or brew install node)";
    let (node, npm) = (version("node", &[], advice), version(NPM, &[], advice));
    Ok(format!("Node.js {}, npm {}", node.await?, npm.await?))
}

async fn python() -> Result<String> {
    let advice = "install Python with pip (apt-get install python3-pip, or brew install python)";
    let said = version(PYTHON, &["-I", "-m", "pip"], advice).await?;
    let pip = said.split(' ').nth(1).unwrap_or_default();
    let numbers = pip.split('.').map_while(|it| it.parse::<u32>().ok());
    ensure!(
        numbers.ge(MIN_PIP_VERSION),
        "pip {pip} is too old; run `{PYTHON} -m pip install --upgrade pip`"
    );
    Ok(format!("pip {pip}"))
}

async fn git() -> Result<String> {
    version(
        "git",
        &[],
        "install git (apt-get install git, or brew install git)",
    )
    .await
}
