//! Plans for `clone` steps, applied to a database in memory.

mod access;
mod invented;
mod records;
mod values;

use rigorrun_generate::clone::{Answers, Cloner, Plan, Query, Request, Stop};
use rigorrun_judge::case::Principal;
use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::schema::{Link, Tenancy};
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use crate::support::{Database, words};

/// At noon on 15 June 2031.
const NOW: i64 = 1_939_291_200;

struct System {
    database: Database,
    tenancy: Tenancy,
    bait: Vec<(String, Row)>,
    seed: u8,
}

struct Cloned {
    plan: Plan,
    /// As stored.
    rows: Vec<Row>,
}

impl System {
    /// The tenants are `orgs`, and every foreign key gives an owner.
    fn new(database: Database) -> Self {
        let tenancy = Tenancy {
            tenants: Some("orgs".into()),
            links: Link::declared_in(&database.catalog).collect(),
            ..Tenancy::default()
        };
        Self {
            database,
            tenancy,
            bait: Vec::new(),
            seed: 0,
        }
    }

    fn with(mut self, edit: impl FnOnce(&mut Tenancy)) -> Self {
        edit(&mut self.tenancy);
        self
    }

    #[track_caller]
    fn clone_of(&mut self, table: &str, tenant: u32) -> Cloned {
        self.step(json!({ "clone": table, "owner": { "tenant": tenant.to_string() } }))
            .unwrap()
    }

    fn step(&mut self, step: Value) -> Result<Cloned, String> {
        let row = |key: &str| step[key].as_object().cloned().unwrap_or_default();
        let owner: Principal = serde_json::from_value(row("owner").into()).unwrap();
        let like: Option<Principal> = serde_json::from_value(step["like"].clone()).unwrap();
        self.seed += 1;
        let request = Request {
            table: step["clone"].as_str().unwrap(),
            filter: &row("where"),
            set: &row("set"),
            without: &serde_json::from_value::<Vec<String>>(step["without"].clone())
                .unwrap_or_default(),
            owner: &owner,
            like: like.as_ref(),
            earlier: &self.bait,
            taken_days: &[],
            now: NOW,
            seed: [self.seed; 32],
            latest: &[],
            variant: 0,
        };
        let (cloner, mut answers) = (self.cloner(), Answers::new());
        let plan = loop {
            match cloner.plan(&request, &answers) {
                Ok(plan) => break plan,
                Err(Stop::Refused(why)) => return Err(why),
                Err(Stop::Needs(queries)) => {
                    answers.extend(queries.into_iter().map(|it| (it.clone(), self.answer(&it))))
                }
            }
        };
        let mut rows = Vec::from_iter(plan.rows.iter().map(|it| it.values.clone()));
        for (at, row) in rows.iter_mut().enumerate() {
            if self.database.catalog[&plan.rows[at].table].key == ["id"] {
                row.entry("id")
                    .or_insert((1000 + self.bait.len() + at).into());
            }
        }
        for (at, planned) in plan.rows.iter().enumerate() {
            for reference in &planned.references {
                rows[at][&reference.column] = rows[reference.row][&reference.target_column].clone();
            }
        }
        self.bait.extend(
            plan.rows
                .iter()
                .map(|it| it.table.clone())
                .zip(rows.clone()),
        );
        Ok(Cloned { plan, rows })
    }

    fn cloner(&self) -> Cloner {
        Cloner::new(self.database.catalog.clone(), self.tenancy.clone())
    }

    fn answer(&self, query: &Query) -> Vec<Row> {
        let (Query::Real { table, .. } | Query::Any { table, .. } | Query::Range { table, .. }) =
            query;
        let rows = self.database.samples[table].iter();
        let is =
            |row: &Row, (column, value): (&String, &Value)| text_of(&row[column]) == text_of(value);
        match query {
            Query::Real {
                columns,
                tuples,
                limit,
                ..
            } => {
                let fits = |row: &&Row| {
                    tuples
                        .iter()
                        .any(|tuple| columns.iter().zip(tuple).all(|it| is(row, it)))
                };
                rows.filter(fits).take(*limit).cloned().collect()
            }
            Query::Any { values, .. } => rows
                .filter(|row| values.iter().all(|it| is(row, it)))
                .cloned()
                .collect(),
            Query::Range { column, scope, .. } => {
                let in_scope = rows.filter(|row| scope.iter().all(|it| is(row, it)));
                in_scope
                    .map(|row| Row::from_iter([("max".into(), row[column].clone())]))
                    .collect()
            }
        }
    }
}

impl Cloned {
    fn all(&self, table: &str) -> Vec<Value> {
        let rows = self
            .plan
            .rows
            .iter()
            .zip(&self.rows)
            .filter(|(it, _)| it.table == table);
        rows.map(|(_, row)| row.clone().into()).collect()
    }

    #[track_caller]
    fn one(&self, table: &str) -> Value {
        let [row] = &self.all(table)[..] else {
            panic!("not one row of {table} in {:?}", self.tables())
        };
        row.clone()
    }

    /// Sorted, with `^` before a parent.
    fn tables(&self) -> Vec<String> {
        let name = |it: &rigorrun_generate::clone::PlannedRow| {
            format!(
                "{}{}",
                if it.part == RecordPart::Parent {
                    "^"
                } else {
                    ""
                },
                it.table
            )
        };
        let mut tables = Vec::from_iter(self.plan.rows.iter().map(name));
        tables.sort();
        tables
    }

    fn text(&self) -> String {
        json!(self.rows).to_string()
    }
}

fn orgs() -> Database {
    Database::default().table(
        "orgs",
        "id, name:text",
        json!([[1, "Alder"], [2, "Birch"], [3, "Cedar"]]),
    )
}

#[track_caller]
fn assert_matches(value: &Value, pattern: &str) {
    let is_match = regex::Regex::new(&format!("^{pattern}$"))
        .unwrap()
        .is_match(&text_of(value));
    assert!(is_match, "{value} is not like {pattern}");
}
