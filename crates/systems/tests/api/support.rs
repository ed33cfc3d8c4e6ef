use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponse, Response};
use rigorrun_judge::value::Row;
use rigorrun_systems::api::{Api, ApiError, Context, OpenApiConfig};
use rigorrun_systems::read::CallRead;
use rigorrun_systems::source::{Filter, Source};
use serde_json::{Value, json};

pub const TOKEN: &str = "tok-51d0c7e2";

pub fn fixture(name: &str) -> String {
    format!("{}/tests/api/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn row(value: Value) -> Row {
    serde_json::from_value(value).unwrap()
}

pub fn read(call: &str) -> CallRead {
    CallRead {
        call: call.into(),
        ..CallRead::default()
    }
}

pub fn reply(body: Value) -> Response {
    axum::Json(body).into_response()
}

pub fn authorization() -> HeaderMap {
    let mut value = HeaderValue::try_from(format!("Bearer {TOKEN}")).unwrap();
    value.set_sensitive(true);
    HeaderMap::from_iter([(axum::http::header::AUTHORIZATION, value)])
}

pub async fn all(source: &mut impl Source, table: &str) -> Vec<Row> {
    source
        .select(table, &Filter::All, usize::MAX)
        .await
        .unwrap()
}

/// Advances where no gap is expected, and gives `[old, new]` for each change.
pub async fn changes(source: &mut impl Source) -> Value {
    let changes = source.advance().await.unwrap();
    assert!(changes.gaps.is_empty(), "{:?}", changes.gaps);
    changes.rows.iter().map(|c| json!([c.old, c.new])).collect()
}

/// Advances where one gap and no change is expected.
pub async fn gap(source: &mut impl Source) -> String {
    let changes = source.advance().await.unwrap();
    assert_eq!((changes.rows, changes.gaps.len()), (vec![], 1));
    changes.gaps.into_values().collect()
}

#[derive(Clone)]
pub struct Asked {
    pub method: String,
    pub target: String,
    pub query: HashMap<String, String>,
    pub headers: HeaderMap,
    pub body: String,
}

impl Asked {
    pub fn number(&self, name: &str) -> Option<usize> {
        self.query.get(name).map(|text| text.parse().unwrap())
    }
}

pub struct Server {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
    pub folder: tempfile::TempDir,
}

impl Server {
    pub async fn start(answer: impl FnMut(&Asked) -> Response + Send + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (asked, answer) = (
            Arc::<Mutex<Vec<_>>>::default(),
            Arc::new(Mutex::new(answer)),
        );
        let log = Arc::clone(&asked);
        let handle = move |request: Request| async move {
            let (parts, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let query = parts.uri.query().unwrap_or_default().as_bytes();
            let asked = Asked {
                method: parts.method.to_string(),
                target: parts.uri.to_string(),
                query: url::form_urlencoded::parse(query).into_owned().collect(),
                headers: parts.headers,
                body: String::from_utf8(body.into()).unwrap(),
            };
            log.lock().unwrap().push(asked.clone());
            answer.lock().unwrap()(&asked)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self {
            url,
            asked,
            folder: tempfile::tempdir().unwrap(),
        }
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    pub async fn open(&self, document: &str, reads: Vec<CallRead>) -> Result<Api, ApiError> {
        let config = OpenApiConfig {
            document: document.into(),
            base_url: self.url.clone(),
            ..OpenApiConfig::default()
        };
        let context = Context {
            folder: self.folder.path().into(),
            headers: authorization(),
            ..Context::default()
        };
        Api::openapi(&config, &context, reads).await
    }

    /// Opens an API of one operation, `listNotes`, which takes these query parameters.
    pub async fn notes(&self, parameters: &[&str], reads: Vec<CallRead>) -> Result<Api, ApiError> {
        let parameters: Value = (parameters.iter())
            .map(|name| json!({"name": name, "in": "query"}))
            .collect();
        let get = json!({"operationId": "listNotes", "parameters": parameters});
        let document = json!({"openapi": "3.0.3", "paths": {"/notes": {"get": get}}});
        std::fs::write(self.folder.path().join("api.json"), document.to_string()).unwrap();
        self.open("api.json", reads).await
    }
}
