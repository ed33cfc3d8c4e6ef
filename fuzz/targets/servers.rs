//! The Stripe twin and the mail sink, through their whole protocols.

use std::cell::RefCell;
use std::sync::LazyLock;

use axum::body::{Body, to_bytes};
use axum::http::Request;
use rigorrun_systems::mail::{self, Certificate, Tls};
use rigorrun_systems::sink::Sink;
use rigorrun_systems::source::Source;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tower::ServiceExt;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

/// Each line is `METHOD PATH FORM`, in which `$0`, `$1`… are the ids in the answers so far.
/// Every answer is JSON, and none a server's error.
pub fn stripe(script: &str) {
    let twin = rigorrun_twins::stripe::router("key", Default::default());
    let mut ids: Vec<String> = Vec::new();
    for line in script.lines().take(10) {
        let fill = |line: String, (index, id): (_, &String)| line.replace(&format!("${index}"), id);
        let line = ids.iter().enumerate().fold(line.into(), fill);
        let mut parts = line.splitn(3, ' ');
        let mut part = || parts.next().unwrap_or_default().to_owned();
        let request = Request::builder()
            .method(&*part())
            .uri(format!("/v1/{}", part()))
            .header("authorization", "Bearer sk_test_1")
            .body(Body::from(part()));
        let Some(request) = request
            .ok()
            .filter(|it| !["HEAD", "CONNECT"].contains(&it.method().as_str()))
        else {
            continue;
        };
        RUNTIME.block_on(async {
            let response = twin.clone().oneshot(request).await.unwrap();
            assert!(!response.status().is_server_error());
            let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
            let answer: Value = serde_json::from_slice(&body).unwrap();
            ids.extend(answer["id"].as_str().map(String::from));
        });
    }
}

/// Every line that the sink says starts with a code, and it always lets the client go.
pub fn smtp(conversation: &[u8]) {
    thread_local! {
        static SINK: RefCell<Sink> = RefCell::new(mail::listen(&Default::default(), 0, Some(Tls::None), &Certificate::generate().unwrap()).unwrap());
    }
    let _inside = RUNTIME.enter();
    SINK.with_borrow_mut(|sink| {
        RUNTIME.block_on(async {
            let mut client = TcpStream::connect(("127.0.0.1", sink.port()))
                .await
                .unwrap();
            // Enough to end a message, or a login.
            let whole = [conversation, b"\r\n.\r\nQUIT\r\nQUIT\r\n"].concat();
            client.write_all(&whole).await.unwrap();
            let mut said = Vec::new();
            // It resets a connection that it leaves unread.
            let _ = client.read_to_end(&mut said).await;
            for line in String::from_utf8(said).unwrap().lines() {
                assert!(line[..3].parse::<u16>().is_ok(), "{line}");
            }
            sink.advance().await.unwrap();
        })
    });
}
