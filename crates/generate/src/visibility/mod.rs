//! Systems that are read with each tenant's own credentials, where a row belongs to those who see it.
//! No bait can be cloned there, so cases pick real rows.

mod columns;
mod pick;
mod values;

pub use columns::common_columns;
pub use pick::{Candidate, Part, Pick};
use rigorrun_judge::schema::Tenancy;
pub use rigorrun_judge::schema::{SHARED_WITH, TENANT};

/// The added table whose rows are the tenants that have credentials.
pub const TENANTS: &str = "_tenants";
/// A few words of a picked row's text, for a ticket that searches by topic.
pub const TOPIC: &str = "_topic";

/// Whether the table's rows belong to those who see them.
pub fn is_read_per_tenant(tenancy: &Tenancy, table: &str) -> bool {
    (tenancy.links.iter()).any(|it| it.table == table && it.target == TENANTS)
}
