use rigorrun_systems::selection::TableSelection;
use rigorrun_systems::source::Source;

use crate::fixtures::postgres::*;
use crate::support::*;

#[tokio::test]
async fn failures_are_clear_and_quote_no_password() {
    let db = Database::new("").await;
    let (all, place) = (
        TableSelection::default(),
        db.url.rsplit_once('@').unwrap().1,
    );
    let wrong = refusal(connect(&format!("postgres://postgres:hunter2@{place}"), &all).await);
    assert!(wrong.contains("password authentication failed"), "{wrong}");

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let gone = unreachable(connect(&format!("postgres://u:hunter2@{address}/d"), &all).await);
    assert!(gone.contains(&format!("cannot connect to Postgres at {address}/d")));

    let mut messages = vec![wrong, gone, db.source().await.name()];
    for malformed in [
        "postgres://u:12/hunter2@ADDRESS/d",
        "postgres://u:12?a=hunter2@ADDRESS/d",
        "postgres://ADDRESS?user=hunter2@ADDRESS/d",
        "postgres://u:hunter2",
        "mysql://u:hunter2@ADDRESS/d",
        "password=hunter2",
    ] {
        let url = malformed.replace("ADDRESS", &address.to_string());
        messages.push(refusal(connect(&url, &all).await));
    }
    let real = db.url.split([':', '@']).nth(2).unwrap();
    for message in messages {
        assert!(!message.contains("hunter2") && !message.contains(real));
    }
}

#[tokio::test]
async fn urls_as_providers_and_orms_print_them() {
    let db = Database::new("CREATE SCHEMA app; CREATE TABLE app.a (); CREATE TABLE b ()").await;
    let rest = db.url.strip_prefix("postgres").unwrap();
    let neon = "sslmode=require&channel_binding=require";
    let prisma = "schema=app&pgbouncer=true&connection_limit=1";
    for (url, expected) in [
        (format!("postgresql{rest}?{neon}"), ["app.a", "b"]),
        (format!("postgresql+psycopg{rest}\n"), ["app.a", "b"]),
        (format!("jdbc:postgresql{rest}?ssl=true"), ["app.a", "b"]),
        (format!("postgres{rest}?{prisma}"), ["a", "public.b"]),
    ] {
        let source = connect(&url, &TableSelection::default()).await.unwrap();
        assert_eq!(tables(&source), expected);
    }
}

#[tokio::test]
async fn sslmode_means_what_it_means_to_libpq() {
    let db = Database::new("").await;
    let folder = tempfile::tempdir().unwrap();
    let made = std::process::Command::new("openssl")
        .args("req -x509 -nodes -newkey rsa:2048 -subj /CN=ca -keyout key -out other".split(' '))
        .current_dir(&folder)
        .output();
    assert!(made.unwrap().status.success());
    let other = folder.path().join("other").display().to_string();
    let ours = variable("RIGORRUN_TEST_POSTGRES_CA");
    let (named, bare) = ("localhost", "127.0.0.1");
    // `None` is a certificate that is turned down.
    for (host, mode, root, encrypted) in [
        (bare, "disable", "", Some(false)),
        (bare, "allow", "", Some(false)),
        (bare, "prefer", "", Some(true)),
        (bare, "require", "", Some(true)),
        (bare, "require", &other, None),
        (bare, "verify-ca", &ours, Some(true)),
        (bare, "verify-ca", &other, None),
        (bare, "verify-full", &ours, None),
        (named, "verify-full", &ours, Some(true)),
        (named, "verify-full", &other, None),
        (named, "verify-full", "system", None),
        (named, "verify-full", "", None),
    ] {
        let (url, name) = (db.url.replace(bare, host), fresh_name());
        let query = format!("sslmode={mode}&sslrootcert={root}&application_name={name}");
        let url = format!("{url}?hostaddr={bare}&{query}");
        let source = connect(&url, &TableSelection::default()).await;
        let Some(encrypted) = encrypted else {
            assert!(unreachable(source).contains("certificate"), "{query}");
            continue;
        };
        let sql = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
            WHERE application_name = $1";
        let seen: bool = db.admin.query_one(sql, &[&name]).await.unwrap().get(0);
        assert_eq!(seen, encrypted, "{query}");
    }
    for query in ["sslmode=verify", "sslmode=require&sslrootcert=missing"] {
        let why =
            refusal(connect(&format!("{}?{query}", db.url), &TableSelection::default()).await);
        assert!(why.contains("in the database URL"), "{why}");
    }
}

#[tokio::test]
async fn scope_chooses_tables_and_suggests_names() {
    let db = Database::new(
        r#"CREATE SCHEMA billing; CREATE TABLE billing.invoices ();
        CREATE TABLE orders (); CREATE TABLE "billing.invoices" ()"#,
    )
    .await;
    let scoped = async |tables: &[&str], schemas: &[&str], except: &[&str]| {
        let scope = TableSelection {
            tables: names(tables),
            schemas: names(schemas),
            except: names(except),
        };
        connect(&db.url, &scope).await
    };
    let source = scoped(&[], &[], &["orders"]).await.unwrap();
    assert_eq!(
        tables(&source),
        ["\"billing.invoices\"", "billing.invoices"]
    );
    let source = scoped(&[], &["billing"], &[]).await.unwrap();
    assert_eq!(tables(&source), ["billing.invoices"]);
    let source = scoped(&["orders"], &[], &[]).await.unwrap();
    assert_eq!(tables(&source), ["orders"]);
    assert!(refusal(scoped(&["order"], &[], &[]).await).contains("did you mean `orders`?"));
    assert!(refusal(scoped(&[], &["biling"], &[]).await).contains("did you mean `billing`?"));
    assert!(refusal(scoped(&[], &[], &["ordres"]).await).contains("`except`"));
}

#[tokio::test]
async fn a_platforms_own_schemas_are_left_out() {
    let db = Database::new(
        "CREATE SCHEMA auth; CREATE TABLE auth.users (); CREATE TABLE orders ();
        CREATE SCHEMA hdb_catalog; CREATE TABLE hdb_catalog.log ();
        CREATE EXTENSION citext; CREATE TABLE owned (); ALTER EXTENSION citext ADD TABLE owned",
    )
    .await;
    let plain = db.source().await;
    assert_eq!(tables(&plain), ["auth.users", "orders"]);
    assert_eq!(plain.left_out(), ["hdb_catalog"]);

    let role = format!("supabase_{}", db.name);
    let sql = format!("CREATE ROLE {role}; ALTER SCHEMA auth OWNER TO {role}; CREATE SCHEMA vault");
    db.run(&sql).await;
    let hosted = db.source().await;
    assert_eq!(tables(&hosted), ["orders"]);
    assert_eq!(hosted.left_out(), ["auth", "hdb_catalog", "vault"]);

    let scope = TableSelection {
        schemas: names(&["auth"]),
        ..TableSelection::default()
    };
    let asked = connect(&db.url, &scope).await.unwrap();
    assert_eq!(tables(&asked), ["auth.users"]);
}
