//! Changes a project's `tenancy`, if the system has the tables and columns that it names.

use anyhow::Result;
use rigorrun_engine::Watcher;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_project::revise::Text;
use rigorrun_project::{Project, TenancyForm};

/// `seen` is the version of the project's file from which the form was filled.
pub async fn save(
    project: &Project,
    seen: &str,
    form: &TenancyForm,
    watcher: &Watcher,
) -> Result<()> {
    project.source.require_version(seen)?;
    let checked = async {
        let edited = project.with_tenancy(form)?;
        OpenConnections::open(&edited, watcher)
            .await?
            .tenancy(&edited)?;
        anyhow::Ok(edited)
    };
    // The edited file is not there yet, so its lines would only mislead.
    let edited = checked.await.map_err(|mut error| {
        if let Some(diagnostic) = error.downcast_mut::<Diagnostic>() {
            diagnostic
                .location
                .take_if(|it| it.file.ends_with(rigorrun_project::FILE));
        }
        error
    })?;
    Text::replace(project.folder(), seen, &edited.source.text)
}
