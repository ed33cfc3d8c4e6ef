//! One SMTP conversation, in which every sender, recipient and password is accepted.

use std::io::{ErrorKind, Result};
use std::sync::Arc;
use std::time::Duration;

use rigorrun_judge::value::Row;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::message;
use super::progress::{self, Progress};
use super::tls::{Policy, Tls};
use crate::sink::Inbox;

const MAX_MESSAGE_BYTES: usize = 25 << 20;
const MAX_COMMAND_BYTES: usize = 16 << 10;
const MAX_RECIPIENTS: usize = 1_000;
const IDLE_TIME: Duration = Duration::from_secs(300);

const OK: &str = "250 OK";
const TOO_LARGE: &str = "552 The message is too large";

const TLS_HANDSHAKE: u8 = 0x16;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

struct SmtpSession {
    stream: BufReader<Box<dyn Stream>>,
    is_encrypted: bool,
    policy: Arc<Policy>,
    inbox: Inbox,
    /// Identifies the connection in the inbox.
    id: u64,
    progress: Progress,
    sender: Option<String>,
    recipients: Vec<String>,
}

pub(super) async fn serve(stream: TcpStream, inbox: Inbox, policy: Arc<Policy>) {
    let _ = stream.set_nodelay(true);
    let mut session = SmtpSession {
        stream: BufReader::new(Box::new(stream)),
        is_encrypted: false,
        policy,
        id: inbox.open_connection(),
        inbox,
        progress: Progress::default(),
        sender: None,
        recipients: Vec::new(),
    };
    let ended = session.run().await;
    session.progress.has_hung_up = ended.is_err_and(|it| it.kind() != ErrorKind::TimedOut);
    if session.progress.pending == Some(progress::REFUSED_CERTIFICATE) {
        session.policy.note_refusal();
    }
    session.report(false);
    session.inbox.close_connection(session.id);
    let _ = tokio::time::timeout(Duration::from_secs(1), session.stream.shutdown()).await;
}

impl SmtpSession {
    async fn run(&mut self) -> Result<()> {
        if self.policy.setting == Some(Tls::Implicit) {
            self.encrypt().await?;
        }
        self.send("220 localhost rigorrun ESMTP").await?;
        let first = tokio::time::timeout(IDLE_TIME, self.stream.fill_buf()).await??;
        if first.first() == Some(&TLS_HANDSHAKE) {
            self.progress.pending = Some(progress::STARTED_WITH_TLS);
            return Ok(());
        }
        loop {
            let line = self.command().await?;
            let (written, rest) = line.split_once(' ').unwrap_or((&line, ""));
            let verb = written.to_ascii_uppercase();
            // A web page can post to a local port, with commands in its body.
            if matches!(&*verb, "GET" | "HEAD" | "POST") {
                return self.send("421 This is a mail server").await;
            }
            // A mailer that says QUIT and nothing else only wanted the greeting.
            self.progress.has_sent_command |= verb != "QUIT";
            // Some mailers check the certificate after the handshake, so only a command shows trust.
            (self.progress.pending)
                .take_if(|it| *it == progress::REFUSED_CERTIFICATE && verb != "QUIT");
            let reply = match &*verb {
                "EHLO" => &self.greet(written),
                "HELO" | "RSET" => self.reset(),
                "AUTH" => self.authenticate(rest).await?,
                "MAIL" => self.begin(rest),
                "RCPT" => self.add_recipient(rest),
                "DATA" => self.receive().await?,
                "NOOP" => {
                    self.progress.has_pinged = true;
                    OK
                }
                "VRFY" => "252 Any address is accepted",
                "QUIT" => {
                    self.progress.has_quit = true;
                    self.report(false);
                    return self.send("221 Bye").await;
                }
                "STARTTLS" if self.is_encrypted || self.policy.setting == Some(Tls::None) => {
                    "502 STARTTLS is not offered"
                }
                "STARTTLS" if !self.stream.buffer().is_empty() => {
                    "554 Wait for the reply to STARTTLS"
                }
                "STARTTLS" => {
                    self.send("220 Ready for TLS").await?;
                    self.encrypt().await?;
                    continue;
                }
                _ => "502 Unknown command",
            };
            if reply.starts_with(['4', '5']) {
                self.progress
                    .pending
                    .get_or_insert(progress::UNKNOWN_COMMAND);
            }
            self.report(verb != "NOOP");
            self.send(reply).await?;
        }
    }

    fn report(&self, is_new_work: bool) {
        let doubt = self.progress.doubt(&self.policy);
        self.inbox.update_connection(self.id, doubt, is_new_work);
    }

    async fn encrypt(&mut self) -> Result<()> {
        self.reset();
        self.progress.pending = Some(progress::REFUSED_CERTIFICATE);
        self.report(true);
        let plain = std::mem::replace(self.stream.get_mut(), Box::new(tokio::io::empty()));
        let handshake = self.policy.acceptor.accept(plain);
        *self.stream.get_mut() = Box::new(tokio::time::timeout(IDLE_TIME, handshake).await??);
        self.is_encrypted = true;
        Ok(())
    }

    /// Advertises no size limit, since a mailer would then not even try to send a larger message.
    fn greet(&mut self, greeting: &str) -> String {
        self.reset();
        self.progress.has_pinged = false;
        let starttls = match !self.is_encrypted && self.policy.offers_starttls(greeting) {
            true => "250-STARTTLS\r\n",
            false => "",
        };
        format!(
            "250-localhost\r\n250-PIPELINING\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250-SIZE\r\n\
             {starttls}250 AUTH PLAIN LOGIN CRAM-MD5 XOAUTH2"
        )
    }

