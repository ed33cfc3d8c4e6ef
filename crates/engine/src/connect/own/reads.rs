//! Which keys a read may have, by the kind of its connection.

use std::collections::BTreeMap;

use anyhow::Result;
use rigorrun_judge::suggest;
use rigorrun_project::{Connection, Project, Read, top};
use rigorrun_systems::{api, browser};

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
        || read.complete
        || !read.args.is_empty();
    let is_of_tables = [&read.tables, &read.schemas, &read.except]
        .iter()
        .any(|it| !it.is_empty());
    let of_a_page = [
        &read.page,
        &read.fields,
        &read.next,
        &read.empty,
        &read.follow,
    ];
    let is_of_a_page = of_a_page.iter().any(|it| it.is_some());
    match connections.get(&read.from) {
        None => Err(format!(
            "there is no connection `{}`; {}",
            read.from,
            suggest::instead(&read.from, connections.keys())
        )),
        Some(Connection::Browser(_)) => {
            let is_whole = read.page.is_some() && read.table.is_some();
            if !is_whole || is_of_tables || read.call.is_some() || !read.args.is_empty() {
                return Err(
                    "a read of a page takes `page` and `table`, and may take `rows`, \
                            `fields`, `key`, `next`, `empty`, `follow` and `complete`"
                        .into(),
                );
            }
            if read.rows.is_some() && read.fields.is_some() && read.follow.is_none() {
                return Err("give `rows` or `fields`; both go only with `follow`".into());
            }
            Ok(())
        }
        Some(_) if is_of_a_page => Err(
            "`page`, `fields`, `next`, `empty` and `follow` are for a browser connection".into(),
        ),
        Some(Connection::Mcp(_) | Connection::OpenApi(_))
            if read.call.is_none() || is_of_tables =>
        {
            Err(
                "a read of an API takes `call`, and may take `args`, `table`, `rows`, `key` and `complete`"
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
        complete,
        ..
    } = read.clone();
    api::Read {
        call: call.unwrap_or_default(),
        args,
        table,
        rows,
        key,
        complete,
    }
}

pub(super) fn of_a_page(read: &Read) -> browser::Read {
    let read = read.clone();
    browser::Read {
        page: read.page.unwrap_or_default(),
        table: read.table.unwrap_or_default(),
        rows: read.rows,
        fields: read.fields,
        key: read.key,
        next: read.next,
        empty: read.empty,
        follow: read.follow,
        complete: read.complete,
    }
}
