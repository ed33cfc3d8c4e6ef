//! Names the rows of a job, for use in rules and placeholders.

use rigorrun_judge::case::FRESH_KINDS;

use super::{RelatedRow, RelatedRows};
use crate::job::rules::Presence;
use crate::names::{Name, is_in, unused_name};

const RESERVED_NAMES: &str = "now inputs principal before after changes calls row old task new in as \
    if else for loop package return const function import let var void while break continue \
    namespace true false null type list map int string bool double bytes";

impl RelatedRows<'_> {
    /// A name for each member: after the column or input that leads to it, or else after its table.
    pub(super) fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for at in 0..self.members.len() {
            let mut stem = self.preferred_name(at).ascii();
            let is_reserved = is_in(RESERVED_NAMES, &stem) || FRESH_KINDS.contains(&stem.as_str());
            if is_reserved || !stem.starts_with(char::is_alphabetic) {
                stem = format!("the_{stem}");
            }
            names.push(unused_name(&stem, |name| names.iter().any(|it| it == name)));
        }
        for at in 0..names.len() {
            if let Some(name) = self.name_after_parent(at, &names) {
                names[at] = name;
            }
        }
        names
    }

    fn preferred_name(&self, at: usize) -> Name {
        let (noun, roles) = (Name::of_table(self.members[at].table), self.roles(at));
        let shares_table = self.sibling(at).is_some();
        let is_parent_of_new_row = self
            .members
            .iter()
            .any(|it| it.is == Presence::Created && it.links.values().any(|it| it.0 == at));
        let is_distinctive = |it: &&Name| !it.0.is_empty() && **it != noun && !it.ends_in("by");
        let role = roles
            .iter()
            .find(is_distinctive)
            .filter(|_| shares_table)
            .or(roles
                .first()
                .filter(|_| shares_table || is_parent_of_new_row));
        role.filter(|it| !it.0.is_empty()).cloned().unwrap_or(noun)
    }

    /// The columns and inputs that refer to a member, without endings such as `_id`.
    fn roles(&self, at: usize) -> Vec<Name> {
        let changed = (0..self.members.len())
            .filter(|&it| self.members[it].change.is_some() && !self.is_log(it));
        let links = [self.main_row]
            .into_iter()
            .chain(changed)
            .flat_map(|it| self.members[it].final_links());
        let referring = links
            .chain(&self.named)
            .filter(|(_, (target, _))| *target == at);
        let role = |(name, _): (&String, _)| {
            let mut name = Name::of(name);
            name.0
                .pop_if(|last| is_in("id uuid fk key code ref email", last));
            name
        };
        referring.map(role).collect()
    }

    /// Another member from the same table.
    fn sibling(&self, at: usize) -> Option<&RelatedRow<'_>> {
        let others = self
            .members
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != at);
        others
            .map(|(_, it)| it)
            .find(|it| it.table == self.members[at].table)
    }

    /// Two rows of one table that have no role are told apart by a parent in which they differ.
    fn name_after_parent(&self, at: usize, names: &[String]) -> Option<String> {
        let (member, sibling) = (&self.members[at], self.sibling(at)?);
        let (_, (parent, _)) = member
            .links
            .iter()
            .find(|(column, it)| sibling.links.get(*column) != Some(it))?;
        let noun = Name::of_table(member.table).ascii();
        let has_no_role =
            !self.is_named(at) && names[at].trim_end_matches(char::is_numeric) == noun;
        Some(format!("{}_{noun}", names[*parent])).filter(|it| has_no_role && !names.contains(it))
    }
}
