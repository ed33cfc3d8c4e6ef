use rigorrun_systems::mail::{self, Certificate};
use rigorrun_systems::sink::Sink;
use rigorrun_systems::source::Source;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{all, changes, fixture, gap};

fn listen(port: u16) -> Result<Sink, rigorrun_systems::SystemError> {
    mail::listen(
        &Default::default(),
        port,
        None,
        &Certificate::generate().unwrap(),
    )
}

async fn send(mail: &Sink, what: &str) {
    let mut command = tokio::process::Command::new("python3");
    command.args([&fixture("send_mail.py"), &mail.port().to_string(), what]);
    assert!(command.status().await.unwrap().success());
}

/// Sends everything at once, and gives the code of each reply.
async fn pipeline(mail: &Sink, text: &str) -> String {
    let mut stream = tokio::net::TcpStream::connect(("127.0.0.1", mail.port()))
        .await
        .unwrap();
    stream
        .write_all(text.replace('\n', "\r\n").as_bytes())
        .await
        .unwrap();
    let mut replies = String::new();
    stream.read_to_string(&mut replies).await.unwrap();
    let last_lines = replies.lines().filter(|line| &line[3..4] == " ");
    last_lines
        .map(|line| &line[..3])
        .collect::<Vec<_>>()
        .join(" ")
}

fn one_message(data: &str) -> String {
    format!("HELO a\nMAIL FROM:<>\nRCPT TO:<a@b.test>\nDATA\n{data}\n.\nQUIT\n")
}

#[tokio::test]
async fn each_envelope_recipient_is_a_row() {
    let mut mail = listen(0).unwrap();
    send(&mail, "plain").await;
    assert!(all(&mut mail, "mail").await.is_empty());
    assert_eq!(mail.advance().await.unwrap().rows.len(), 2);
    let rows = all(&mut mail, "mail").await;
    let shown: Value = (rows.iter())
        .map(|r| {
            json!([
                r["id"],
                r["recipient"],
                r["sender"],
                r["subject"],
                r["body"]
            ])
        })
        .collect();
    let to = |id: u8, to: &str| json!([id, to, "shop@example.test", "Größe", ".\n..two\nné"]);
    assert_eq!(
        shown,
        json!([to(1, "ana@example.test"), to(2, "zoë@example.test")])
    );
    assert!(!json!(rows).to_string().contains("hunter2"));
    assert_eq!(changes(&mut mail).await, json!([]));
}

#[tokio::test]
async fn a_marker_is_plain_text_in_every_encoding() {
    let mut mail = listen(0).unwrap();
    send(&mail, "encodings").await;
    let arrived = changes(&mut mail).await;
    let rows = arrived.as_array().unwrap();
    assert_eq!(rows.len(), 15);
    for row in rows {
        assert!(row.to_string().contains("zq7-marker-41f9c2"), "{row}");
    }
    assert_eq!(rows[4][1]["body"], "日本 zq7-marker-41f9c2");
}

#[tokio::test]
async fn pipelined_commands_are_answered_in_order() {
    let mut mail = listen(0).unwrap();
    let text = "EHLO a\nAUTH LOGIN\ndQ==\ncA==\nDATA\nRCPT TO:<a@b.test>\nMAIL FROM:<a@b.test>\n\
                RCPT TO:<dropped@b.test>\nRSET\nmail from: <a@b.test> BODY=8BITMIME\n\
                rcpt to:<Kept@b.test>\nDATA\nno headers here\n.\nQUIT\n";
    let codes = "220 250 334 334 235 503 503 250 250 250 250 250 354 250 221";
    assert_eq!(pipeline(&mail, text).await, codes);
    let arrived = changes(&mut mail).await;
    assert_eq!(arrived.as_array().unwrap().len(), 1);
    assert_eq!(arrived[0][1]["recipient"], "kept@b.test");
    assert_eq!(arrived[0][1]["body"], "no headers here");
}

#[tokio::test]
async fn an_oversized_message_is_refused_and_is_a_gap() {
    let mut mail = listen(0).unwrap();
    let codes = pipeline(&mail, &one_message(&"x".repeat(26 << 20))).await;
    assert_eq!(codes, "220 250 250 250 354 552 221");
    assert!(gap(&mut mail).await.contains("over 25 MiB"));
    let codes = pipeline(&mail, "MAIL FROM:<> SIZE=99999999\nQUIT\n").await;
    assert_eq!(codes, "220 552 221");
    gap(&mut mail).await;
}

#[tokio::test]
async fn what_cannot_be_decoded_is_a_row_and_a_gap() {
    let mut mail = listen(0).unwrap();
    for data in [
        "Content-Transfer-Encoding: x-uuencode\n\nbegin 644 a".to_owned(),
        "Content-Type: message/rfc822\n\n".repeat(20_000),
    ] {
        pipeline(&mail, &one_message(&data)).await;
        let changes = mail.advance().await.unwrap();
        assert_eq!((changes.rows.len(), changes.gaps.len()), (1, 1));
    }
}

#[tokio::test]
async fn a_taken_port_says_what_to_do() {
    let first = listen(0).unwrap();
    let error = listen(first.port()).err().unwrap().to_string();
    assert!(error.contains("set another `smtp.port`"), "{error}");
}

#[tokio::test]
async fn a_connection_without_mail_is_a_gap_unless_it_shows_that_none_was_due() {
    let mut mail = listen(0).unwrap();
    for check in [
        "QUIT\n",
        "EHLO a\nNOOP\nQUIT\n",
        "EHLO a\nAUTH PLAIN AGEAYg==\nQUIT\n",
        "GET / HTTP/1.1\n",
    ] {
        pipeline(&mail, check).await;
        assert_eq!(changes(&mut mail).await, json!([]), "{check}");
    }
    for (text, why) in [
        ("EHLO a\nQUIT\n", "`tls: starttls`"),
        ("NOOP\nEHLO a\nQUIT\n", "`tls: starttls`"),
        (
            "EHLO a\nNOOP\nMAIL FROM:<>\nRCPT TO:<a@b.test>\nRSET\nQUIT\n",
            "did not finish",
        ),
        ("EHLO a\nAUTH PLAIN AGEAYg==\nXSEND\nQUIT\n", "refused"),
    ] {
        pipeline(&mail, text).await;
        assert!(gap(&mut mail).await.contains(why), "{text}");
    }
}

#[tokio::test]
async fn a_message_that_stalls_is_a_gap_once() {
    let mut mail = listen(0).unwrap();
    let address = ("127.0.0.1", mail.port());
    let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
    stream.write_all(b"MAIL FROM:<>\r\n").await.unwrap();
    let replies = "220 localhost rigorrun ESMTP\r\n250 OK\r\n";
    stream
        .read_exact(&mut vec![0; replies.len()])
        .await
        .unwrap();
    assert!(gap(&mut mail).await.contains("did not finish"));
    assert_eq!(changes(&mut mail).await, json!([]));
}
