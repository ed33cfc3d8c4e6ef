//! Catches a misspelt column in `tenancy` or `ignore`, where only a table's rows show its columns.

use std::collections::BTreeSet;

use anyhow::Result;
use rigorrun_project::{Project, top};
use rigorrun_systems::source::Filter;

use super::OpenConnections;

const SAMPLE_ROWS: usize = 1_000;
const MAX_TYPOS: usize = 2;

impl OpenConnections {
    /// An API may omit empty columns. So a name is refused only if the rows have a very similar
    /// column that the project does not also name.
    pub(super) async fn check_columns(&mut self, project: &Project) -> Result<()> {
        // An invalid `tenancy` is reported where it is used.
        let tenancy = self.tenancy(project).unwrap_or_default();
        let mut named = Vec::new();
        for link in &tenancy.links {
            named.extend(link.columns.iter().map(|it| ("tenancy", &link.table, it)));
            named.extend(
                link.target_columns
                    .iter()
                    .map(|it| ("tenancy", &link.target, it)),
            );
            named.extend(link.when.iter().map(|it| ("tenancy", &link.table, &it.0)));
        }
        named.extend(
            tenancy
                .outbound
                .iter()
                .map(|it| ("tenancy", &it.table, &it.to)),
        );
        for rule in &project.spec.ignore {
            named.extend(rule.columns.iter().map(|it| ("ignore", &rule.table, it)));
        }
        for connection in &mut self.connections {
            for &(key, table, path) in &named {
                let info = connection.source.catalog().get(table);
                if !info.is_some_and(|it| it.columns.is_empty()) {
                    continue;
                }
                let rows = connection.source.select(table, &Filter::All, SAMPLE_ROWS);
                let rows = rows.await.unwrap_or_default();
                let seen =
                    BTreeSet::from_iter(rows.iter().flat_map(|it| it.keys()).map(String::as_str));
                let column = path.split('.').next().unwrap_or(path);
                let is_named = |name: &str| named.iter().any(|it| it.1 == table && it.2 == name);
                let near = seen
                    .iter()
                    .find(|it| is_misspelling(column, it) && !is_named(it));
                if let Some(near) =
                    near.filter(|_| !seen.contains(column) && !seen.contains(&**path))
                {
                    let why = format!("no row of `{table}` has `{column}`; did you mean `{near}`?");
                    return Err(project.source.error(&top(key), &why));
                }
            }
        }
        Ok(())
    }
}

fn is_misspelling(typed: &str, name: &str) -> bool {
    let plain = |it: &str| it.to_lowercase().replace(['_', '-'], "");
    let (typed, name) = (plain(typed), plain(name));
    strsim::damerau_levenshtein(&typed, &name) <= MAX_TYPOS.min(name.len() / 4)
}
