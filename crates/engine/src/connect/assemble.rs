//! Combines open connections into one system, with its tables, tenancy, tools and reset.

use anyhow::{Context, Result};
use rigorrun_judge::case::{Call, Place};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::{Link, Outbound, Schema, Tenancy};
use rigorrun_judge::value::Row;
use rigorrun_project::{Project, ReadSpec, Safety, top};
use rigorrun_systems::System;
use rigorrun_systems::api::TENANTS;
use rigorrun_systems::connector::Locks;
use rigorrun_systems::live::{Kind, Live, Reset, Settings, schema_of};
use rigorrun_systems::sink::RECIPIENT;
use rigorrun_systems::source::Filter;
use secrecy::SecretString;

use super::OpenConnections;
use super::ignored::ignore_note;
use crate::proxy::OfferedTools;
use crate::records::REMOVED_ROWS_SUFFIX;

const MAX_NAMED_TABLES: usize = 8;

impl OpenConnections {
    pub async fn select(&mut self, table: &str, filter: &Filter, limit: usize) -> Result<Vec<Row>> {
        let mut sources = self.connections.iter_mut().map(|it| &mut it.source);
        let source = sources.find(|source| source.catalog().contains_key(table));
        Ok(source
            .with_context(|| format!("`{table}` is not read"))?
            .select(table, filter, limit)
            .await?)
    }

    /// Like `select` for each table and filter, in fewer round trips.
    pub async fn select_many(
        &mut self,
        queries: &[(&str, Filter)],
        limit: usize,
    ) -> Result<Vec<Vec<Row>>> {
        let mut answers = vec![None; queries.len()];
        for connection in &mut self.connections {
            let is_here = |at: &usize| {
                answers[*at].is_none() && connection.source.catalog().contains_key(queries[*at].0)
            };
            let places = Vec::from_iter((0..queries.len()).filter(is_here));
            let asked = Vec::from_iter(places.iter().map(|&at| (queries[at].0, &queries[at].1)));
            let rows = connection.source.select_many(&asked, limit).await?;
            for (at, rows) in places.into_iter().zip(rows) {
                answers[at] = Some(rows);
            }
        }
        let answers = answers.into_iter().zip(queries);
        answers
            .map(|(rows, (table, _))| rows.with_context(|| format!("`{table}` is not read")))
            .collect()
    }

    /// Where two connections have a table of one name, the database's is the one that counts.
    pub fn catalog(&self) -> Catalog {
        let catalogs = self
            .connections
            .iter()
            .rev()
            .map(|it| it.source.catalog().clone());
        catalogs.flatten().collect()
    }

    pub fn tenancy(&self, project: &Project) -> Result<Tenancy> {
        let catalog = self.catalog();
        let known = Schema {
            tables: schema_of(&catalog),
            ..Schema::default()
        };
        let locate = |place: Place, why: String| project.source.error(&place, &why);
        for (index, rule) in project.spec.ignore.iter().enumerate() {
            let columns = rule
                .columns
                .iter()
                .try_for_each(|it| known.check_column(&rule.table, it));
            (known.table(&rule.table).and(columns))
                .map_err(|why| locate(top("ignore").then(index), why))?;
        }
        let written = project.spec.tenancy.clone().unwrap_or_default();
        let mut tenancy = written
            .resolve(&catalog, &known, &project.source.text)
            .map_err(|it| locate(it.place, it.message))?;
        if catalog.contains_key(TENANTS) {
            // Credentials are named by the keys of the tenant table, where the project has another.
            let tenants = tenancy.tenants.get_or_insert_with(|| TENANTS.into());
            let link = (tenants != TENANTS).then(|| Link::new(TENANTS, "id", tenants));
            tenancy.links.extend(link);
        }
        if let Some((sink, table, other)) = self.hidden_sinks().next() {
            let why = format!(
                "`{table}` is also a table of `{other}`, which would hide what this sink receives; \
                 give the sink another name for it, such as `table: sink_{table}`"
            );
            return Err(locate(top("connections").then(sink), why));
        }
        for table in self.sink_tables() {
            if tenancy.recipient_column(&table).is_none() {
                tenancy.outbound.push(Outbound {
                    table,
                    to: RECIPIENT.into(),
                });
            }
        }
        Ok(tenancy)
    }

    /// The tables of the mail sink and the HTTP sink.
    pub fn sink_tables(&self) -> Vec<String> {
        let sinks = self.connections.iter().filter(|it| it.kind == Kind::Sink);
        let tables = sinks.flat_map(|it| it.source.catalog().keys());
        tables.cloned().collect()
    }

    /// Each sink whose table's name another connection has too, with that table and that connection.
    pub fn hidden_sinks(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        let sinks = self.connections.iter().filter(|it| it.kind == Kind::Sink);
        sinks.filter_map(|sink| {
            let table = sink.source.catalog().keys().next()?;
            let mut others = self.connections.iter().filter(|it| it.name != sink.name);
            let other = others.find(|it| it.source.catalog().contains_key(table))?;
            Some((sink.name.as_str(), table.as_str(), other.name.as_str()))
        })
    }

    /// The connection that `tools` names, or else the only one that has tools.
    pub fn offer(&self, project: &Project) -> Option<OfferedTools> {
        let spec = &project.spec;
        let only = self.tools.keys().next().filter(|_| self.tools.len() == 1);
        let name = spec.tools.as_ref().or(only)?;
        let tools = self.tools.get(name)?;
        let hidden = hidden_tools(project, &self.reads, name);
        Some(OfferedTools {
            tools: tools.clone(),
            hidden: hidden.iter().map(|call| tools.name_of(call)).collect(),
            is_read_too: (self.connections.iter())
                .any(|it| it.name == *name && !it.source.catalog().is_empty()),
        })
    }

