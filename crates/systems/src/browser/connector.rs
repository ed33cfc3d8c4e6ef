//! How a web application is opened from a project's settings.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use anyhow::{Error, Result};
use async_trait::async_trait;
use url::Url;

use super::{Browser, Config, Found, Login, Pages, Proposal, Site};
use crate::connector::{
    Address, ConnectContext, Connector, Description, OpenConnection, Profile, ProposedRead,
    ProposedReads, ReadHints,
};
use crate::live::Kind;
use crate::read::{Read, ReadKind};

#[async_trait(?Send)]
impl Connector for Config {
    fn profile(&self) -> Profile {
        Profile {
            kind: Kind::Pages,
            reads: ReadKind::Page,
            default_name: "app",
            database_option: None,
        }
    }

    fn describe(&self) -> Description {
        Description {
            address: Address::Plain(self.url.clone()),
            secret_names: Vec::from_iter(self.login.clone()),
            has_tools: true,
        }
    }

    fn lock_identity(&self, context: &ConnectContext<'_>) -> Result<String> {
        let url = Url::parse(&context.user.resolve_address(&self.url)?)?;
        Ok(url.origin().ascii_serialization())
    }

    async fn remote_identity(&self, context: &ConnectContext<'_>) -> Result<Option<String>> {
        crate::connector::remote_address(&context.user.resolve_address(&self.url)?)
    }

    async fn open(
        &self,
        _: &str,
        reads: &[Read],
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenConnection> {
        let browser = self.browser(context)?;
        let reads = reads.iter().filter_map(Read::as_page).cloned().collect();
        Ok(OpenConnection {
            tools: Some(browser.tools()),
            ..OpenConnection::new(Pages::open(browser, reads).await?)
        })
    }

    async fn propose_reads(
        &self,
        hints: &ReadHints<'_>,
        context: &mut ConnectContext<'_>,
    ) -> Result<ProposedReads> {
        let browser = self.browser(context)?;
        if hints.has_stored_data {
            // No page will be read. Only check that an agent will find the application signed in.
            return Ok(ProposedReads {
                reads: Vec::new(),
                findings: Vec::from_iter(browser.check().await?),
            });
        }
        let Proposal { found, remarks } = browser.propose(hints.pages, BTreeSet::new()).await?;
        let findings = found.iter().map(Found::to_string).chain(remarks).collect();
        let reads = found.into_iter().map(|found| ProposedRead {
            is_enabled: found.problem.is_none(),
            read: Read::Page(found.read),
        });
        Ok(ProposedReads {
            reads: reads.collect(),
            findings,
        })
    }
}

impl Config {
    /// Chromium does not start until a page is needed.
    pub fn browser(&self, context: &mut ConnectContext) -> Result<Arc<Browser>> {
        let user = context.user;
        let resolve = |written: &String| user.resolve_address(written);
        let site = Site::new(&Self {
            url: resolve(&self.url)?,
            loads_from: self.loads_from.iter().map(resolve).collect::<Result<_>>()?,
            ..self.clone()
        });
        let parse = |name: &String| Login::parse(&user.secret(name)?).map_err(Error::msg);
        let login = self.login.as_ref().map(parse).transpose()?;
        context
            .secrets
            .extend(login.iter().flat_map(Login::secrets));
        Ok(Browser::new(site.map_err(Error::msg)?, login))
    }
}

/// One line for the user.
impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (kind, table, page) = (&self.kind, &self.read.table, &self.read.page);
        if let Some(why) = &self.problem {
            return write!(f, "Not read: the {kind} on {page}: {why}.");
        }
        let rows = match (self.rows.len(), &self.read.key[..]) {
            _ if self.read.rows.is_none() => "1 row".into(),
            (count, []) => format!("rows: {count}, no key"),
            (count, key) => format!("rows: {count}, by {}", key.join(", ")),
        };
        let columns = self.columns.join(", ");
        write!(f, "{table}: the {kind} on {page} ({rows}): {columns}")
    }
}
