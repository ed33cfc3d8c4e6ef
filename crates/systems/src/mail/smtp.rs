//! One SMTP conversation, in which every sender, recipient and password is accepted.

use std::io::{ErrorKind, Result};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::Inbox;

const MAX_MESSAGE_BYTES: usize = 25 << 20;
const MAX_COMMAND_BYTES: usize = 16 << 10;
const MAX_RECIPIENTS: usize = 1_000;
const IDLE_TIME: Duration = Duration::from_secs(300);

const OK: &str = "250 OK";
const TOO_LARGE: &str = "552 The message is too large";

struct Session {
    stream: BufReader<TcpStream>,
    inbox: Inbox,
    sender: Option<String>,
    recipients: Vec<String>,
}

pub(super) async fn serve(stream: TcpStream, inbox: Inbox) -> Result<()> {
    stream.set_nodelay(true)?;
    let stream = BufReader::new(stream);
    let mut session = Session {
        stream,
        inbox,
        sender: None,
        recipients: Vec::new(),
    };
    session.say("220 localhost rigorrun ESMTP").await?;
    loop {
        let line = session.command().await?;
        let (verb, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let reply = match verb.to_ascii_uppercase().as_str() {
            "EHLO" => {
                session.reset();
                &format!(
                    "250-localhost\r\n250-PIPELINING\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n\
                     250-SIZE {MAX_MESSAGE_BYTES}\r\n250 AUTH PLAIN LOGIN"
                )
            }
            "HELO" | "RSET" => session.reset(),
            "AUTH" => session.authenticate(rest).await?,
            "MAIL" => session.begin(rest),
            "RCPT" => session.add_recipient(rest),
            "DATA" => session.receive().await?,
            "NOOP" => OK,
            "VRFY" => "252 Any address is accepted",
            "QUIT" => return session.say("221 Bye").await,
            // A web page can post to a local port, with commands in its body.
            "GET" | "POST" => return session.say("421 This is a mail server").await,
            "STARTTLS" => "502 TLS is not offered: turn it off for this server",
            _ => "502 Unknown command",
        };
        session.say(reply).await?;
    }
}

impl Session {
    async fn say(&mut self, reply: &str) -> Result<()> {
        self.stream
            .write_all(format!("{reply}\r\n").as_bytes())
            .await
    }

    /// Up to and with the next line feed, or `limit` bytes.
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
            self.say("500 The line is too long").await?;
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
            Some("PLAIN") => &["334 "],
            // "Username:" and "Password:"
            Some("LOGIN") => &["334 VXNlcm5hbWU6", "334 UGFzc3dvcmQ6"],
            _ => return Ok("504 Use PLAIN or LOGIN"),
        };
        for prompt in prompts.iter().skip(words.count()) {
            self.say(prompt).await?;
            if self.command().await? == "*" {
                return Ok("501 Cancelled");
            }
        }
        Ok("235 Accepted")
    }

    fn begin(&mut self, rest: &str) -> &'static str {
        self.reset();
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
                    .missed(format!("a message had over {MAX_RECIPIENTS} recipients"));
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
        self.say("354 End with a line that holds one dot").await?;
        let (mut raw, mut at_start) = (Vec::new(), true);
        loop {
            let piece = self.line(64 << 10).await?;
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
        self.inbox.deliver(sender, &self.recipients, &raw);
        Ok(self.reset())
    }

    /// Another server might have delivered it, so it is not the same as no mail.
    fn too_large(&self) -> &'static str {
        let limit = MAX_MESSAGE_BYTES >> 20;
        self.inbox
            .missed(format!("a message of over {limit} MiB was refused unread"));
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
