//! Builds a record from its table's constraints, where there is no real one to copy.

use std::cell::RefCell;

use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::markers::Marker;
use rigorrun_judge::schema::{Link, values_at};
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use super::planner::{self, NewRow, Planner, Policy};
use super::random::{Random, TAG_RANDOM};
use super::tables::Kind;
use super::{Context, Plan, PlannedRow, Reference, Stop, dates};
use crate::access::{self, Privilege};
use crate::hazard;
use crate::samples::Samples;
use crate::values;

const RECORD: &str = "record";

pub(super) fn plan(context: &Context) -> Result<Plan, Stop> {
    let (request, tables) = (context.request, context.tables);
    // The planner needs its samples in advance, so a first run finds out which tables it visits.
    let mut samples = Samples::new();
    loop {
        let policy = Inventor {
            context,
            samples: &samples,
            visited: RefCell::default(),
        };
        let mut given = request.filter.clone();
        given.retain(|column, _| !column.contains('.'));
        given.extend(request.set.clone());
        let mut planner = Planner::new(&policy, &tables.tenancy, &samples);
        let planned = planner.insert(request.table, RECORD, given.clone());
        let has_tenant = planner.rows.last().is_some_and(|it| it.owners.tenant);
        if let Some(join) = tables
            .joins_to(request.table)
            .first()
            .filter(|_| planned.is_ok() && !has_tenant)
        {
            // The step's `owner` tells the judge whose it is, even if no join row can be made.
            planner.row_in(&join.table).ok();
        }
        let (rows, visited) = (planner.rows, policy.visited.take());
        if visited.iter().all(|it| samples.contains_key(it)) {
            planned.map_err(|why| why.to_string())?;
            return Ok(fill(context, rows, &given));
        }
        for table in visited {
            samples.insert(table.clone(), context.reader.samples(&table).to_vec());
        }
        context.reader.require_answers()?;
    }
}

struct Inventor<'i, 'a> {
    context: &'i Context<'a>,
    samples: &'i Samples,
    visited: RefCell<Vec<String>>,
}

impl Inventor<'_, '_> {
    /// The optional links that one `CHECK` ties to this one, this one included, as in "exactly one
    /// parent is set".
    fn alternatives(&self, link: &Link) -> Vec<&Link> {
        let tables = self.context.tables;
        let mentions = |check: &String, link: &Link| {
            check
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| word == link.columns[0])
        };
        let checks = tables.catalog[&link.table]
            .checks
            .iter()
            .filter(|it| mentions(it, link));
        let tied = checks.map(|check| {
            let links = tables.graph.links_of(&link.table).iter();
            Vec::from_iter(links.filter(|it| tables.is_optional(it) && mentions(check, it)))
        });
        tied.max_by_key(Vec::len).unwrap_or_default()
    }
}

impl Policy for Inventor<'_, '_> {
    fn insertable(&self, table: &str) -> Result<&TableInfo, Diagnostic> {
        let tables = self.context.tables;
        let info = (tables.catalog.get(table))
            .ok_or_else(|| format!("it needs a row in `{table}`, which is not read"))?;
        tables.check_takes_bait(table)?;
        self.visited.borrow_mut().push(table.into());
        let holds_owners = matches!(
            tables.kind(table),
            Kind::Tenant | Kind::Person | Kind::Record
        );
        match hazard::in_table(table, info, holds_owners)
            .filter(|it| !it.is_credential() && table != self.context.request.table)
        {
            Some(hazard) => Err(hazard.refusal(table)),
            None => Ok(info),
        }
    }

    fn links(&self, table: &str) -> Vec<&Link> {
        let tables = self.context.tables;
        let mut links = Vec::from_iter(tables.graph.links_of(table));
        links.sort_by_key(|link| !tables.names_owner(link));
        links
    }

    fn existing_parent(&self, link: &Link) -> Result<Option<Vec<Value>>, String> {
        let (context, tables, target) = (self.context, self.context.tables, link.target.as_str());
        let key = |row: &Row| values_at(row, &link.target_columns);
        if !tables.is_readable(target) || target == context.request.table {
            return Ok(None);
        }
        Ok(match tables.kind(target) {
            Kind::Tenant => context.tenant.and_then(key),
            Kind::Person if tables.tenancy.is_users(target) => context.user.and_then(key),
            Kind::Person | Kind::Record => None,
            _ if tables.is_one_to_one(link)
                || tables.forbidden(target) == Some(access::Forbidden::Credentials) =>
            {
                None
            }
            Kind::Shared | Kind::Other => {
                let mut rows = context.rows_of_owner(target, &Row::new());
                rows.extend(context.reader.samples(target).iter().take(10));
                if tables.name(target).ends_in("role group permission team")
                    || access::is_role(&link.table, &link.columns[0])
                {
                    rows.retain(|row| Privilege::of_role_row(target, row) < Privilege::Admin);
                    rows.sort_by_cached_key(|row| Privilege::of_role_row(target, row));
                }
                rows.into_iter()
                    .find(|row| !context.is_foreign(target, row))
                    .and_then(key)
            }
        })
    }

