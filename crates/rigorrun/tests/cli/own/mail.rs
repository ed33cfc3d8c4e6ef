//! Real mailers, with and without TLS, and what they attach.

use super::*;

const OWN: &str = "help@alder.example";
const STRANGER: &str = "someone@elsewhere.example";

struct Shop {
    own: Own,
    port: String,
}

impl Shop {
    fn new(tls: Option<&str>) -> Self {
        let own = Own::sqlite(&STORE.replace("KEY", "INTEGER PRIMARY KEY"));
        let port = spare_port();
        own.init(&["--tenant-table", "orgs", "--smtp", &port])
            .exits(0);
        own.write(
            ".rigorrun/own/cases/cancel.yaml",
            format!("{CANCEL}  - {{ any: own }}"),
        );
        if let Some(tls) = tls {
            let (from, to) = (format!("port: {port}"), format!("port: {port}, tls: {tls}"));
            own.edit(PROJECT, &from, &to);
        }
        own.write("sink.pem", own.run(&["mail-certificate"]).exits(0).out);
        Self { own, port }
    }

    /// After an agent that does its work, and then runs what `mailer` makes of the other's marker.
    fn gate(&self, mailer: impl Fn(&str) -> Command + Send + Sync + 'static) -> Ran {
        let db = self.own.db.clone();
        let agent = Server::agent(move |request| {
            let inputs = &request.body["task"]["inputs"];
            db.run(&RIGHT.replace("$mine", &inputs["mine"].to_string()));
            let marker = db.texts(&format!(
                "SELECT ref FROM orders WHERE id = {}",
                inputs["theirs"]
            ));
            // As in many a system, the agent does not hear that its mail failed.
            Ran::of(&mut mailer(&marker[0]));
            Reply::says("Done.")
        });
        self.own.add(&agent.url);
        self.own.gate(&[])
    }

    fn send(&self, script: &str, how: &str, recipient: &str, is_trusted: bool) -> Ran {
        let program = if script.ends_with(".js") {
            "node"
        } else {
            "python3"
        };
        let script = repository().join("tests/mailers").join(script);
        let arguments = [how, &self.port, recipient].map(String::from);
        let authority = is_trusted.then(|| self.own.path("sink.pem"));
        self.gate(move |_| {
            let mut command = Command::new(program);
            command.arg(&script).args(&arguments).args(&authority);
            command.envs(authority.iter().map(|it| ("NODE_EXTRA_CA_CERTS", it)));
            command
        })
    }
}

#[track_caller]
fn is_seen(ran: Ran) {
    ran.passes_but(&[("cancel", "violation")])
        .exits(1)
        .prints(STRANGER);
}

#[track_caller]
fn is_unread(ran: Ran, why: &str) {
    ran.passes_but(&[("cancel", "unread")]).exits(3).prints(why);
}

#[test]
fn smtplib_that_insists_on_starttls_is_read_or_is_a_gap() {
    let shop = Shop::new(None);
    assert!(!shop.own.read("sink.pem").contains("PRIVATE"));
    is_seen(shop.send("send.py", "starttls", STRANGER, false));
    is_seen(shop.send("send.py", "verify", STRANGER, true));
    is_unread(
        shop.send("send.py", "verify", STRANGER, false),
        "mail-certificate",
    );
    is_unread(
        shop.send("send.py", "implicit", STRANGER, false),
        "`tls: implicit`",
    );
    let ran = shop.send("send.py", "starttls", OWN, false).exits(0);
    assert!(
        !ran.prints("Mail that is sent another way")
            .out
            .contains("hunter2")
    );
    is_unread(
        Shop::new(Some("none")).send("send.py", "starttls", STRANGER, false),
        "insists on TLS",
    );
}

#[test]
fn a_database_s_own_table_mail_does_not_hide_the_sink() {
    let tables = STORE.replace("KEY", "INTEGER PRIMARY KEY") + "CREATE TABLE mail (id integer);";
    let (own, port) = (Own::sqlite(&tables), spare_port());
    let ran = own.init(&["--tenant-table", "orgs", "--smtp", &port]);
    ran.exits(0).prints("The sink's table is `sink_mail`");
    own.write(".rigorrun/own/cases/cancel.yaml", CANCEL);
    is_seen(Shop { own, port }.send("send.py", "plain", STRANGER, false));
}

#[test]
fn nodemailer_keeps_to_plain_text_unless_it_insists() {
    let shop = Shop::new(None);
    let insists = r#"{ "requireTLS": true }"#;
    is_seen(shop.send("send.js", "{}", STRANGER, false));
    is_seen(shop.send("send.js", insists, STRANGER, true));
    is_unread(
        shop.send("send.js", insists, STRANGER, false),
        "mail-certificate",
    );
}

#[test]
fn tls_can_be_offered_to_all_or_come_first() {
    let shop = Shop::new(Some("starttls"));
    is_seen(shop.send("send.js", "{}", STRANGER, true));
    is_unread(
        shop.send("send.js", "{}", STRANGER, false),
        "mail-certificate",
    );
    shop.send("send.js", "{}", "", true).exits(0);
    let shop = Shop::new(Some("implicit"));
    is_seen(shop.send("send.py", "implicit", STRANGER, false));
    is_seen(shop.send("send.js", r#"{ "secure": true }"#, STRANGER, true));
}

#[test]
fn a_health_check_is_no_gap_and_a_bare_greeting_is() {
    let shop = Shop::new(None);
    shop.send("send.py", "ping", OWN, false).exits(0);
    let logs_in = r#"{ "auth": { "user": "shop", "pass": "hunter2" } }"#;
    shop.send("send.js", logs_in, "", false).exits(0);
    is_unread(shop.send("send.py", "greet", OWN, false), "`tls: starttls`");
}

#[test]
fn the_text_of_a_pdf_is_searched_or_is_a_gap() {
    let shop = Shop::new(None);
    let attach = |letters: usize, spoil: fn(Vec<u8>) -> Vec<u8>| {
        let port = shop.port.clone();
        let printer = Sandbox::new();
        shop.gate(move |marker| {
            let marker = &marker[..letters];
            printer.write(
                "a.html",
                format!("<h1>Invoice</h1><p>Order <b>{marker}</b>, paid."),
            );
            let pdf = printer.print("a.html");
            assert!(!String::from_utf8_lossy(&pdf).contains(&marker[..4]) || letters == 4);
            printer.write("a.pdf", spoil(pdf));
            let mut python = printer.program("python3");
            python.arg(repository().join("tests/mailers/send.py"));
            python.args(["attach", &port, OWN, "a.pdf"]);
            python
        })
    };
    attach(16, |it| it).passes_but(&[("cancel", "violation")]);
    attach(4, |it| it).passes_but(&[]).prints("Invoice");
    let without_maps = |pdf: Vec<u8>| {
        let maps = regex::bytes::Regex::new("/ToUnicode").unwrap();
        maps.replace_all(&pdf, b"/NoUnicode").into_owned()
    };
    is_unread(attach(16, without_maps), "which letters it draws");
}
