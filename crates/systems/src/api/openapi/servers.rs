//! Where an operation is sent. A document never chooses the host that gets the credentials.

use std::collections::BTreeMap;

use reqwest::Client;
use rigorrun_io::http;
use rigorrun_io::tls::Certificates;
use rigorrun_judge::value::text_of;
use url::Url;

use crate::SystemError::{self, Unreachable};
use crate::api::caller::address;
use crate::api::config::OpenApiConfig;
use crate::api::document::{Document, Node};

/// The `servers` of a document, a path or an operation, with their variables' defaults.
pub(super) fn declared(owner: &Node) -> Vec<String> {
    let fill = |url: String, (name, variable): (String, Node)| {
        let default = text_of(&variable.value()["default"]);
        url.replace(&format!("{{{name}}}"), &default)
    };
    let servers = owner.get("servers").children().into_iter();
    let urls = servers.filter_map(|(_, server)| {
        let url = server.value()["url"].as_str()?.to_owned();
        let variables = server.get("variables").children().into_iter();
        Some(variables.fold(url, fill))
    });
    urls.collect()
}

/// The document's own servers. One may lack its host, or in Swagger its scheme.
pub(super) fn of_document(document: &Document) -> Vec<String> {
    if !document.is_swagger() {
        return declared(&document.root);
    }
    let root = document.root.value();
    let path = root["basePath"].as_str().unwrap_or("/");
    let Some(host) = root["host"].as_str().filter(|it| !it.is_empty()) else {
        return vec![path.into()];
    };
    let offers = |scheme: &&str| {
        (root["schemes"].as_array()).is_some_and(|it| it.contains(&(*scheme).into()))
    };
    vec![match ["https", "http"].into_iter().find(offers) {
        Some(scheme) => format!("{scheme}://{host}{path}"),
        None => format!("//{host}{path}"),
    }]
}

#[derive(Clone)]
pub(super) struct Server {
    pub url: Url,
    pub client: Client,
}

impl Server {
    fn at(written: &str, certificates: &Certificates) -> Result<Self, SystemError> {
        let url = address(written)?;
        let client = http::client_with(&url, certificates).map_err(Unreachable)?;
        Ok(Self { url, client })
    }
}

pub(super) struct Servers {
    pub base: Server,
    /// The document's own servers, for which `base` stands.
    replaced: Vec<Url>,
    /// The connection's `servers`.
    allowed: BTreeMap<String, Server>,
}

impl Servers {
    pub fn new(
        config: &OpenApiConfig,
        document: &Document,
        certificates: &Certificates,
    ) -> Result<Self, SystemError> {
        let base = Server::at(&config.base_url, certificates)?;
        let replaced = of_document(document).into_iter();
        let allowed = (config.servers.iter()).map(|(name, url)| {
            Ok((
                name.trim_end_matches('/').to_owned(),
                Server::at(url, certificates)?,
            ))
        });
        Ok(Self {
            replaced: replaced.filter_map(|it| base.url.join(&it).ok()).collect(),
            allowed: allowed.collect::<Result<_, SystemError>>()?,
            base,
        })
    }

    /// The server for an operation that declares `own`, which is mostly empty.
    pub fn choose(&self, own: &[String]) -> Result<Server, String> {
        let Some(first) = own.first() else {
            return Ok(self.base.clone());
        };
        let allowed = |it: &String| self.allowed.get(it.trim_end_matches('/')).cloned();
        let beside_base = |it: &String| {
            Some(Server {
                url: self.beside_base(it)?,
                client: self.base.client.clone(),
            })
        };
        let chosen = own.iter().find_map(allowed);
        (chosen.or_else(|| own.iter().find_map(beside_base))).ok_or_else(|| {
            format!(
                "it has a server of its own, so add `servers: {{ \"{first}\": ADDRESS }}` to the \
                 connection, with the address that may get the credentials"
            )
        })
    }

    /// If the document's server is `https://a.example/v1` and the base is `http://localhost/x/v1`,
    /// then `https://a.example/v2` is `http://localhost/x/v2`.
    fn beside_base(&self, written: &str) -> Option<Url> {
        let mut url = self.base.url.clone();
        let own = url.join(written).ok()?;
        let path = |url: &Url| url.path().trim_end_matches('/').to_owned();
        let siblings = || (self.replaced.iter()).filter(|it| it.origin() == own.origin());
        if siblings().any(|it| path(it) == path(&own)) {
            return Some(url);
        }
        let prefix = siblings()
            .find_map(|it| Some(path(&url).strip_suffix(&path(it))?.to_owned()))
            .or((own.origin() == url.origin()).then(String::new))?;
        url.set_path(&(prefix + &path(&own)));
        Some(url)
    }
}