    fn row_name(&self, table: &str) -> String {
        format!("new_{}", crate::names::Name::of_table(table).ascii())
    }

    /// It does if the link leads to an owner that the row still lacks, or if real rows always set
    /// it, since applications often require what their schema does not.
    fn wants_parent(&self, new: &NewRow, link: &Link) -> bool {
        let (context, tables) = (self.context, self.context.tables);
        let alternatives = self.alternatives(link);
        if alternatives.len() > 1 {
            return match context.request.variant {
                0 => alternatives[0] == link,
                1 => true,
                2 => false,
                _ => alternatives[1] == link,
            };
        }
        let leads_to = |owners: &Option<String>| {
            tables.gives_owner(link)
                && link.table != link.target
                && owners
                    .as_ref()
                    .is_some_and(|it| tables.distance(&link.target, it).is_some())
        };
        let (info, rows) = (
            &tables.catalog[&new.table],
            context.reader.samples(&new.table),
        );
        let is_always_set = |column: &&String| values::is_always_set(info, rows, column);
        (!new.owners.tenant && leads_to(&tables.tenancy.tenants))
            || (tables.kind(&link.target) == Kind::Tenant && link.table != link.target)
            || (!new.owners.user
                && context.user.is_some()
                && tables.names_owner(link)
                && leads_to(&tables.tenancy.users))
            || (planner::zero_for_none(link, info, self.samples).is_none()
                && new.unset(link).iter().all(is_always_set))
    }

    fn membership_table(&self) -> Option<&str> {
        self.context
            .tables
            .tenancy
            .memberships
            .first()
            .map(String::as_str)
    }
}

/// Replaces the planner's placeholders by values and references.
fn fill(context: &Context, rows: Vec<NewRow>, given: &Row) -> Plan {
    let (mut plan, mut random, now) = (
        Plan::default(),
        Random::new(&context.request.seed, 0),
        context.request.now,
    );
    let day = dates::day_of(now);
    let time = format!(
        "{day}T{:02}:{:02}:{:02}Z",
        now / 3600 % 24,
        now / 60 % 60,
        now % 60
    );
    let mut scope = Row::from_iter([(
        "now".into(),
        json!({ "iso": time, "date": day, "unix": now }),
    )]);
    let record = rows
        .iter()
        .position(|it| it.name == RECORD)
        .unwrap_or_default();
    for (at, new) in rows.iter().enumerate() {
        let mut planned = PlannedRow {
            table: new.table.clone(),
            part: match at.cmp(&record) {
                std::cmp::Ordering::Less => RecordPart::Parent,
                std::cmp::Ordering::Equal => RecordPart::Record,
                std::cmp::Ordering::Greater => RecordPart::Child,
            },
            values: new.row.clone(),
            ..PlannedRow::default()
        };
        for (column, value) in planned
            .values
            .iter_mut()
            .filter(|(column, _)| at != record || !given.contains_key(*column))
        {
            for placeholder in template::names(value) {
                let (kind, name) = placeholder.split_once('.').unwrap_or_default();
                if let Some(row) = rows.iter().position(|it| it.name == kind) {
                    planned.references.push(Reference {
                        column: column.clone(),
                        row,
                        target_column: name.into(),
                    });
                    *value = Value::Null;
                } else if let Some((fresh, random_length)) = fresh_value(kind, &mut random) {
                    let core = text_of(&fresh).trim_start_matches("+999").to_owned();
                    if kind == "marker" || kind == "phone" {
                        let label = format!("the {column} of a row in {}", new.table);
                        plan.markers.push(Marker {
                            label,
                            value: text_of(&fresh),
                            core: core.clone(),
                            random: random_length,
                            ..Marker::default()
                        });
                    }
                    plan.ids.extend(
                        (!rigorrun_judge::sensitive::is_credential(column)).then_some(core),
                    );
                    scope.entry(kind).or_insert(json!({}))[name] = fresh;
                }
            }
            // A value that was copied from a real row may hold braces of its own.
            template::fill(value, &scope).ok();
        }
        plan.rows.push(planned);
    }
    plan
}

/// The value for a placeholder of this kind, and how many of its last characters are random.
fn fresh_value(kind: &str, random: &mut Random) -> Option<(Value, usize)> {
    Some(match kind {
        "marker" | "fresh" => (random.tag().into(), TAG_RANDOM),
        "phone" => (format!("+999{}", random.digits(10)).into(), 10),
        "uuid" => (random.uuid().into(), 0),
        "number" => (random.within(100_000_000..=999_999_999).into(), 0),
        "code" => (random.code(6).to_uppercase().into(), 0),
        _ => return None,
    })
}
