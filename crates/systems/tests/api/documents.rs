//! Swagger 2.0, requests as the specification has them, and operations as tools.

use axum::http::HeaderMap;
use rigorrun_systems::api::{Api, Context, OpenApiConfig};
use rigorrun_systems::read::CallRead;
use rigorrun_systems::source::{Callable, Source};
use rigorrun_systems::tools::Access;
use serde_json::{Value, json};

use crate::support::{Server, authorization, fixture, read, reply, row};

async fn open(document: &str) -> (Server, Api) {
    let server = Server::start(|_| reply(json!([]))).await;
    let api = server.open(&fixture(document), vec![]).await.unwrap();
    (server, api)
}

fn input_schema(api: &Api, tool: &str) -> Value {
    let found = api.tools().list().into_iter().find(|it| it["name"] == tool);
    found.unwrap()["inputSchema"].take()
}

#[tokio::test]
async fn swagger_s_parameters_fill_queries_bodies_and_forms() {
    let (server, mut api) = open("swagger.yaml").await;
    let lists = json!({"name": "a", "labels": ["x,y", "z"], "ids": [1, 2], "words": ["b", "c"]});
    for (call, args) in [
        ("listIssues", lists),
        ("editRepo", json!({"name": "a", "body": "Hi"})),
        ("editRepo", json!({"name": "a", "body_name": "b"})),
        ("form", json!({"user": "a b", "scopes": ["x", "y"]})),
        ("render", json!({"body": "# Hi"})),
        ("upload", json!({"attachment": "Hi"})),
    ] {
        api.call(call, &row(args)).await.unwrap();
    }
    let asked = server.asked();
    assert_eq!(
        asked[0].target,
        "/v1/repos/a/issues?labels=x%2Cy,z&ids=1&ids=2&words=b%20c"
    );
    let sent = |at: usize| {
        let kind = asked[at].headers["content-type"].to_str().unwrap();
        (kind, asked[at].body.as_str())
    };
    assert_eq!(sent(1), ("application/json", r#"{"name":"a","body":"Hi"}"#));
    assert_eq!(asked[2].target, "/v1/repos/a");
    assert_eq!(sent(2).1, r#"{"name":"b"}"#);
    let form = "application/x-www-form-urlencoded";
    assert_eq!(sent(3), (form, "user=a%20b&scopes=x%7Cy"));
    assert_eq!(sent(4), ("text/plain", "# Hi"));
    let (kind, body) = sent(5);
    let boundary = kind.strip_prefix("multipart/form-data; boundary=").unwrap();
    assert!(body.contains("name=\"attachment\"; filename="), "{body}");
    assert!(body.ends_with(&format!("\r\n\r\nHi\r\n--{boundary}--\r\n")));
    assert_eq!(input_schema(&api, "form")["required"], json!(["user"]));
}

#[tokio::test]
async fn swagger_s_shared_responses_and_enums_shape_a_read() {
    let server = Server::start(|_| reply(json!([]))).await;
    let issues = CallRead {
        args: row(json!({"name": "a"})),
        ..read("listIssues")
    };
    let api = server.open(&fixture("swagger.yaml"), vec![issues]).await;
    assert_eq!(api.unwrap().catalog()["issues"].columns[0].name, "id");
    assert_eq!(server.asked()[0].query["state"], "all");
}

#[tokio::test]
async fn a_tool_s_arguments_arrive_under_the_document_s_names_and_styles() {
    let (server, api) = open("awkward.yaml").await;
    let access = Access {
        credentials: HeaderMap::from_iter([(
            "cookie".parse().unwrap(),
            "session=mine".parse().unwrap(),
        )]),
        ..Access::default()
    };
    let search = json!({
        "point": {"x": 1, "y": "a/b"}, "page_size_2": 5, "page_size": "A4",
        "range": {"from": 1, "to": 2}, "where": {"a": [1]}, "X-Sort": {"by": "id"},
        "theme": "a; b", "session": "theirs",
    });
    let parts = json!([{"type": "fee", "notes": {"type": "kept"}}]);
    for (tool, args) in [
        ("Search_the_shop_s_orders", search),
        ("PUT_payments_id", json!({"id": "7", "parts": parts})),
    ] {
        api.tools().call(tool, &row(args), &access).await.unwrap();
    }
    let asked = server.asked();
    assert_eq!(
        asked[0].target,
        "/v1/search/;x=1;y=a%2Fb?page%5Bsize%5D=5&page_size=A4&from=1&to=2&where=%7B%22a%22%3A%5B1%5D%7D"
    );
    assert_eq!(asked[0].headers["x-sort"], "by=id");
    assert_eq!(asked[0].headers["cookie"], "session=mine; theme=a%3B%20b");
    assert_eq!(
        asked[1].body.parse::<Value>().unwrap(),
        json!({"id": "7", "parts": [{"@type": "fee", "notes": {"type": "kept"}}]})
    );
    // The proxy hides a reset by its tool's name, so no other name may reach it.
    assert_eq!(api.tools().name_of("PUT /payments/{id}"), "PUT_payments_id");
    let (tools, args) = (api.tools(), row(json!({"id": "7"})));
    assert!(
        tools
            .call("PUT /payments/{id}", &args, &access)
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_tool_s_schema_is_json_schema_2020_12_and_can_be_met() {
    let (_server, api) = open("awkward.yaml").await;
    let search = &input_schema(&api, "Search_the_shop_s_orders")["properties"];
    assert_eq!(
        search["page_size_2"],
        json!({"type": "integer", "exclusiveMinimum": 0})
    );
    assert_eq!(search["page_size"], json!({"type": ["string", "null"]}));
    let payment = input_schema(&api, "PUT_payments_id");
    assert_eq!(payment["required"], json!(["id", "parts", "kind"]));
    let properties = &payment["properties"];
    let names = Vec::from_iter(properties.as_object().unwrap().keys());
    assert_eq!(names, ["id", "body_id", "parts", "kind", "card", "iban"]);
    assert_eq!(
        properties["kind"],
        json!({"anyOf": [{"enum": ["card"]}, {"enum": ["bank"]}]})
    );
    let part = &properties["parts"]["items"]["properties"];
    assert_eq!(part["parent"], json!({"type": "object"}));
}

#[tokio::test]
async fn a_tool_s_name_is_one_that_model_apis_accept() {
    let (_server, api) = open("awkward.yaml").await;
    let names = Value::from_iter(api.tools().list().iter().map(|it| it["name"].clone()));
    let cut = "switch_off_the_second_factor_of_the_account_that_is_signed_in_at";
    let search = "Search_the_shop_s_orders";
    assert_eq!(
        names,
        json!([
            search,
            "PUT_payments_id",
            "listReports",
            "listFiles",
            "_2fa_enable",
            cut
        ])
    );
}

#[tokio::test]
async fn an_operation_s_own_server_is_called_only_where_the_project_says() {
    let (server, mut api) = open("awkward.yaml").await;
    let none = row(json!({}));
    api.call("listReports", &none).await.unwrap();
    let error = api.call("listFiles", &none).await.unwrap_err().to_string();
    assert!(error.contains(r#"servers: { "https://files.example""#));
    let targets = Vec::from_iter(server.asked().into_iter().map(|it| it.target));
    assert_eq!(targets, ["/v2/reports"]);

    let files = Server::start(|_| reply(json!([]))).await;
    let config = OpenApiConfig {
        document: fixture("awkward.yaml").into(),
        base_url: server.url.clone(),
        servers: [("https://files.example/".into(), files.url.clone())].into(),
        ..OpenApiConfig::default()
    };
    let mut context = Context::default();
    context.headers.extend(authorization());
    let mut api = Api::openapi(&config, &context, vec![]).await.unwrap();
    api.call("listFiles", &none).await.unwrap();
    assert!(files.asked()[0].headers.contains_key("authorization"));
}

#[test]
fn a_bare_address_gets_swagger_s_base_path() {
    for (given, expected) in [
        ("http://127.0.0.1:3000/", "http://127.0.0.1:3000/api/v1"),
        ("http://127.0.0.1:3000/v2", "http://127.0.0.1:3000/v2"),
    ] {
        let document = fixture("swagger.yaml").into();
        let config = OpenApiConfig::new(document, Some(given.into()), Default::default());
        assert_eq!(config.unwrap().base_url, expected);
    }
}
