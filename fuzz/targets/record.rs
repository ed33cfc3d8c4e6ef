//! Run records, and all that renders them.

use std::sync::LazyLock;

use rigorrun_engine::records::{headline, read, read_abridged};
use rigorrun_record::Run;
use rigorrun_report::terminal::Terminal;
use rigorrun_report::{github, html, json, junit};

/// A record that opens can be shown in every format, and both of its readers give one outcome.
pub fn lines(data: &[u8]) {
    static PATH: LazyLock<tempfile::TempPath> =
        LazyLock::new(|| tempfile::NamedTempFile::new().unwrap().into_temp_path());
    std::fs::write(&*PATH, data).unwrap();
    let _ = headline(&PATH);
    let Ok(runs) = read(&PATH) else { return };
    let outcomes = |runs: &[Run]| Vec::from_iter(runs.iter().map(|run| run.summary().outcome));
    assert_eq!(outcomes(&runs), outcomes(&read_abridged(&PATH).unwrap()));
    let terminal = Terminal {
        coloured: true,
        width: Some(60),
    };
    for run in &runs {
        let _ = (
            terminal.render(run),
            json(run),
            github::summary(run),
            github::annotations(run),
        );
    }
    let _ = (html(&runs), junit(&runs));
}
