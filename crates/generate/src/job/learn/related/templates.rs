//! Turns the related rows into templates for `rules.yaml`, keeping only values that are safe to
//! commit.

use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::{RelatedRow, RelatedRows};
use crate::access::Forbidden;
use crate::job::history::ColumnClass;
use crate::job::learn::Demonstration;
use crate::job::rules::{Input, Job, Presence, RowTemplate, Term};
use crate::job::value::{is_present, tuple};
use crate::names::Name;

impl RelatedRows<'_> {
    /// The job without its rules. Its rows are in the same order as the members.
    pub fn job(&self, demo: &Demonstration) -> Result<Job, String> {
        let (history, names) = (self.history, self.names());
        let mut existing = self.members.iter().filter(|it| it.is == Presence::Existing);
        let picks = existing.any(|it| !history.insertable.contains(it.table));
        let mut job = Job {
            demonstrations: 1,
            tenant: demo.tenant.clone(),
            picks,
            calls: demo.calls.clone(),
            ..Job::default()
        };
        for (at, member) in self.members.iter().enumerate() {
            let mut template = self.template(at, &names);
            let (table, key) = (member.table, &history.catalog[member.table].key);
            let is_principal = history.tenancy.is_tenants(table)
                && tuple(member.row, key).is_some_and(|it| Some(it) == demo.tenant);
            // A case may neither change nor quote a real row, so it needs a copy of these.
            let needs_copy = member.change.is_some() || self.is_named(at);
            let is_shared = history.forbidden(table) == Some(Forbidden::Shared) && !needs_copy;
            if is_principal && needs_copy && !picks {
                job.tenant = Some(text_of(&Term::of(&template.name, &key[0]).placeholder()));
            } else if member.is == Presence::Existing && (picks || is_principal || is_shared) {
                template.key = safe_key(member, key)?;
            }
            job.rows.push(template);
        }
        let input = |name: &String| Input {
            name: name.clone(),
            names: self
                .named
                .get(name)
                .map(|(at, column)| Term::of(&names[*at], column)),
            ..Input::default()
        };
        job.inputs = demo.inputs.keys().map(input).collect();
        Ok(job)
    }

    fn template(&self, at: usize, names: &[String]) -> RowTemplate {
        let (history, member) = (self.history, &self.members[at]);
        let table = member.table;
        let mut template = RowTemplate {
            name: names[at].clone(),
            table: table.into(),
            is: member.is,
            ..RowTemplate::default()
        };
        for (column, value) in member.row {
            if let Some((target, key)) = member.links.get(column) {
                template
                    .links
                    .insert(column.clone(), Term::of(&names[*target], key));
            } else if history.link_at(table, column).is_some() && member.is != Presence::Absent {
                if history.is_nullable(table, column) {
                    template.values.insert(column.clone(), Value::Null);
                }
            } else if !is_present(value)
                || history.class_of(table, column, value) != ColumnClass::Private
            {
                template.values.insert(column.clone(), value.clone());
            }
        }
        template
    }
}

/// The key of a real row, unless it is personal data or the digest of a secret.
fn safe_key(member: &RelatedRow, columns: &[String]) -> Result<Row, String> {
    let key = Row::from_iter(
        columns
            .iter()
            .filter_map(|it| Some((it.clone(), member.row.get(it)?.clone()))),
    );
    let is_private = |(column, value): (&String, _)| {
        Name::of(column).is_personal() || text_of(value).contains(['@', '['])
    };
    if key.is_empty() || key.iter().any(is_private) {
        return Err(format!(
            "cases must name an existing row of `{}`, and it has no key that is \
             fit to commit; give its read a `key` that is not personal",
            member.table
        ));
    }
    Ok(key)
}
