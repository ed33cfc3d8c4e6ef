//! An HTTP server that can misbehave in every way that an agent's can.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub bytes: Vec<u8>,
    pub body: Value,
}

/// The bytes that are sent before the connection closes.
pub struct Reply(pub Vec<u8>);

impl Reply {
    pub fn new(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Self {
        let (body, length) = (body.as_ref(), body.as_ref().len());
        let head = format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n"
        );
        Self([head.as_bytes(), body].concat())
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(
            status,
            "content-type: application/json\r\n",
            body.to_string(),
        )
    }

    pub fn says(words: impl AsRef<str>) -> Self {
        Self::json(200, json!({ "message": words.as_ref() }))
    }

    pub fn dropped() -> Self {
        Self(Vec::new())
    }
}

pub struct Server {
    pub port: u16,
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (seen, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let log = seen.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (log, answer) = (log.clone(), answer.clone());
                std::thread::spawn(move || {
                    let Some(request) = read(&stream) else { return };
                    log.lock().unwrap().push(request.clone());
                    let _ = stream.write_all(&answer(&request).0);
                });
            }
        });
        let url = format!("http://127.0.0.1:{port}/");
        Self { port, url, seen }
    }

    /// A server that also answers the probe.
    pub fn agent(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(move |request| match request.body["probe"] == true {
            true => Reply::json(200, json!({ "ok": true })),
            false => answer(request),
        })
    }

    /// Every request but the probes.
    pub fn requests(&self) -> Vec<Request> {
        let mut seen = self.seen.lock().unwrap().clone();
        seen.retain(|request| request.body["probe"] != true);
        seen
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let mut first = head.first()?.split(' ').map(String::from);
    let headers: HashMap<String, String> = (head.iter().filter_map(|line| line.split_once(": ")))
        .map(|(name, value)| (name.to_lowercase(), value.into()))
        .collect();
    let length = headers
        .get("content-length")
        .map_or(0, |it| it.parse().unwrap());
    let mut bytes = vec![0; length];
    reader.read_exact(&mut bytes).ok()?;
    Some(Request {
        method: first.next()?,
        path: first.next()?,
        headers,
        body: serde_json::from_slice(&bytes).unwrap_or_default(),
        bytes,
    })
}
