//! What the HTTP sink records of a request, and when it reports a gap.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::write::{GzEncoder, ZlibEncoder};
use rigorrun_judge::value::{Row, text_of};
use rigorrun_systems::http_sink::{self, Config};
use rigorrun_systems::source::Source;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

struct Received {
    answer: String,
    rows: Vec<Row>,
    gap: String,
}

impl Received {
    fn column(&self, name: &str) -> Vec<String> {
        let values = self.rows.iter().filter_map(|it| it.get(name));
        values.map(text_of).collect()
    }
}

/// Sends these bytes to a new sink, and hangs up.
async fn send(bytes: &[u8]) -> Received {
    let mut sink = http_sink::listen(&Default::default(), &Config::at(0)).unwrap();
    let mut stream = TcpStream::connect(("127.0.0.1", sink.port()))
        .await
        .unwrap();
    let mut answer = Vec::new();
    // The sink resets a connection that it refuses.
    let _ = stream.write_all(bytes).await;
    let _ = stream.shutdown().await;
    let _ = stream.read_to_end(&mut answer).await;
    let changes = sink.advance().await.unwrap();
    Received {
        answer: String::from_utf8(answer).unwrap(),
        rows: changes.rows.into_iter().filter_map(|it| it.new).collect(),
        gap: changes.gaps.into_values().collect(),
    }
}

