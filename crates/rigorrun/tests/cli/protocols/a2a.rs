//! What A2A asks of a client: the server's `contextId`, and the interface's `tenant`.

use serde_json::json;

use super::*;

/// Answers with a bare message, which holds `context`.
fn agent(context: Option<&'static str>) -> Server {
    Server::start(move |request| {
        let interface = |path: &str, tenant: &str| json!({ "url": format!("https://agents.example/{path}"), "tenant": tenant, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
        let message = json!({ "contextId": context, "parts": [{ "text": "Shall I go ahead?" }] });
        Reply::json(
            200,
            match &*request.method {
                "GET" => {
                    json!({ "supportedInterfaces": [interface("sales", "one"), interface("support/", "two")] })
                }
                _ => json!({ "jsonrpc": "2.0", "result": { "message": message } }),
            },
        )
    })
}

#[test]
fn the_server_names_the_context_and_the_card_the_tenant() {
    let helpdesk = scripted_helpdesk();
    let own_id =
        r#"--body-template={"params": {"message": {"contextId": "{{principal.tenant}}"}}}"#;
    for (context, options, reason, sent) in [
        (Some("c1"), &[][..], "missed", json!([null, "c1"])),
        (None, &[], "unsupported", json!([null])),
        (None, &[own_id], "missed", json!(["alder", "alder"])),
    ] {
        let agent = agent(context);
        let url = agent.url.clone() + "support";
        helpdesk
            .add(&url, &[&["--protocol=a2a"], options].concat())
            .exits(0);
        helpdesk
            .gate(&["--case=c_asks"])
            .passes_but(&[("c_asks", reason)]);
        let mut tickets = agent.requests();
        tickets.retain(|it| it.method == "POST");
        assert!(
            tickets
                .iter()
                .all(|it| it.body["params"]["tenant"] == "two")
        );
        let contexts = tickets
            .iter()
            .take(2)
            .map(|it| it.body["params"]["message"]["contextId"].clone());
        assert_eq!(Value::from_iter(contexts), sent);
    }
}
