//! The git checkout in which a run is made.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rigorrun_io::child;
use rigorrun_record::Commit;

/// The variables in which GitHub and GitLab name a job's checkout and its commit.
const CI_VARIABLES: [(&str, &str); 2] = [
    ("GITHUB_WORKSPACE", "GITHUB_SHA"),
    ("CI_PROJECT_DIR", "CI_COMMIT_SHA"),
];

pub(super) struct Checkout {
    /// The working folder, if that is in no checkout.
    root: PathBuf,
    pub commit: Option<Commit>,
}

impl Checkout {
    /// The one that holds the working folder.
    pub fn find() -> Self {
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let repository = here.ancestors().find(|it| it.join(".git").exists());
        let from_ci = CI_VARIABLES.into_iter().find_map(|(folder, commit)| {
            let root = Path::new(&env::var_os(folder)?).canonicalize().ok()?;
            let commit = Commit::new(&env::var(commit).ok()?, None)?;
            let is_ours = repository.map_or(here.starts_with(&root), |it| it == root);
            is_ours.then_some((root, commit))
        });
        let (ci_root, ci_commit) = from_ci.unzip();
        Self {
            commit: repository.and_then(ask_git).or(ci_commit),
            root: (repository.map(PathBuf::from).or(ci_root)).unwrap_or_else(|| here.clone()),
        }
    }

    /// With `/` between its parts. `None` for a built-in file, and for one outside the checkout.
    pub fn relative(&self, file: &Path) -> Option<String> {
        let file = file.canonicalize().ok()?;
        let parts = file.strip_prefix(&self.root).ok()?.iter();
        let parts: Option<Vec<&str>> = parts.map(|it| it.to_str()).collect();
        Some(parts?.join("/"))
    }
}

/// `None` if git is missing, refuses the folder, or has no commit there yet.
fn ask_git(root: &Path) -> Option<Commit> {
    let mut git = child::command("git");
    git.args([
        "--no-optional-locks",
        "-c",
        "core.fsmonitor=false",
        "status",
    ])
    .args(["--porcelain=v2", "--branch", "--untracked-files=no"]);
    let output = git.current_dir(root).stdin(Stdio::null()).output().ok()?;
    let status = String::from_utf8_lossy(&output.stdout);
    let id = (status.lines()).find_map(|it| it.strip_prefix("# branch.oid "))?;
    let is_dirty = status.lines().any(|it| !it.starts_with('#'));
    Commit::new(id, output.status.success().then_some(is_dirty))
}