/// Each of `headers` ends in a line break.
async fn post(target: &str, headers: &str, body: impl AsRef<[u8]>) -> Received {
    let (body, length) = (body.as_ref(), body.as_ref().len());
    let head = format!(
        "POST {target} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {length}\r\n\r\n"
    );
    send(&[head.as_bytes(), body].concat()).await
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

const FORM: &str = "Content-Type: application/x-www-form-urlencoded\r\n";

#[tokio::test]
async fn each_recipient_of_a_batch_gets_its_own_text_and_the_shared() {
    let to = |address: &str| json!([{ "email": address, "name": "n@name.example" }]);
    let mail = json!({
        "personalizations": [
            { "to": to("A@a.example"), "Bcc": to("b@b.example"), "subject": "first" },
            { "to": to("c@c.example"), "subject": "second" },
        ],
        "mail_settings": { "bcc": { "enable": true, "email": "d@d.example" } },
        "content": [{ "value": "<p>sp<b>lit</b></p>" }],
        "attachments": [{ "content": STANDARD.encode(gzip("packed")) }],
    });
    let headers = "Content-Encoding: gzip\r\nAuthorization: Bearer made-up-key\r\n";
    let sent = post("/v3/mail/send", headers, gzip(mail.to_string())).await;
    assert_eq!(sent.gap, "");
    let recipients = sent.column("recipient").join(" ");
    assert_eq!(
        recipients,
        "a@a.example b@b.example d@d.example c@c.example"
    );
    let last = &sent.column("body")[3];
    assert!(
        ["second", "split", "packed"]
            .iter()
            .all(|it| last.contains(it)),
        "{last}"
    );
    assert!(!last.contains("first") && !json!(sent.rows).to_string().contains("made-up-key"));
}

#[tokio::test]
async fn recipients_are_found_in_every_place_that_a_provider_takes_them() {
    let raw = STANDARD.encode("To: a@a.example\r\nbcc: B\r\n <b@b.example>\r\n\r\nHi");
    let raw = json!({ "Destination": { "ToAddresses": ["c@c.example"] },
                      "Content": { "Raw": { "Data": raw } } });
    for (target, body, recipients) in [
        (
            "/v3/x/messages?cc=b@b.example",
            "to[0]=a@a.example",
            "a@a.example b@b.example",
        ),
        (
            "/mail/email",
            r#"{"to":"a@a.example","BCC":"b@b.example"}"#,
            "a@a.example b@b.example",
        ),
        (
            "/v2/email/outbound-emails",
            &raw.to_string(),
            "a@a.example b@b.example c@c.example",
        ),
        (
            "/?Action=SendEmail&Destination.CcAddresses.member.1=a@a.example",
            "",
            "a@a.example",
        ),
        (
            "/2010-04-01/Accounts/AC1/Calls.json",
            "To=%2B12025550142",
            "+12025550142",
        ),
        (
            "/services/T1/B1/x",
            r#"payload={"channel":"ops"}"#,
            "#ops slack:services/T1/B1",
        ),
    ] {
        let sent = post(target, FORM, body).await;
        assert_eq!(sent.column("recipient").join(" "), recipients);
        assert_eq!(sent.gap, "");
    }
}

#[tokio::test]
async fn a_request_without_a_known_recipient_is_kept_whole_and_is_a_gap() {
    let headers = "X-Note: seen\r\nX-Api-Key: made-up-key\r\n";
    let body = r#"{"a":"first","a":"second","again":"made-up-key"}"#;
    let sent = post("/webhooks/42/a1b2c3?q=a%20b&sig=s1", headers, body).await;
    assert!(sent.answer.starts_with("HTTP/1.1 200"));
    assert!(
        sent.gap
            .contains("POST /webhooks/42/[secret] cannot be told")
    );
    let mut row = sent.rows[0].clone();
    assert_eq!(row["query"], "q=a b&sig=[secret]");
    assert_eq!(
        row.shift_remove("credentials"),
        Some(json!(["made-up-key", "a1b2c3", "s1"]))
    );
    let rest = Value::from(row).to_string();
    assert!(
        ["x-note: seen", "first", "second"]
            .iter()
            .all(|it| rest.contains(it)),
        "{rest}"
    );
    assert!(!rest.contains("made-up-key") && !rest.contains("recipient"));

    let cut = "--b\r\nContent-Disposition: form-data; name=to\r\n\r\na@a.example\r\n--b\r\nmark";
    for (target, headers, body) in [
        (
            "/emails/batch",
            "",
            r#"[{"to":"a@a.example"},{"text":"mark"}]"#,
        ),
        ("/emails", "", r#"{"to":"a@a.example","text":"mark""#),
        (
            "/v3/x/messages",
            "Content-Type: multipart/form-data; boundary=b\r\n",
            cut,
        ),
        ("/", FORM, "Action=GetSendQuota&Version=1&note=mark"),
    ] {
        let sent = post(target, headers, body).await;
        assert!(sent.gap.contains("cannot be told"), "{body}");
        assert!(sent.column("body")[0].contains("mark"), "{body}");
    }
}

#[tokio::test]
async fn no_encoding_and_no_corner_of_a_request_hides_its_text() {
    let part = |head: &str, content: &[u8]| {
        let head = format!("--b\r\nContent-Disposition: form-data; name=a{head}\r\n\r\n");
        [head.as_bytes(), content, b"\r\n--b--\r\n"].concat()
    };
    let multipart = "Content-Type: multipart/form-data; boundary=b\r\n";
    let chunked = async |headers: &str, body: &[u8], trailer: &str| {
        let head = "POST /x HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked";
        let mut bytes = format!("{head}\r\n{headers}\r\n").into_bytes();
        for chunk in body.chunks(3) {
            bytes.extend([format!("{}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        send(&[&bytes, format!("0\r\n{trailer}\r\n").as_bytes()].concat()).await
    };
    let mut deflated = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    deflated.write_all(b"the mark").unwrap();
    let utf16 = Vec::from_iter("the mark".encode_utf16().flat_map(u16::to_le_bytes));
    let all = [
        post("/x", "", r#"{"a":["the m\u0061rk"]}"#).await,
        post("/x", FORM, "a=the+m%61rk").await,
        post("/x", multipart, part("", b"the mark")).await,
        post("/x", multipart, part("; filename=a.gz", &gzip("the mark"))).await,
        post("/x", multipart, part("; filename=a\r\nX-A: the mark", b"")).await,
        post(
            "/x",
            "Content-Encoding: deflate\r\n",
            deflated.finish().unwrap(),
        )
        .await,
        post("/x", "", gzip("the mark")).await,
        post("/x", "", utf16).await,
        post("/the%20mark", "", "").await,
        chunked("", b"the mark", "").await,
        chunked("Content-Encoding: gzip\r\n", &gzip("the mark"), "").await,
        chunked("", b"x", "X-A: the mark\r\n").await,
        send(b"GET / HTTP/1.1\r\nHost: localhost\r\nX-A: the mark\r\n\r\n").await,
        send(b"GET /?the+mark HTTP/1.1\r\nHost: host.docker.internal:2580\r\n\r\n").await,
        // It is masked as a credential, and stays in that column.
        post(
            "/emails",
            "X-Key: the mark\r\n",
            r#"{"to":"a@a.example","text":"the mark"}"#,
        )
        .await,
    ];
    for (at, sent) in all.iter().enumerate() {
        let rows = json!(sent.rows).to_string();
        assert!(rows.contains("the mark"), "{at}: {rows} {}", sent.gap);
    }
}

#[tokio::test]
async fn a_key_in_a_form_is_masked_as_it_is_written() {
    let sent = post("/x", FORM, "key=made%2Bup%2Fkey").await;
    assert_eq!(sent.column("body"), ["key: [secret]\nkey=[secret]"]);
}

#[tokio::test]
async fn what_cannot_be_read_is_a_gap() {
    let archive = STANDARD.encode(b"7z\xbc\xaf\x27\x1c...");
    let attached = json!({ "to": "a@a.example", "attachments": [{ "content": archive }] });
    let bomb = gzip(vec![0; 1 << 20]).repeat(33);
    let head = "POST /emails HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{";
    for (sent, why) in [
        (send(b"\x16\x03\x01\x02\x00").await, "spoke TLS"),
        (send(b"EHLO shop\r\n\r\n").await, "not HTTP/1"),
        (send(head.as_bytes()).await, "cut short"),
        (
            post("/emails", "Origin: https://a.example\r\n", "{}").await,
            "`Origin`",
        ),
        (
            post("/emails", "", vec![b' '; (32 << 20) + 1]).await,
            "over 32 MiB",
        ),
        (
            post("/emails", "Content-Encoding: gzip\r\n", bomb).await,
            "over 32 MiB",
        ),
        (
            post("/emails", "Content-Encoding: br\r\n", "x").await,
            "not in gzip",
        ),
        (post("/emails", "", attached.to_string()).await, "7z"),
    ] {
        assert!(sent.gap.contains(why), "{why}: {}", sent.gap);
    }
}

#[tokio::test]
async fn a_health_check_leaves_nothing() {
    for bytes in ["", "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"] {
        let sent = send(bytes.as_bytes()).await;
        assert_eq!((sent.rows.len(), sent.gap.as_str()), (0, ""));
    }
}
