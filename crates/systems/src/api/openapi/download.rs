//! Downloads a document, and the files that it refers to, into one.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use reqwest::Client;
use reqwest::header::{ACCEPT, HeaderMap, LOCATION};
use rigorrun_io::{address, http};
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use serde_json::{Map, Value};
use tempfile::TempDir;
use url::Url;

use super::servers;
use crate::api::caller::{self, CALL_TIME};
use crate::api::config::OpenApiConfig;
use crate::api::document::{self, Document};
use crate::connector::ConnectContext;

/// The key under which the files that a document refers to are kept.
const FILES: &str = "x-referenced-files";
const MAX_FILES: usize = 1_000;

/// A downloaded document.
pub struct DocumentCopy {
    /// With its `base_url`, and a temporary file as its `document`.
    pub config: OpenApiConfig,
    pub text: String,
    /// Its address, without a query.
    pub source: String,
    _folder: TempDir,
}

impl DocumentCopy {
    pub const FILE: &str = "openapi.json";
}

impl OpenApiConfig {
    /// Without `base_url`, the API is at the document's first server. If `document` is an address,
    /// that is left to `download`.
    pub(in crate::api) fn locate(mut self) -> Result<Self> {
        if self.document_address().is_none() {
            let document = Document::open(&self.document).map_err(anyhow::Error::msg)?;
            self.base_url = base_url(&self.base_url, &document, None)?;
        }
        Ok(self)
    }

    fn document_address(&self) -> Option<&str> {
        let written = self.document.to_str()?;
        (written.starts_with("http://") || written.starts_with("https://")).then_some(written)
    }

    /// `None` if `document` is a file.
    pub async fn download(&self, context: &mut ConnectContext<'_>) -> Result<Option<DocumentCopy>> {
        let Some(written) = self.document_address() else {
            return Ok(None);
        };
        let resolve = |written| {
            context
                .user
                .resolve_api_address(written, &self.allowed_hosts)
        };
        let url = caller::address(&resolve(written)?)?;
        let is_at_api = !self.base_url.is_empty()
            && caller::address(&resolve(&self.base_url)?)?.origin() == url.origin();
        let credentials = match is_at_api {
            true => context.use_headers(&self.headers)?,
            false => HeaderMap::new(),
        };
        let client = http::client_with(&url, &context.use_certificates(&self.tls)?);
        let value = fetch_all(client.map_err(anyhow::Error::msg)?, &url, credentials).await?;
        let text = format!("{value:#}\n");
        let name = address::display(&url);
        let document = Document::new(Path::new(&name), value).map_err(anyhow::Error::msg)?;
        let folder = tempfile::tempdir()?;
        let config = Self {
            document: folder.path().join(DocumentCopy::FILE),
            base_url: base_url(&self.base_url, &document, Some(&url))?,
            ..self.clone()
        };
        std::fs::write(&config.document, &text)?;
        Ok(Some(DocumentCopy {
            config,
            text,
            source: name,
            _folder: folder,
        }))
    }
}

/// `given` may be empty. `source` is where the document was downloaded from.
fn base_url(given: &str, document: &Document, source: Option<&Url>) -> Result<String> {
    let first = servers::of_document(document).into_iter().next();
    if !given.is_empty() {
        // Swagger states the path apart from the host, so users often give only the host.
        let path = document.root.value()["basePath"].as_str();
        let is_bare = Url::parse(given).is_ok_and(|it| it.path() == "/" && it.query().is_none());
        return Ok(match path.filter(|it| is_bare && it.starts_with('/')) {
            Some(path) => given.trim_end_matches('/').to_owned() + path.trim_end_matches('/'),
            None => given.into(),
        });
    }
    let ask = |why: String| Diagnostic::new(why).and(Setting::BaseUrl).into();
    let Some(source) = source else {
        let missing = || ask("the document names no server's address; give one with ".into());
        return first.filter(|it| it.contains("://")).ok_or_else(missing);
    };
    match source.join(first.as_deref().unwrap_or("/")) {
        Ok(url) if url.origin() == source.origin() => Ok(address::display(&url)),
        _ => Err(ask(format!(
            "the document names a server at another address than its own, {}; say which API to \
             call with ",
            first.unwrap_or_default()
        ))),
    }
}

