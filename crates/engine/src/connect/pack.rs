//! Opens a pack's system.

use anyhow::{Error, Result};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_packs::{InvalidSetting, OpenRequest, PackConfig};
use rigorrun_project::{Project, top};
use rigorrun_record::NotRead;
use rigorrun_systems::connector::ConnectContext;

use super::Connected;
use super::ignored::{ignore_note, ignored_names};
use crate::proxy::OfferedTools;

pub(super) async fn open(
    project: &Project,
    config: &PackConfig,
    run: &str,
    is_confined: bool,
    mut context: ConnectContext<'_>,
) -> Result<Connected> {
    let (name, _) = project.first_connection();
    let request = OpenRequest {
        connection: name,
        run,
        ignore: &project.spec.ignore,
        ignore_note: ignore_note(project),
        is_confined,
    };
    let locate = |error: Error| match error.downcast() {
        Ok(InvalidSetting { key, error }) => {
            let place = top("connections").then(name).then(config.key()).then(key);
            project
                .source
                .error(&place, Diagnostic::from_error(error.as_ref()))
        }
        Err(error) => error,
    };
    let pack = config.open(request, &mut context).await.map_err(locate)?;
    Ok(Connected {
        system: pack.system,
        secrets: context.secrets,
        offer: Some(OfferedTools {
            tools: pack.tools,
            hidden: Vec::new(),
            is_read_too: pack.is_read_through_tools,
        }),
        is_isolated: pack.is_isolated,
        covered_briefly: None,
        not_read: NotRead {
            ignored: ignored_names(project).collect(),
            ..NotRead::default()
        },
        twin: pack.twin,
        _locks: context.locks,
    })
}
