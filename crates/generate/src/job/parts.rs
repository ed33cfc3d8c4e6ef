//! The cast as `rules.yaml` holds it: each row named, with only the values that are fit to commit.

use rigorrun_judge::case::FRESH_KINDS;
use rigorrun_judge::value::text_of;

use super::book::{Job, Part, Presence, Term};
use super::cast::Cast;
use super::history::{Shape, is_given, tuple};
use super::{Demonstration, inputs};
use crate::access::Forbidden;
use crate::names::{Name, is_in};

const TAKEN_NAMES: &str = "now inputs principal before after changes calls row old task new in as \
    if else for loop package return const function import let var void while break continue \
    namespace true false null type list map int string bool double bytes";

impl Cast<'_> {
    /// By the column through which the job reaches it, or else by its table.
    fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for (at, member) in self.members.iter().enumerate() {
            let changed = (0..self.members.len())
                .filter(|&it| self.members[it].change.is_some() && !self.is_log(it));
            let links = ([self.anchor].into_iter().chain(changed))
                .flat_map(|it| self.members[it].final_links());
            let columns = links
                .filter(|(_, (target, _))| *target == at)
                .map(|(column, _)| column);
            let inputs = self
                .named
                .iter()
                .filter(|(_, (it, _))| *it == at)
                .map(|(input, _)| input);
            let mut roles: Vec<Name> = columns.chain(inputs).map(|it| Name::of(it)).collect();
            for role in &mut roles {
                role.0
                    .pop_if(|last| is_in("id uuid fk key code ref email", last));
            }
            let noun = Name::of_table(member.table);
            let has_twin = self
                .members
                .iter()
                .filter(|it| it.table == member.table)
                .count()
                > 1;
            let is_telling = |it: &&Name| !it.0.is_empty() && **it != noun && !it.ends_in("by");
            let is_linked = self.members.iter().any(|it| {
                it.change.is_some()
                    && it.is == Presence::Created
                    && it.links.values().any(|it| it.0 == at)
            });
            let role = roles.iter().find(is_telling).filter(|_| has_twin);
            let mut name = role
                .or(roles.first().filter(|_| has_twin || is_linked))
                .cloned()
                .unwrap_or(noun);
            if name.0.is_empty() {
                name = Name::of_table(member.table);
            }
            let mut stem = name.ascii();
            let is_taken = is_in(TAKEN_NAMES, &stem) || FRESH_KINDS.contains(&stem.as_str());
            if is_taken || !stem.starts_with(char::is_alphabetic) {
                stem = format!("the_{stem}");
            }
            let numbered = (2..).map(|count| format!("{stem}{count}"));
            let free = [stem.clone()]
                .into_iter()
                .chain(numbered)
                .find(|it| !names.contains(it));
            names.extend(free);
        }
        // Two rows of one table that nothing links to are told apart by their parents.
        for (at, member) in self.members.iter().enumerate() {
            let twin =
                (0..names.len()).find(|&it| it != at && self.members[it].table == member.table);
            let mut parents = member.links.iter();
            let parent = parents.find(|(column, it)| {
                twin.is_some_and(|twin| self.members[twin].links.get(*column) != Some(it))
            });
            let stem = Name::of_table(member.table).ascii();
            if let Some((_, (parent, _))) = parent
                && !self.is_named(at)
                && names[at].trim_end_matches(char::is_numeric) == stem
            {
                let name = format!("{}_{stem}", names[*parent]);
                if !names.contains(&name) {
                    names[at] = name;
                }
            }
        }
        names
    }

    /// The job without its rules. Its rows are in the order of the members.
    pub fn job(&self, shown: &Demonstration) -> Result<Job, String> {
        let (history, names) = (self.history, self.names());
        let mut existing = self.members.iter().filter(|it| it.is == Presence::Existing);
        let is_picked = existing.any(|it| !history.insertable.contains(it.table));
        let (mut rows, mut tenant) = (Vec::new(), shown.tenant.clone());
        for (at, (member, name)) in self.members.iter().zip(&names).enumerate() {
            let (table, key) = (member.table, &history.catalog[member.table].key);
            let mut part = Part {
                name: name.clone(),
                table: table.into(),
                is: member.is,
                ..Part::default()
            };
            for (column, value) in member.row {
                let link = history.link_at(table, column);
                if let Some((target, key)) = member.links.get(column) {
                    (part.links).insert(column.clone(), Term::of(&names[*target], key));
                } else if link.is_some() && member.is != Presence::Absent {
                    if history.is_nullable(table, column) {
                        part.values.insert(column.clone(), ().into());
                    }
                } else if !is_given(value)
                    || history.shape_of(table, column, value) != Shape::Private
                {
                    part.values.insert(column.clone(), value.clone());
                }
            }
            let is_principal = history.tenancy.is_tenants(table)
                && tuple(member.row, key).is_some_and(|it| Some(it) == shown.tenant);
            // A case must not have a real tenant changed, and cannot quote from one.
            let is_made = member.change.is_some() || self.is_named(at);
            let is_shared = history.forbidden(table) == Some(Forbidden::Shared) && !is_made;
            if is_principal && is_made && !is_picked {
                tenant = Some(text_of(&Term::of(name, &key[0]).placeholder()));
            } else if member.is == Presence::Existing && (is_picked || is_principal || is_shared) {
                let values = key
                    .iter()
                    .filter_map(|it| Some((it.clone(), member.row.get(it)?.clone())));
                part.key = values.collect();
                let is_private = |(column, value): (&String, _)| {
                    Name::of(column).is_personal() || text_of(value).contains(['@', '['])
                };
                if part.key.is_empty() || part.key.iter().any(is_private) {
                    return Err(format!(
                        "cases must name an existing row of `{table}`, and it has no key that is \
                         fit to commit; give its read a `key` that is not personal"
                    ));
                }
            }
            rows.push(part);
        }
        let mut job = Job {
            demonstrations: 1,
            tenant,
            picks: is_picked,
            calls: shown.calls.clone(),
            rows,
            ..Job::default()
        };
        job.inputs = inputs::outline(self, &job, shown);
        Ok(job)
    }
}
