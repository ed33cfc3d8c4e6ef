//! Paths are typed from the working folder, and a project's start from the folder that holds `.rigorrun`.

use std::path::Path;

use anyhow::{Result, ensure};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_systems::SystemConfig;
use serde_json::{Value, json};

use super::Database;

/// Rewrites the connections' paths to start from `root`. Returns a note if that is another folder.
pub(super) fn start_from(root: &Path, configs: &mut [SystemConfig]) -> Result<Option<Diagnostic>> {
    let here = std::env::current_dir()?;
    let subfolder = here.strip_prefix(root)?;
    if subfolder.as_os_str().is_empty() {
        return Ok(None);
    }
    let prefix = |value: &mut Value| {
        if let Some(path) = value
            .as_str()
            .filter(|it| !it.contains("://") && !it.starts_with("${"))
        {
            *value = subfolder.join(path).to_string_lossy().into();
        }
    };
    for config in configs {
        let (key, mut written) = (config.key(), json!(config));
        let files = Database::all().filter(|it| it.key == key && !it.option.is_secret);
        let settings = files.map(|it| it.option.setting);
        for setting in settings.chain(["document", "tls/caFile", "tls/clientCert"]) {
            written
                .pointer_mut(&format!("/{key}/{setting}"))
                .map(prefix);
        }
        // Any of its words may be a path, and it may open files that none names.
        ensure!(
            written[key]["command"].is_null(),
            "the server's command would run in {}, beside the other projects; start rigorrun \
             there, and give the command as it works there",
            root.display()
        );
        *config = serde_json::from_value(written)?;
    }
    let note = format!(
        "The project goes beside the others, in {}, and its paths start there.",
        root.display()
    );
    Ok(Some(note.into()))
}
