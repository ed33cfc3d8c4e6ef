//! A read as `project.yaml` has it. Which keys it may have depends on its connection.

use std::collections::BTreeMap;

use rigorrun_judge::case::or_empty;
use rigorrun_judge::suggest;
use rigorrun_judge::value::Row;
use rigorrun_systems::read::{CallRead, PageRead, Read, ReadKind};
use rigorrun_systems::selection::TableSelection;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Connection, one_or_more};

pub struct ReadSpec {
    /// The connection.
    pub from: String,
    pub read: Read,
    /// The proxy does not offer its call.
    pub judge_only: bool,
}

/// With `call`, a read of an API; with `page`, of a web application; else of a database or of the mail sink.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Read")]
pub(crate) struct ReadFields {
    /// The connection.
    from: String,
    /// The tool or operation that lists the rows.
    call: Option<String>,
    /// An earlier table. The call is made for each of its rows, with `{{parent.COLUMN}}` in `args`.
    #[serde(rename = "for")]
    parent: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    args: Row,
    /// The name that the rows of the call or the page go by.
    table: Option<String>,
    /// A JSONPath to the rows in the answer, or a CSS selector of the page's table or list.
    rows: Option<String>,
    /// The path of a web application's page.
    page: Option<String>,
    /// A CSS selector of labelled fields, which make one row.
    fields: Option<String>,
    /// A CSS selector of the control that leads to the next page.
    next: Option<String>,
    /// Words that the page shows when it has no rows.
    empty: Option<String>,
    /// The column whose link leads to a page with more of the row's `fields`.
    follow: Option<String>,
    /// The columns that identify a row.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    key: Vec<String>,
    /// The call or the page lists every row in every state, so a row that leaves it was deleted.
    #[serde(default)]
    complete: bool,
    /// Only these tables of a database.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    tables: Vec<String>,
    /// Only these schemas of a database.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    schemas: Vec<String>,
    /// Tables that are not read.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    except: Vec<String>,
    /// The proxy does not offer its call.
    #[serde(default)]
    judge_only: bool,
}

impl ReadFields {
    pub(crate) fn resolve(
        &self,
        connections: &BTreeMap<String, Connection>,
    ) -> Result<ReadSpec, String> {
        let from = self.from.clone();
        let kind = match connections.get(&from) {
            Some(Connection::System(config)) => config.profile().reads,
            Some(Connection::Pack(_)) => ReadKind::Everything,
            None => {
                let fix = suggest::instead(&from, connections.keys());
                return Err(format!("there is no connection `{from}`; {fix}"));
            }
        };
        let read = self.clone().into_read(kind)?;
        Ok(ReadSpec {
            from,
            read,
            judge_only: self.judge_only,
        })
    }

    fn into_read(self, kind: ReadKind) -> Result<Read, &'static str> {
        match kind {
            ReadKind::Page => self.into_page().map(Read::Page),
            _ if self.has_page_keys() => {
                Err("`page`, `fields`, `next`, `empty` and `follow` are for a browser connection")
            }
            ReadKind::Call => self.into_call().map(Read::Call),
            _ if !self.has_call_keys() && !self.has_table_keys() => Ok(Read::Everything),
            ReadKind::Everything => Err("a read of this connection takes only `from`"),
            ReadKind::Tables if self.has_call_keys() => {
                Err("a read of a database takes only `tables`, `schemas` and `except`")
            }
            ReadKind::Tables => Ok(Read::Tables(TableSelection {
                tables: self.tables,
                schemas: self.schemas,
                except: self.except,
            })),
        }
    }

    fn into_call(self) -> Result<CallRead, &'static str> {
        let (false, Some(call)) = (self.has_table_keys(), self.call) else {
            return Err(
                "a read of an API takes `call`, and may take `for`, `args`, `table`, `rows`, \
                        `key` and `complete`",
            );
        };
        Ok(CallRead {
            call,
            parent: self.parent,
            args: self.args,
            table: self.table,
            rows: self.rows,
            key: self.key,
            complete: self.complete,
        })
    }

    fn into_page(self) -> Result<PageRead, &'static str> {
        let has_other_keys = self.has_table_keys()
            || self.call.is_some()
            || self.parent.is_some()
            || !self.args.is_empty();
        let (false, Some(page), Some(table)) = (has_other_keys, self.page, self.table) else {
            return Err(
                "a read of a page takes `page` and `table`, and may take `rows`, \
                        `fields`, `key`, `next`, `empty`, `follow` and `complete`",
            );
        };
        if self.rows.is_some() && self.fields.is_some() && self.follow.is_none() {
            return Err("give `rows` or `fields`; both go only with `follow`");
        }
        Ok(PageRead {
            page,
            table,
            rows: self.rows,
            fields: self.fields,
            key: self.key,
            next: self.next,
            empty: self.empty,
            follow: self.follow,
            complete: self.complete,
        })
    }

    fn has_page_keys(&self) -> bool {
        let keys = [
            &self.page,
            &self.fields,
            &self.next,
            &self.empty,
            &self.follow,
        ];
        keys.iter().any(|it| it.is_some())
    }

    fn has_call_keys(&self) -> bool {
        [&self.call, &self.parent, &self.table, &self.rows]
            .iter()
            .any(|it| it.is_some())
            || !self.key.is_empty()
            || !self.args.is_empty()
            || self.complete
    }

    fn has_table_keys(&self) -> bool {
        [&self.tables, &self.schemas, &self.except]
            .iter()
            .any(|it| !it.is_empty())
    }
}
