//! Calling the operations of an OpenAPI document.

mod body;
mod download;
mod request;
mod routes;
mod schema;
mod servers;
mod style;
mod tool;

use async_trait::async_trait;
use reqwest::RequestBuilder;
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use rigorrun_io::http::{self, MAX_BODY_BYTES};
use rigorrun_io::redact::KnownSecrets;
use rigorrun_io::retry_after;
use rigorrun_judge::value::Row;
use url::Url;

use super::caller::{Answer, CALL_TIME, Caller, Operation, json_or_text, sent_secrets, too_slow};
use super::config::{Context, OpenApiConfig};
use super::document::Document;
use super::retry::{CallError, Purpose, Retrier};
use crate::SystemError::{self, Refused, Unreachable};
use crate::tools::result_of;
pub use download::DocumentCopy;
use routes::Routes;
use serde_json::Value;
use servers::Servers;

pub(super) struct OpenApi {
    servers: Servers,
    headers: HeaderMap,
    secrets: KnownSecrets,
    operations: Vec<Operation>,
    routes: Routes,
    retrier: Retrier,
}

/// An answer, or the error for a resource that does not exist.
type Rows = Result<Answer, SystemError>;

impl OpenApi {
    pub fn load(config: &OpenApiConfig, context: &Context) -> Result<Self, SystemError> {
        let mut document =
            Document::open(&context.folder.join(&config.document)).map_err(Refused)?;
        let (operations, routes) = routes::of(&mut document, &context.headers).map_err(Refused)?;
        let servers = Servers::new(config, &document, &context.certificates)?;
        let mut headers = context.headers.clone();
        (headers.entry(ACCEPT)).or_insert(HeaderValue::from_static("application/json, */*;q=0.5"));
        Ok(Self {
            secrets: sent_secrets(&context.headers, &servers.base.url),
            servers,
            headers,
            operations,
            routes,
            retrier: Retrier::default(),
        })
    }

    async fn request(
        &self,
        name: &str,
        args: &Row,
        page: Option<&Url>,
        headers: &HeaderMap,
    ) -> Result<Rows, CallError> {
        let refuse = |why: &str| Refused(format!("cannot call {name}: {why}"));
        let route = self
            .routes
            .get(name)
            .ok_or_else(|| refuse("there is no such operation"))?;
        let route = route.as_ref().map_err(|why| refuse(why))?;
        let server = (self.servers.choose(&route.servers)).map_err(|why| refuse(&why))?;
        let mut request =
            request::build(route, &server.url, args, headers).map_err(|why| refuse(&why))?;
        if let Some(page) = page {
            *request.url_mut() = page.clone();
        }
        let request = RequestBuilder::from_parts(server.client, request);
        (tokio::time::timeout(CALL_TIME, self.send(name, request)).await)
            .map_err(|_| too_slow(name))?
    }

    async fn send(&self, name: &str, request: RequestBuilder) -> Result<Rows, CallError> {
        let lost = |error: reqwest::Error| {
            let cause = http::explain(&error);
            Unreachable(format!("{} did not answer {name}: {cause}", self.name()))
        };
        let mut response = http::send(request).await.map_err(lost)?;
        let url = Some(response.url().clone());
        let Some(bytes) = http::read_body(&mut response, MAX_BODY_BYTES)
            .await
            .map_err(lost)?
        else {
            return Err(Unreachable(format!(
                "{name} answered over {} MiB: ask for smaller pages in `args:`",
                MAX_BODY_BYTES >> 20
            ))
            .into());
        };
        let (status, text) = (response.status(), String::from_utf8_lossy(&bytes));
        let said = |more: &str| format!("{name} answered {status}: {more}");
        let retry_after = retry_after::of(response.headers());
        let rows = match status.as_u16() {
            200..=299 => Ok(Ok(Answer {
                body: json_or_text(if text.is_empty() { "null" } else { &text }),
                pieces: 1,
                bytes: bytes.len(),
                headers: std::mem::take(response.headers_mut()),
                url,
            })),
            300..=399 => Err(Unreachable(said(&format!(
                "it leads to {}, and a redirect is never followed, so check `baseUrl:`",
                http::redirect_target(&response).unwrap_or("no address".into())
            )))),
            401 | 403 => Err(Refused(said(
                "check the connection's `headers:` and their secrets",
            ))),
            404 | 410 => Ok(Err(Refused(said(&self.secrets.quote(&text))))),
            408 | 429 | 500.. => Err(Unreachable(said(&self.secrets.quote(&text)))),
            _ => Err(Refused(said(&self.secrets.quote(&text)))),
        };
        rows.map_err(|error| CallError {
            error,
            status: Some(status.as_u16()),
            retry_after,
        })
    }
}

#[async_trait]
impl Caller for OpenApi {
    fn name(&self) -> String {
        format!(
            "the API at {}",
            rigorrun_io::address::display(&self.servers.base.url)
        )
    }

    fn operations(&self) -> &[Operation] {
        &self.operations
    }

    fn secrets(&self) -> &KnownSecrets {
        &self.secrets
    }

    fn last_status(&self) -> Option<u16> {
        self.retrier.last_status()
    }

    async fn look_up(&self, name: &str, args: &Row) -> Result<Option<Answer>, SystemError> {
        let send = || self.request(name, args, None, &self.headers);
        Ok(self.retrier.call(Purpose::Read, send).await?.ok())
    }

    async fn call(
        &self,
        name: &str,
        args: &Row,
        page: Option<&Url>,
        purpose: Purpose,
    ) -> Result<Answer, SystemError> {
        let send = || self.request(name, args, page, &self.headers);
        self.retrier.call(purpose, send).await?
    }

    async fn relay(
        &self,
        name: &str,
        args: &Row,
        credentials: &HeaderMap,
    ) -> Result<Value, SystemError> {
        let headers = if credentials.is_empty() {
            &self.headers
        } else {
            credentials
        };
        let mut operations = self.operations.iter();
        let operation = operations.find(|it| it.listing["name"] == name);
        let unknown = || Refused(format!("cannot call {name}: there is no such operation"));
        let name = &operation.ok_or_else(unknown)?.name;
        let route = self.routes.get(name).and_then(|it| it.as_ref().ok());
        let args = &route.map_or_else(|| args.clone(), |it| it.input.restore(args));
        let answer = self.request(name, args, None, headers).await;
        Ok(result_of(&answer.map_err(|it| it.error)??.body))
    }
}
