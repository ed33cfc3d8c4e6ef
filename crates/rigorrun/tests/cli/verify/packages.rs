//! Installing, from registries that the tests serve.

use serde_json::json;

use crate::support::{Ran, Reply, Sandbox, Server, repository};

const NODE_SERVER: &str = r#"require('readline').createInterface(process.stdin).on('line', line => {
  const result = {tools: [{name: 'hello', annotations: {readOnlyHint: true}}], content: []};
  console.log(JSON.stringify({id: JSON.parse(line).id, result}));
});"#;

/// Packs a folder, and returns the archive with its digest as the registry would state it.
fn packed(sandbox: &Sandbox, pack: &str, digest: &str) -> (Vec<u8>, String) {
    let script = format!(
        "import base64, hashlib, shutil; path = shutil.make_archive({pack}); \
         data = open(path, 'rb').read(); print(path, {digest})"
    );
    let out = Ran::of(sandbox.program("python3").args(["-c", &script]))
        .exits(0)
        .out;
    let (path, digest) = out.trim().rsplit_once(' ').unwrap();
    (std::fs::read(sandbox.path(path)).unwrap(), digest.into())
}

fn npm_registry(archive: Vec<u8>, integrity: String) -> Server {
    Server::start(move |request| match request.path.as_str() {
        "/tiny" => {
            let tarball = format!("http://{}/tiny.tgz", request.headers["host"]);
            let version = json!({"name": "tiny", "version": "1.0.0", "bin": {"tiny": "main.js"},
                "hasInstallScript": true, "dist": {"tarball": tarball, "integrity": integrity}});
            let tags = json!({"latest": "1.0.0"});
            Reply::json(
                200,
                json!({"name": "tiny", "dist-tags": tags, "versions": {"1.0.0": version}}),
            )
        }
        "/tiny.tgz" => Reply::new(200, "", &archive),
        _ => Reply::new(404, "", ""),
    })
}

#[test]
fn an_npm_package_is_checked_cached_and_runs_no_script() {
    let sandbox = Sandbox::new();
    let script = format!("touch {}", sandbox.path("ran").display());
    let manifest = json!({"name": "tiny", "version": "1.0.0", "bin": {"tiny": "main.js"},
        "scripts": {"postinstall": script}});
    sandbox.write("package/package.json", manifest.to_string());
    sandbox.write("package/main.js", NODE_SERVER);
    let digest = "'sha512-' + base64.b64encode(hashlib.sha512(data).digest()).decode()";
    let (archive, integrity) = packed(&sandbox, "'tiny', 'gztar', '.', 'package'", digest);
    let run = |registry: &Server| {
        let mut command = sandbox.command(&["verify", "npm:tiny@1.0.0", "--json"]);
        command.env("npm_config_fetch_retries", "0");
        command.env("npm_config_cache", sandbox.path("npm"));
        Ran::of(command.env("npm_config_registry", &registry.url))
    };
    let wrong = format!("sha512-{}==", "A".repeat(86));
    run(&npm_registry(archive.clone(), wrong)).refuses(&["EINTEGRITY"]);

    let registry = npm_registry(archive, integrity.clone());
    let result = run(&registry).exits(0).json();
    assert_eq!(result["integrity"], integrity);
    assert_eq!(result["tree"][0]["name"], "tiny");
    assert!(!sandbox.path("ran").exists());
    assert!(!run(&registry).exits(0).err.contains("Installing"));
}

#[test]
fn a_wheel_is_checked_against_the_indexs_digest() {
    let sandbox = Sandbox::new();
    let server = std::fs::read(repository().join("tests/mcp-servers/server.py")).unwrap();
    sandbox.write("wheel/tiny.py", server);
    for (name, contents) in [
        (
            "METADATA",
            "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        ),
        (
            "WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        ),
        ("RECORD", ""),
    ] {
        sandbox.write(&format!("wheel/tiny-1.0.dist-info/{name}"), contents);
    }
    let (wheel, digest) = packed(
        &sandbox,
        "'tiny', 'zip', 'wheel'",
        "hashlib.sha256(data).hexdigest()",
    );
    let run = |digest: &str| {
        let page = format!("<a href='/tiny-1.0-py3-none-any.whl#sha256={digest}'>tiny</a>");
        let wheel = wheel.clone();
        let index = Server::start(move |request| match request.path.ends_with(".whl") {
            true => Reply::new(200, "", &wheel),
            false => Reply::new(200, "content-type: text/html\r\n", &page),
        });
        let args = [
            "verify",
            "pypi:tiny==1.0",
            "--json",
            "--",
            "logging",
            "/work",
        ];
        Ran::of(sandbox.command(&args).env("PIP_INDEX_URL", &index.url))
    };
    run(&"0".repeat(64)).refuses(&["DO NOT MATCH"]);
    assert_eq!(
        run(&digest).exits(0).json()["integrity"],
        format!("sha256:{digest}")
    );
}

#[test]
fn only_a_registrys_names_are_taken() {
    for (package, fix) in [
        ("server-memory", "npm:NAME@VERSION"),
        ("npm:someone/repository", "npm:NAME@VERSION"),
        ("npm:tiny@file:..", "npm:NAME@VERSION"),
        ("pypi:tiny.tar.gz", "pypi:NAME==VERSION"),
        ("dir:.", "-- node server.js"),
        ("dir:absent", "not a folder"),
    ] {
        Sandbox::new().run(&["verify", package]).refuses(&[fix]);
    }
}
