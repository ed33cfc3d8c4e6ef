//! The client of a twin's health check and keyed control side.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use rigorrun_systems::SystemError;

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Twin {
    client: Client,
    name: &'static str,
    port: u16,
    key: String,
}

impl Twin {
    /// Checks that the twin called `name` is what listens on `port`, before it is sent the key.
    pub async fn find(name: &'static str, port: u16, key: String) -> Result<Self, SystemError> {
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(PATIENCE)
            .build()
            .map_err(|error| SystemError::Unreachable(error.to_string()))?;
        let twin = Self {
            client,
            name,
            port,
            key,
        };
        let health = twin.client.get(format!("{}/health", twin.address()));
        match twin.send::<Value>(health.timeout(PATIENCE / 10)).await {
            Ok(health) if health["twin"] == name => Ok(twin),
            _ => Err(SystemError::Refused(format!(
                "port {port} is taken by something that is not the {name} twin: stop it, or \
                 pick another port with --port (in a project: `port` in project.yaml)"
            ))),
        }
    }

    pub(crate) fn address(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub(crate) async fn control<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&rigorrun_judge::value::Row>,
    ) -> Result<T, SystemError> {
        let url = format!("{}/control/{path}", self.address());
        let request = self.client.request(method, url).bearer_auth(&self.key);
        self.send(body.into_iter().fold(request, RequestBuilder::json))
            .await
    }

    /// One stateless MCP request, and its result.
    pub(crate) async fn mcp(
        &self,
        method: &str,
        params: Value,
        headers: HeaderMap,
    ) -> Result<Value, SystemError> {
        let request = (self.client.post(format!("{}/mcp", self.address())))
            .header("accept", "application/json, text/event-stream")
            .headers(headers)
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        Ok(self.send::<Value>(request).await?["result"].take())
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, SystemError> {
        let twin = format!("the {} twin on port {}", self.name, self.port);
        let silent = |_| SystemError::Unreachable(format!("{twin} does not answer"));
        let response = request.send().await.map_err(silent)?;
        match response.status() {
            StatusCode::OK => response.json().await.map_err(silent),
            StatusCode::UNAUTHORIZED => Err(SystemError::Unreachable(format!(
                "{twin} was started by another user or with another RIGORRUN_HOME: stop it, or \
                 use the same one here"
            ))),
            StatusCode::UNPROCESSABLE_ENTITY => {
                Err(SystemError::Refused(response.text().await.map_err(silent)?))
            }
            status => {
                let why = response.text().await.map_err(silent)?;
                Err(SystemError::Unreachable(format!(
                    "{twin} answered {status}: {why}"
                )))
            }
        }
    }
}
