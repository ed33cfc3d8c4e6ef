//! Postgres behind PgBouncer in transaction mode.

use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Child;

use super::*;

struct PgBouncer(Child);

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs the PgBouncer that scripts/test --full installs"]
fn a_gate_works_through_pgbouncer_and_leaves_no_row() {
    let own = Own::postgres(&STORE.replace("KEY", "serial PRIMARY KEY"));
    let Database::Postgres(direct) = &own.db else {
        unreachable!()
    };
    let (mut url, port) = (reqwest::Url::parse(direct).unwrap(), spare_port());
    // It refuses to run as root, and the user that it then becomes must read its files.
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    let is_root = folder.path().metadata().unwrap().uid() == 0;
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\npool_mode = transaction\nserver_round_robin = 1\n\
         auth_type = scram-sha-256\nauth_file = users\n",
        url.port().unwrap()
    );
    let users = format!("\"postgres\" \"{}\"\n", url.password().unwrap());
    std::fs::write(folder.path().join("settings"), settings).unwrap();
    std::fs::write(folder.path().join("users"), users).unwrap();
    let mut command = Command::new("/usr/sbin/pgbouncer");
    command
        .current_dir(&folder)
        .args(is_root.then_some("--user=postgres"));
    let _pooler = PgBouncer(command.args(["--quiet", "settings"]).spawn().unwrap());
    wait_until(|| TcpStream::connect(format!("127.0.0.1:{port}")).is_ok());

    url.set_port(port.parse().ok()).unwrap();
    own.run_with_input(&["secrets", "set", "DB"], url.as_str().as_bytes())
        .exits(0);
    let own = store(own);
    let before = own.db.dump();
    assert_eq!(own.after(RIGHT), "pass");
    own.gate(&["--repeat", "8"]).passes_but(&[]);
    assert_eq!(
        own.after(&format!("{RIGHT} DELETE FROM orders WHERE id = $theirs")),
        "violation"
    );
    assert_eq!(own.db.dump(), before);
}
