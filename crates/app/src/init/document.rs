//! Keeps a copy of an OpenAPI document that was given by its address, so that a gate changes only
//! when the project does.

use std::path::Path;

use anyhow::Result;
use rigorrun_project::yaml::flow;
use rigorrun_project::{CurrentUser, FOLDER};
use rigorrun_systems::SystemConfig;
use rigorrun_systems::api::{DocumentCopy, OpenApiConfig};
use rigorrun_systems::connector::ConnectContext;
use serde_json::json;

use super::Draft;

/// Points the connection whose document is an address at a temporary copy.
pub(super) async fn download(
    root: &Path,
    configs: &mut [SystemConfig],
) -> Result<Option<DocumentCopy>> {
    let mut context = ConnectContext::new(root, &CurrentUser);
    for config in configs.iter_mut().rev() {
        if let SystemConfig::OpenApi(config) = config
            && let Some(copy) = config.download(&mut context).await?
        {
            *config = copy.config.clone();
            return Ok(Some(copy));
        }
    }
    Ok(None)
}

impl Draft {
    /// Makes the project name the copy in its own folder, and no longer the temporary one.
    pub(super) fn keep(&mut self, copy: DocumentCopy, id: &str) {
        let path = format!("{FOLDER}/{id}/{}", DocumentCopy::FILE);
        let finding = format!("The document is kept as {path}. Commit it with the project.");
        let kept = OpenApiConfig {
            document: path.into(),
            ..copy.config.clone()
        };
        let [temporary, kept] =
            [copy.config, kept].map(|it| flow(&json!(SystemConfig::OpenApi(it))));
        let kept = format!("{kept}  # a copy of {}", copy.source);
        self.text = self.text.replacen(&temporary, &kept, 1);
        self.findings.insert(0, finding.into());
        self.document = Some(copy.text);
    }

    pub(super) fn write_document(&self) -> std::io::Result<()> {
        let path = self.folder.join(DocumentCopy::FILE);
        (self.document.as_ref()).map_or(Ok(()), |text| std::fs::write(path, text))
    }
}
