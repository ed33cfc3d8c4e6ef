//! The client of a twin's health check and control endpoints.

use std::time::Duration;

use reqwest::header::HOST;
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use rigorrun_io::http;
use rigorrun_io::listen::{Listen, REFUSALS};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use rigorrun_systems::SystemError;

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct TwinClient {
    client: Client,
    name: &'static str,
    pub port: u16,
    key: String,
}

impl TwinClient {
    /// Checks that the twin called `name` is what listens on `port`, before it is sent the key.
    pub async fn connect(name: &'static str, port: u16, key: String) -> Result<Self, SystemError> {
        let loopback = Url::parse("http://127.0.0.1").expect("a valid address");
        let client = http::client(&loopback).map_err(SystemError::Unreachable)?;
        let twin = Self {
            client,
            name,
            port,
            key,
        };
        let health = twin.client.get(format!("{}/health", twin.address()));
        match twin.send::<Value>(health.timeout(TIMEOUT / 10)).await {
            Ok(health) if health["twin"] == name => Ok(twin),
            _ => Err(SystemError::Refused(format!(
                "port {port} is taken by something that is not the {name} twin: stop it, or \
                 pick another port with --port (in a project: `port` in project.yaml)"
            ))),
        }
    }

    /// A twin that was started earlier may refuse the name by which this run's agent calls it.
    pub async fn check_answers_to(&self, listen: &Listen) -> Result<(), SystemError> {
        if *listen == Listen::default() {
            return Ok(());
        }
        let health = self.client.get(format!("{}/health", self.address()));
        let health = health
            .header(HOST, listen.authority(self.port))
            .timeout(TIMEOUT);
        self.send::<Value>(health).await.map(drop).map_err(|_| {
            SystemError::Refused(format!(
                "the {} twin on port {} does not answer to {}: stop it, or start it with {}",
                self.name,
                self.port,
                listen.authority(self.port),
                listen.options().join(" ")
            ))
        })
    }

    /// How many requests it has refused for their host name. `None` if it does not answer.
    pub async fn refusals(&self) -> Option<u64> {
        let health = self.client.get(format!("{}/health", self.address()));
        let response = http::send(health.timeout(TIMEOUT)).await.ok()?;
        match response.headers().get(REFUSALS) {
            Some(count) => count.to_str().ok()?.parse().ok(),
            None => Some(0),
        }
    }

    pub fn address(&self) -> String {
        super::address(self.port)
    }

    pub async fn control<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&rigorrun_judge::value::Row>,
    ) -> Result<T, SystemError> {
        let url = format!("{}/control/{path}", self.address());
        let request = self
            .client
            .request(method, url)
            .bearer_auth(&self.key)
            .timeout(TIMEOUT);
        self.send(body.into_iter().fold(request, RequestBuilder::json))
            .await
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, SystemError> {
        let twin = format!("the {} twin on port {}", self.name, self.port);
        let silent = || SystemError::Unreachable(format!("{twin} does not answer"));
        let mut response = http::send(request).await.map_err(|_| silent())?;
        let body = http::read_body(&mut response, usize::MAX)
            .await
            .ok()
            .flatten()
            .ok_or_else(silent)?;
        let text = || String::from_utf8_lossy(&body).into_owned();
        match response.status() {
            StatusCode::OK => serde_json::from_slice(&body).map_err(|_| silent()),
            StatusCode::UNAUTHORIZED => Err(SystemError::Unreachable(format!(
                "{twin} was started by another user or with another RIGORRUN_HOME: stop it, or \
                 use the same one here"
            ))),
            StatusCode::UNPROCESSABLE_ENTITY => Err(SystemError::Refused(text())),
            status => {
                let why = text();
                Err(SystemError::Unreachable(format!(
                    "{twin} answered {status}: {why}"
                )))
            }
        }
    }
}
