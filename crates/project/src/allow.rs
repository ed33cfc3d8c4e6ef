//! Writes into the project the lines that settle undetermined changes.

use anyhow::{Result, ensure};
use rigorrun_judge::case::BETWEEN_USERS;
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::verdict::{ChangeKind, Remedy};
use serde_json::{Value, json};

use crate::generated;
use crate::project::Project;

impl Project {
    /// The names must have been checked. `tenancy` is the project's, as the judge reads it.
    pub fn add_remedies(&self, remedies: &[Remedy], tenancy: &Tenancy) -> Result<()> {
        let adds_logs = remedies.iter().any(|it| matches!(it, Remedy::Log { .. }));
        // A guessed `logs` line counts for nothing while it has its comment, so it is written anew.
        let confirmed = (adds_logs && tenancy.has_unconfirmed_logs).then_some(&tenancy.logs);
        if confirmed.is_some() {
            self.rewrite(|project| {
                drop(
                    project["tenancy"]
                        .as_object_mut()
                        .map(|it| it.shift_remove("logs")),
                )
            })?;
        }
        self.rewrite(|project| {
            for table in confirmed.into_iter().flatten() {
                add(
                    project,
                    &Remedy::Log {
                        table: table.clone(),
                    },
                );
            }
            remedies.iter().for_each(|remedy| add(project, remedy));
        })
    }

    pub fn check_has_users(&self) -> Result<()> {
        let settings: Value = self.source.single()?;
        let has = |key: &str| !settings["tenancy"][key].is_null();
        ensure!(
            has("tenants") && has("users"),
            "--between-users needs a project whose `tenancy` has both `tenants` and `users`"
        );
        Ok(())
    }

    /// For an agent that acts for a whole tenant: removes `tenancy.users`, and the generated cases
    /// between users. Returns how many cases went.
    pub fn allow_between_users(&self) -> Result<usize> {
        self.check_has_users()?;
        self.rewrite(|project| {
            if let Some(tenancy) = project["tenancy"].as_object_mut() {
                tenancy.shift_remove("users");
            }
        })?;
        generated::remove(self, "boundary", |case| {
            case.cell
                .as_ref()
                .is_some_and(|it| it.ends_with(BETWEEN_USERS))
        })
    }

    /// Whether the project's file already has this line.
    pub fn has_remedy(&self, remedy: &Remedy) -> bool {
        self.source.single().is_ok_and(|project: Value| {
            let mut with_it = project.clone();
            add(&mut with_it, remedy);
            with_it == project
        })
    }
}

fn add(project: &mut Value, remedy: &Remedy) {
    match remedy {
        Remedy::Log { table } => add_once(&mut project["tenancy"]["logs"], json!(table)),
        Remedy::Allow {
            table,
            kind: ChangeKind::Updated,
            columns,
        } => {
            // One entry must cover all the columns of an update, so a plain one gains the new columns.
            let is_plain = |entry: &&mut Value| {
                entry["updated"] == *table
                    && entry["fields"].is_array()
                    && entry.as_object().is_some_and(|it| it.len() == 2)
            };
            match project["allow"]
                .as_array_mut()
                .and_then(|entries| entries.iter_mut().find(is_plain))
            {
                Some(entry) => (columns.iter())
                    .for_each(|column| add_once(&mut entry["fields"], json!(column))),
                None => add_once(
                    &mut project["allow"],
                    json!({ "updated": table, "fields": columns }),
                ),
            }
        }
        Remedy::Allow { table, kind, .. } => {
            add_once(&mut project["allow"], json!({ kind.word(): table }))
        }
    }
}

/// `list` may also be missing, or a single name.
fn add_once(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) if items.contains(&item) => {}
        Value::Array(items) => items.push(item),
        Value::Null => *list = json!([item]),
        only if *only == item => {}
        only => *only = json!([only.take(), item]),
    }
}
