//! Which keys a read may have, by the kind of its connection.

use std::collections::BTreeMap;

use anyhow::Result;
use rigorrun_judge::suggest;
use rigorrun_systems::api;

use crate::project::{Connection, Project, Read, top};

pub(super) fn check(project: &Project) -> Result<()> {
    let spec = &project.spec;
    for (index, read) in spec.reads.iter().enumerate() {
        check_read(read, &spec.connections)
            .map_err(|why| project.source.error(&top("reads").then(index), &why))?;
    }
    Ok(())
}

fn check_read(read: &Read, connections: &BTreeMap<String, Connection>) -> Result<(), String> {
    let is_of_a_call = read.call.is_some()
        || read.table.is_some()
        || read.rows.is_some()
        || !read.key.is_empty()
        || !read.args.is_empty();
    let is_of_tables = [&read.tables, &read.schemas, &read.except]
        .iter()
        .any(|it| !it.is_empty());
    match connections.get(&read.from) {
        None => Err(format!(
            "there is no connection `{}`; {}",
            read.from,
            suggest::instead(&read.from, connections.keys())
        )),
        Some(Connection::Mcp(_) | Connection::OpenApi(_))
            if read.call.is_none() || is_of_tables =>
        {
            Err(
                "a read of an API takes `call`, and may take `args`, `table`, `rows` and `key`"
                    .into(),
            )
        }
        Some(Connection::Postgres { .. } | Connection::Sqlite { .. }) if is_of_a_call => {
            Err("a read of a database takes only `tables`, `schemas` and `except`".into())
        }
        Some(Connection::Smtp { .. }) if is_of_a_call || is_of_tables => {
            Err("a read of mail takes only `from`".into())
        }
        _ => Ok(()),
    }
}

pub(super) fn of_an_api(read: &Read) -> api::Read {
    let Read {
        call,
        args,
        table,
        rows,
        key,
        ..
    } = read.clone();
    api::Read {
        call: call.unwrap_or_default(),
        args,
        table,
        rows,
        key,
    }
}
