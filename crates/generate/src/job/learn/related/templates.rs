//! Turns the related rows into templates for `rules.yaml`, keeping only values that are safe to
//! commit.

use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::RelatedRows;
use crate::access::Forbidden;
use crate::job::history::ColumnClass;

use crate::job::rules::{Input, Job, Presence, RowTemplate, Term};
use crate::job::times;
use crate::job::value::{is_present, tuple};
use crate::names::Name;

/// An agent's tool may have an enum of so many entries.
const MAX_LISTED: usize = 30;

impl RelatedRows<'_> {
    /// The job without its rules. Its rows are in the same order as the members.
    pub fn job(&self) -> Result<Job, String> {
        let (demo, history, names, picks) = (self.demo, self.history, self.names(), self.picks());
        if picks {
            self.check_tenant()?;
        }
        let mut job = Job {
            demonstrations: 1,
            taught: Some(times::iso(self.done_at)),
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
                template.key = safe_key(table, member.row, key)?;
            }
            if template.key.is_empty() && self.is_listed(at) {
                template.listed = safe_key(table, member.row, key).unwrap_or_default();
            }
            job.rows.push(template);
        }
        let input = |name: &String| Input {
            name: name.clone(),
            names: self
                .named
                .get(name)
                .map(|(at, column)| Term::of(&names[*at], column)),
            unchecked: demo.unchecked.contains(name),
            ..Input::default()
        };
        job.inputs = demo.inputs.keys().map(input).collect();
        Ok(job)
    }

    /// Whether it is in a short list that nobody owns and many rows share, of which the ticket names
    /// an entry by a word, as in "the team plan".
    fn is_listed(&self, at: usize) -> bool {
        let (history, member) = (self.history, &self.members[at]);
        let entries = history.rows(member.table).len();
        let is_word = |(named, column): &(usize, String)| {
            let text = self.members[*named].row.get(column).and_then(Value::as_str);
            self.members[*named].table == member.table
                && text.is_some_and(|it| !it.contains(|c: char| c.is_ascii_digit() || c == '@'))
        };
        let mut referrers = history.referrers(member.table);
        member.change.is_none()
            && member.is == Presence::Existing
            && entries <= MAX_LISTED
            && history.links(member.table).is_empty()
            && self.named.values().any(is_word)
            && referrers.any(|it| history.rows(it).len() > entries)
    }

    /// Cases on another tenant's real rows would fail an agent that rightly declines.
    fn check_tenant(&self) -> Result<(), String> {
        let (history, main) = (self.history, &self.members[self.main_row]);
        let tenants = history.tenancy.tenants.as_deref().unwrap_or_default();
        let is_nested = history.links(tenants).iter().any(|it| it.target == tenants);
        match (&self.demo.tenant, history.tenant_of(main.table, main.row)) {
            (Some(named), Some(owner)) if *named != owner && !is_nested => Err(format!(
                "the job was done on a row of `{}` that belongs to tenant {owner}, but it was \
                 started for tenant {named}; start again, and use that tenant's rows",
                main.table
            )),
            _ => Ok(()),
        }
    }

    /// Whether cases have to use the real rows, since they cannot insert any like them.
    fn picks(&self) -> bool {
        let mut existing = self.members.iter().filter(|it| it.is == Presence::Existing);
        existing.any(|it| !self.history.insertable.contains(it.table))
    }

    fn template(&self, at: usize, names: &[String]) -> RowTemplate {
        let member = &self.members[at];
        let link = |(column, (target, key)): (&String, &(usize, String))| {
            (column.clone(), Term::of(&names[*target], key))
        };
        RowTemplate {
            name: names[at].clone(),
            table: member.table.into(),
            is: member.is,
            key: Row::new(),
            listed: Row::new(),
            links: member.links.iter().map(link).collect(),
            values: self.safe_values(at, member.row),
        }
    }

    /// Of a row that stands for a member. The times of a row that cases make move with the run.
    pub fn safe_values(&self, at: usize, row: &Row) -> Row {
        let (history, member) = (self.history, &self.members[at]);
        let (table, is_real) = (
            member.table,
            member.is == Presence::Existing && self.picks(),
        );
        let safe = |column: &String, value: &Value| match history.class_of(table, column, value) {
            _ if member.links.contains_key(column) || self.is_mail(at) => None,
            _ if history.link_at(table, column).is_some() && member.is != Presence::Absent => {
                history.is_nullable(table, column).then_some(Value::Null)
            }
            ColumnClass::Private if is_present(value) => None,
            ColumnClass::Time if !is_real => {
                times::relative(value, self.done_at).or(Some(value.clone()))
            }
            _ => Some(value.clone()),
        };
        let each = row
            .iter()
            .filter_map(|(column, it)| Some((column.clone(), safe(column, it)?)));
        each.collect()
    }
}

/// The key of a real row, unless it is personal data or the digest of a secret.
pub(crate) fn safe_key(table: &str, row: &Row, columns: &[String]) -> Result<Row, String> {
    let key = Row::from_iter(
        columns
            .iter()
            .filter_map(|it| Some((it.clone(), row.get(it)?.clone()))),
    );
    let is_private = |(column, value): (&String, _)| {
        Name::of(column).is_personal() || text_of(value).contains(['@', '['])
    };
    if key.is_empty() || key.iter().any(is_private) {
        return Err(format!(
            "cases must name an existing row of `{table}`, and it has no key that is \
             fit to commit; give its read a `key` that is not personal"
        ));
    }
    Ok(key)
}