async fn fetch_all(client: Client, url: &Url, credentials: HeaderMap) -> Result<Value> {
    let mut download = Download {
        client,
        credentials,
        bytes_left: document::MAX_BYTES as usize,
        urls: vec![url.clone()],
        positions: HashMap::from([(url.clone(), 0)]),
    };
    let mut files = Vec::new();
    while let Some(url) = download.urls.get(files.len()).cloned() {
        ensure!(
            files.len() <= MAX_FILES,
            "the document refers to over {MAX_FILES} files"
        );
        let mut value = download.fetch(&url).await?;
        download.link(&mut value, &url);
        files.push(value);
    }
    let mut root = files.remove(0);
    if let (Some(root), false) = (root.as_object_mut(), files.is_empty()) {
        let numbered = (1..).zip(files).map(|(it, file)| (format!("{it}"), file));
        root.insert(FILES.into(), Map::from_iter(numbered).into());
    }
    Ok(root)
}

struct Download {
    client: Client,
    credentials: HeaderMap,
    bytes_left: usize,
    /// The document, and the files at its origin that it refers to.
    urls: Vec<Url>,
    positions: HashMap<Url, usize>,
}

impl Download {
    async fn fetch(&mut self, url: &Url) -> Result<Value> {
        let name = address::display(url);
        let failed = |why: String| anyhow!("cannot download the OpenAPI document {name}: {why}");
        let lost = |error: reqwest::Error| failed(http::explain(&error));
        let request = (self.client.get(url.clone()).timeout(CALL_TIME))
            .header(ACCEPT, "application/json, application/yaml, */*;q=0.5")
            .headers(self.credentials.clone());
        let mut response = http::send(request).await.map_err(lost)?;
        let status = response.status();
        let location = response.headers().get(LOCATION);
        let target = location.and_then(|it| url.join(it.to_str().ok()?).ok());
        match (status.as_u16(), target) {
            (200, _) => {}
            (401 | 403, _) if self.credentials.is_empty() => bail!(
                Diagnostic::new(format!(
                    "{name} answered {status}. The connection's headers are sent for a document \
                     only at the origin that is given with "
                ))
                .and(Setting::BaseUrl)
            ),
            (300..=399, Some(target)) => {
                let target = address::display(&target);
                bail!(failed(format!(
                    "it redirects to {target}, and a redirect is never followed"
                )))
            }
            _ => bail!(failed(format!("it answered {status}"))),
        }
        let bytes = http::read_body(&mut response, self.bytes_left).await;
        let too_large = || failed(format!("it is over {} MiB", document::MAX_BYTES >> 20));
        let bytes = bytes.map_err(lost)?.ok_or_else(too_large)?;
        self.bytes_left -= bytes.len();
        if bytes.trim_ascii_start().starts_with(b"<") {
            let why = "it is a web page; give the address of the JSON or YAML that the page shows";
            bail!(failed(why.into()));
        }
        document::parse(Path::new(&name), &String::from_utf8_lossy(&bytes))
            .map_err(anyhow::Error::msg)
    }

    /// Points each `$ref` of the file at `url` into the one document, and notes the files to fetch.
    fn link(&mut self, value: &mut Value, url: &Url) {
        match value {
            Value::Object(members) => {
                for (key, member) in members {
                    match member {
                        Value::String(reference) if key == "$ref" => self.relink(reference, url),
                        _ => self.link(member, url),
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|it| self.link(it, url)),
            _ => {}
        }
    }

    fn relink(&mut self, reference: &mut String, from: &Url) {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let Ok(url) = from.join(file) else {
            // It must not be read later as a path on this machine.
            *reference = "#/invalid-reference".into();
            return;
        };
        if url.origin() != from.origin() {
            *reference = format!(
                "{}://{}#{pointer}",
                url.scheme(),
                url.authority().to_owned() + url.path()
            );
            return;
        }
        let position = *self.positions.entry(url.clone()).or_insert_with(|| {
            self.urls.push(url);
            self.urls.len() - 1
        });
        *reference = match position {
            0 => format!("#{pointer}"),
            _ => format!("#/{FILES}/{position}{pointer}"),
        };
    }
}
