//! The files that every server finds: something to read, change and remove.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{HOME, folders, output_of};

pub const WORK: &str = "/work";
pub const FILE: &str = "/work/sample.txt";
pub const FOLDER: &str = "/work/docs";
pub const BRANCH: &str = "main";
/// In the files, and in every free text that we send, so that one call finds what another made.
pub const WORD: &str = "sample";

/// Whether the path is among those that stand for the user's own files.
pub fn is_sample(path: &str) -> bool {
    ["/work/sample.", "/work/docs/", "/work/.git/"]
        .iter()
        .any(|it| path.starts_with(it))
}

pub async fn write(template: &Path) -> Result<()> {
    for folder in ["work/docs", "home", "tmp", "shm", "etc"] {
        fs::create_dir_all(template.join(folder))?;
    }
    let (user, group) = folders::owner();
    let account = format!("sandbox:x:{user}:{group}::{HOME}:/bin/sh\n");
    let files = [
        ("work/sample.txt", "sample\nA second line.\n"),
        ("work/sample.json", "{\"name\": \"sample\"}\n"),
        ("work/sample.csv", "id,name\n1,sample\n"),
        ("work/docs/notes.md", "# Notes\n"),
        ("etc/passwd", &account),
        ("etc/group", &format!("sandbox:x:{group}:\n")),
        ("etc/hosts", "127.0.0.1 localhost\n"),
    ];
    for (path, contents) in files {
        fs::write(template.join(path), contents)?;
    }
    // Without git here, a server has none to read a repository with either.
    let _ = commit(&template.join("work")).await;
    Ok(folders::make_readable(&template.join("etc"))?)
}

/// Leaves one commit, one staged change and one that is not.
async fn commit(work: &Path) -> Result<()> {
    let git = async |args: &str| {
        let mut git = rigorrun_io::child::command("git");
        git.env_clear().env("GIT_CONFIG_NOSYSTEM", "1");
        git.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.args(args.split(' ')).current_dir(work);
        output_of(git).await
    };
    git(&format!("init --template= --initial-branch={BRANCH}")).await?;
    git("config user.name Sandbox").await?;
    git("config user.email sandbox@localhost").await?;
    git("config maintenance.auto false").await?;
    git("add .").await?;
    git("commit --message Start").await?;
    // A leftover of ours, which the next commit may clear away.
    fs::remove_file(work.join(".git/COMMIT_EDITMSG"))?;
    fs::write(work.join("docs/notes.md"), "# Notes\n\nStaged.\n")?;
    git("add .").await?;
    let changed = "sample\nA second line.\nA third.\n";
    Ok(fs::write(work.join("sample.txt"), changed)?)
}
