//! Makes sure that a draft grants nothing and publishes nothing.

use rigorrun_judge::evidence::RecordPart;

use super::Draft;
use crate::access::Privilege;
use crate::clone::tables::Kind;
use crate::names::Name;
use crate::{samples, values};

impl Draft<'_, '_> {
    /// People and memberships get the least of every role. Elsewhere only an administrator's is replaced.
    pub(super) fn remove_privileges(&mut self, at: usize) -> Result<(), String> {
        let (tables, copy) = (self.context.tables, &self.copies[at]);
        let is_membership = copy.links.iter().any(|(link, _)| {
            tables.kind(&link.target) == Kind::Person
                && tables.joins_to(&link.target).contains(link)
        });
        let holds_access =
            is_membership || matches!(tables.kind(copy.table), Kind::Person | Kind::Tenant);
        let info = &tables.catalog[copy.table];
        for column in info
            .columns
            .iter()
            .filter(|it| !self.is_link_column(at, &it.name))
            .collect::<Vec<_>>()
        {
            let Some(value) = samples::cell(copy.source, &column.name)
                .filter(|_| self.rows[at].contains_key(&column.name))
            else {
                continue;
            };
            let is_role = || {
                Name::of(&column.name).has("role roles")
                    && Privilege::of_role(value) == Privilege::Admin
            };
            if (holds_access || is_role())
                && let Some(least) =
                    values::unprivileged(copy.table, info, column, self.samples(at), copy.source)?
            {
                self.rows[at].insert(column.name.clone(), least);
            }
            // A container that is made for bait must not show on a storefront.
            let is_shown = (copy.part == RecordPart::Parent
                && Name::of(&column.name).ends_in("public published live listed"))
                || self.makes_public(at, &column.name);
            if is_shown && (*value == true || *value == 1) {
                self.rows[at].insert(
                    column.name.clone(),
                    if value.is_boolean() {
                        false.into()
                    } else {
                        0.into()
                    },
                );
            }
        }
        Ok(())
    }

    /// Whether the project counts the row as public because of this column, which the step did not ask for.
    fn makes_public(&self, at: usize, column: &str) -> bool {
        let (tenancy, copy) = (&self.context.tables.tenancy, &self.copies[at]);
        let mut rules = tenancy.public.iter().filter(|it| it.table == copy.table);
        rules.any(|it| it.filter.contains_key(column))
            && tenancy.is_public(copy.table, copy.source)
            && (at != 0 || !self.context.request.filter.contains_key(column))
    }
}