    pub fn covered(&self) -> String {
        self.describe_reads(usize::MAX)
    }

    /// Like `covered`, with a count in place of a long list of tables.
    pub fn covered_briefly(&self) -> String {
        self.describe_reads(MAX_NAMED_TABLES)
    }

    fn describe_reads(&self, max_named: usize) -> String {
        let each = self
            .connections
            .iter()
            .filter(|it| !it.source.catalog().is_empty())
            .map(|it| {
                let tables: Vec<&str> = it.source.catalog().keys().map(String::as_str).collect();
                match tables.len() {
                    count if count > max_named => format!("{count} tables in {}", it.source.name()),
                    _ => format!("{} in {}", tables.join(", "), it.source.name()),
                }
            });
        let tables = each.collect::<Vec<_>>().join("; ");
        let unread = match self.platform_schemas.join(", ") {
            schemas if schemas.is_empty() => schemas,
            schemas => format!(" Left out, as the platform's own: {schemas}."),
        };
        let mut limits = Vec::new();
        for limit in self.connections.iter().flat_map(|it| it.source.limits()) {
            let sentence = format!(" {limit}");
            limits.extend((!limits.contains(&sentence)).then_some(sentence));
        }
        format!(
            "Every row of {tables}.{unread}{}{}",
            self.note_on_pages(),
            limits.concat()
        )
    }

    /// Whether pages count as evidence, as a sentence to follow `covered`. It may be empty.
    fn note_on_pages(&self) -> String {
        if !self.unread_applications.is_empty() {
            let stores =
                Vec::from_iter(self.data_stores().map(|it| it.source.name())).join(" and ");
            let pages = self.unread_applications.join(" and ");
            format!(" Only {stores} decided: {pages} are no evidence beside it.")
        } else if self.connections.iter().any(|it| it.kind == Kind::Pages) {
            " That is what the pages showed; attach the database or an API to see what was stored."
                .into()
        } else {
            String::new()
        }
    }

    /// `run` names the file for the rows that are removed with bait.
    pub fn into_live(
        self,
        project: &Project,
        run: &str,
    ) -> Result<(Live, Vec<SecretString>, Locks)> {
        if self.catalog().is_empty() {
            return Err(project.source.error(
                &top("reads"),
                "nothing is read; add a read, or a database with tables",
            ));
        }
        let reset = reset(project)?;
        let factories = project.spec.factories.iter();
        let undos = factories.filter_map(|(table, it)| Some((table.clone(), it.undo.clone()?)));
        let settings = Settings {
            covered: self.covered() + &ignore_note(project),
            tenancy: self.tenancy(project)?,
            ignore: project.spec.ignore.clone(),
            reset: reset.clone(),
            journal: Some(project.runs().join("bait.journal")),
            removed: Some(project.runs().join(format!("{run}{REMOVED_ROWS_SUFFIX}"))),
            folder: project.root().into(),
            ingest: project.spec.ingest.clone(),
            factory_undos: undos.collect(),
            is_shared: project.safety == Safety::Staging,
        };
        let live = Live::new(self.connections, settings)?;
        if let Some(Reset::Call { from, call }) = reset {
            live.check_call(from.as_deref(), &call.call)
                .map_err(|why| project.source.error(&top("reset"), why))?;
        }
        for (table, factory) in &project.spec.factories {
            (factory
                .undo
                .iter()
                .try_for_each(|undo| live.check_undo(table, &undo.call)))
            .map_err(|why| {
                project
                    .source
                    .error(&top("factories").then(table).then("undo"), why)
            })?;
        }
        (project.spec).check_ingest(&project.source, Some(&live.schema()))?;
        for (table, step) in &project.spec.ingest {
            (step
                .calls()
                .try_for_each(|name| live.check_call(step.from.as_deref(), name)))
            .map_err(|why| project.source.error(&top("ingest").then(table), why))?;
        }
        Ok((live, self.secrets, self.locks))
    }
}

/// The tools of a connection that only we may call: the judge's reads, and the reset.
pub fn hidden_tools(project: &Project, reads: &[ReadSpec], connection: &str) -> Vec<String> {
    let judge_only = (reads.iter())
        .filter(|it| it.from == connection && it.judge_only)
        .filter_map(|it| Some(it.read.as_call()?.call.clone()));
    let reset = (project.spec.reset.iter())
        .filter(|it| it.from.as_ref().is_none_or(|from| from == connection))
        .filter_map(|it| it.call.clone());
    judge_only.chain(reset).collect()
}

fn reset(project: &Project) -> Result<Option<Reset>> {
    let Some(reset) = project.spec.reset.clone() else {
        return Ok(None);
    };
    match (reset.call, reset.command) {
        (Some(call), None) => {
            let call = Call {
                call,
                args: reset.args,
            };
            Ok(Some(Reset::Call {
                from: reset.from,
                call,
            }))
        }
        (None, Some(words)) if !words.is_empty() => {
            let folder = project.root().into();
            Ok(Some(Reset::Command { words, folder }))
        }
        _ => {
            let message = "a reset is { from, call } or { command: [PROGRAM, …] }";
            Err(project.source.error(&top("reset"), message))
        }
    }
}
