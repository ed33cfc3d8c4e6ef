//! Opens a web application: as tools, and as evidence where nothing better is attached.

use std::sync::Arc;

use anyhow::{Error, Result};
use rigorrun_agents::black_box::system_address;
use rigorrun_project::Project;
use rigorrun_systems::browser::{Browser, Config, Login, Pages, Site};
use rigorrun_systems::live::{
    Kind, {self},
};

use super::{Opened, located, on_its_line, reads};

impl Opened {
    /// Starts nothing yet.
    pub fn browser(&mut self, config: &Config) -> Result<Arc<Browser>> {
        let address = |written: &String| system_address(written);
        let site = Site::new(&Config {
            url: address(&config.url)?,
            loads_from: config
                .loads_from
                .iter()
                .map(address)
                .collect::<Result<_, _>>()?,
            ..config.clone()
        });
        let secret = config
            .login
            .as_deref()
            .map(rigorrun_project::secrets::get)
            .transpose()?;
        let login = secret.as_ref().map(Login::parse).transpose();
        let login = login.map_err(Error::msg)?;
        self.secrets.extend(login.iter().flat_map(Login::secrets));
        Ok(Browser::new(site.map_err(Error::msg)?, login))
    }

    /// The connections that decide in place of any page.
    pub fn behind_the_pages(&self) -> impl Iterator<Item = &live::Connection> {
        self.connections.iter().filter(|it| {
            matches!(it.kind, Kind::Database | Kind::Api) && !it.source.catalog().is_empty()
        })
    }

    /// After every other connection.
    pub(super) async fn add_browser(
        &mut self,
        project: &Project,
        name: &str,
        config: &Config,
    ) -> Result<()> {
        let browser = self.browser(config).map_err(located(project, name))?;
        self.tools.insert(name.into(), browser.tools());
        let (positions, mut reads): (Vec<usize>, Vec<_>) = (project.spec.reads.iter().enumerate())
            .filter(|(_, read)| read.from == name)
            .map(|(at, read)| (at, reads::of_a_page(read)))
            .unzip();
        if self.behind_the_pages().next().is_some() {
            reads.clear();
            self.overruled.push(browser.name());
        }
        let pages = Pages::open(browser, reads).await;
        let pages = pages.map_err(|error| on_its_line(project, name, &positions, error))?;
        self.connections.push(live::Connection {
            name: name.into(),
            kind: Kind::Pages,
            source: Box::new(pages),
        });
        Ok(())
    }

    /// A sentence to follow what was read, or nothing.
    pub(super) fn standing_of_pages(&self) -> String {
        let deciders: Vec<String> = self.behind_the_pages().map(|it| it.source.name()).collect();
        if !self.overruled.is_empty() {
            let (deciders, pages) = (deciders.join(" and "), self.overruled.join(" and "));
            format!(" Only {deciders} decided: {pages} are no evidence beside it.")
        } else if self.connections.iter().any(|it| it.kind == Kind::Pages) {
            " That is what the pages showed; attach the database or an API to see what was stored."
                .into()
        } else {
            String::new()
        }
    }
}