    async fn send(&mut self, reply: &str) -> Result<()> {
        let line = format!("{reply}\r\n");
        self.stream.write_all(line.as_bytes()).await?;
        self.stream.flush().await
    }

    /// Up to and including the next line feed, or `limit` bytes.
    async fn line(&mut self, limit: usize) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        let mut limited = (&mut self.stream).take(limit as u64);
        match tokio::time::timeout(IDLE_TIME, limited.read_until(b'\n', &mut line)).await?? {
            0 => Err(ErrorKind::UnexpectedEof.into()),
            _ => Ok(line),
        }
    }

    async fn command(&mut self) -> Result<String> {
        let line = self.line(MAX_COMMAND_BYTES).await?;
        if !line.ends_with(b"\n") {
            self.progress
                .pending
                .get_or_insert(progress::UNKNOWN_COMMAND);
            self.send("500 The line is too long").await?;
            return Err(ErrorKind::InvalidData.into());
        }
        Ok(String::from_utf8_lossy(&line).trim().to_owned())
    }

    fn reset(&mut self) -> &'static str {
        self.sender = None;
        self.recipients.clear();
        OK
    }

    async fn authenticate(&mut self, rest: &str) -> Result<&'static str> {
        let mut words = rest.split_whitespace();
        let prompts: &[&str] = match words.next().map(str::to_ascii_uppercase).as_deref() {
            Some("PLAIN" | "XOAUTH2") => &["334 "],
            // "<1@localhost>"
            Some("CRAM-MD5") => &["334 PDFAbG9jYWxob3N0Pg=="],
            // "Username:" and "Password:"
            Some("LOGIN") => &["334 VXNlcm5hbWU6", "334 UGFzc3dvcmQ6"],
            _ => return Ok("504 Unknown mechanism"),
        };
        for prompt in prompts.iter().skip(words.count()) {
            self.send(prompt).await?;
            if self.command().await? == "*" {
                return Ok("501 Cancelled");
            }
        }
        self.progress.is_satisfied = true;
        Ok("235 Accepted")
    }

    fn begin(&mut self, rest: &str) -> &'static str {
        self.reset();
        self.progress.pending = Some(progress::UNFINISHED);
        let Some((sender, parameters)) = path(rest) else {
            return "501 Write MAIL FROM:<address>";
        };
        let size = |word: &str| {
            word.to_ascii_uppercase()
                .strip_prefix("SIZE=")?
                .parse()
                .ok()
        };
        if parameters.split(' ').find_map(size) > Some(MAX_MESSAGE_BYTES) {
            return self.too_large();
        }
        self.sender = Some(sender);
        OK
    }

    fn add_recipient(&mut self, rest: &str) -> &'static str {
        match path(rest).filter(|(recipient, _)| !recipient.is_empty()) {
            _ if self.sender.is_none() => "503 MAIL comes first",
            None => "501 Write RCPT TO:<address>",
            Some(_) if self.recipients.len() >= MAX_RECIPIENTS => {
                self.inbox
                    .record_gap(format!("a message had over {MAX_RECIPIENTS} recipients"));
                "452 Too many recipients"
            }
            Some((recipient, _)) => {
                if !self.recipients.contains(&recipient) {
                    self.recipients.push(recipient);
                }
                OK
            }
        }
    }

    async fn receive(&mut self) -> Result<&'static str> {
        if self.recipients.is_empty() {
            return Ok("503 RCPT comes first");
        }
        self.send("354 End with a line that holds one dot").await?;
        let (mut raw, mut at_start) = (Vec::new(), true);
        loop {
            let piece = self.line(64 << 10).await?;
            self.report(true);
            let text = match piece.as_slice() {
                b".\r\n" | b".\n" if at_start => break,
                [b'.', stuffed @ ..] if at_start => stuffed,
                whole => whole,
            };
            if raw.len() <= MAX_MESSAGE_BYTES {
                raw.extend_from_slice(text);
            }
            at_start = piece.ends_with(b"\n");
        }
        if raw.len() > MAX_MESSAGE_BYTES {
            self.reset();
            return Ok(self.too_large());
        }
        let sender = self.sender.as_deref().unwrap_or_default();
        let (contents, undecoded) = message::decode(&raw);
        let mut row = Row::from_iter([("sender".into(), sender.into())]);
        row.extend(contents);
        let recipients = self.recipients.iter();
        let messages = recipients.map(|it| (Some(it.clone()), row.clone()));
        self.inbox.deliver(messages, undecoded);
        (self.progress.pending, self.progress.is_satisfied) = (None, true);
        Ok(self.reset())
    }

    /// Another server might have delivered it, so it is not the same as no mail.
    fn too_large(&self) -> &'static str {
        let limit = MAX_MESSAGE_BYTES >> 20;
        self.inbox
            .record_gap(format!("a message of over {limit} MiB was refused unread"));
        TOO_LARGE
    }
}

/// The bare address in `FROM:<address> parameters`, and those parameters.
fn path(text: &str) -> Option<(String, &str)> {
    let text = text.split_once(':')?.1.trim();
    let (address, parameters) = match text.split_once('<') {
        Some((_, bracketed)) => bracketed.rsplit_once('>')?,
        None => text.split_once(' ').unwrap_or((text, "")),
    };
    let address = match address.split_once(':') {
        Some((route, address)) if route.starts_with('@') => address,
        _ => address,
    };
    Some((address.trim().to_lowercase(), parameters))
}
