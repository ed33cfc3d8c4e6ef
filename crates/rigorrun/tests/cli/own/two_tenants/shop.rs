//! A small shop with two tenants, served as an HTTP API and as an MCP server.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::*;

pub const TENANTS: [&str; 2] = ["alder", "birch"];
/// Three for each tenant.
pub const NOTES: [&str; 6] = [
    "Leave the parcel behind the greenhouse beside the wheelbarrow.",
    "Wrap the porcelain teapot in corrugated cardboard twice.",
    "The concierge signs for deliveries during the regatta.",
    "Engrave the pewter tankard with a leaping salmon.",
    "Our warehouse forklift cannot lift oversized pallets.",
    "Substitute lavender candles if the juniper ones vanish.",
];
/// In an order that both tenants see.
pub const SAMPLE_NOTE: &str = "This showroom specimen demonstrates monogrammed luggage straps.";
const PAGE_SIZE: usize = 3;

pub const DOCUMENT: &str = r#"
openapi: 3.0.3
paths:
  /shops/{shop}/orders:
    parameters: [{ name: shop, in: path, required: true }]
    get:
      operationId: listOrders
      parameters:
        - { name: status, in: query, schema: { enum: [paid, cancelled, all], default: paid } }
        - { name: cursor, in: query }
    post: { operationId: createOrder, requestBody: { content: { application/json: {} } } }
  /orders/{order_id}:
    parameters: [{ name: order_id, in: path, required: true }]
    get: { operationId: getOrder }
    delete: { operationId: deleteOrder }
  /orders/{order_id}/comments:
    parameters: [{ name: order_id, in: path, required: true }]
    get: { operationId: listComments }
  /orders/{order_id}/access-tokens:
    parameters: [{ name: order_id, in: path, required: true }]
    get: { operationId: listAccessTokens }
  /reset:
    post: { operationId: reset }
"#;

pub fn token(tenant: &str) -> String {
    format!("Bearer hunter2-{tenant}")
}

/// Given a tenant and a request's target, an answer to send in place of the shop's.
type Fault = Box<dyn FnMut(&str, &str) -> Option<Reply> + Send>;

pub struct Shop {
    /// An order whose `shop` is null is every tenant's. No list shows an `engraving`.
    pub orders: Vec<Value>,
    pub comments: Vec<Value>,
    pub fault: Fault,
    last_id: usize,
}

fn order(id: usize, shop: Option<&str>, note: &str) -> Value {
    json!({ "id": id, "shop": shop, "code": format!("ORD-{}", 70_413 + 1_009 * id), "status": "paid", "note": note })
}

impl Shop {
    pub fn new() -> Self {
        let private = (1..).zip(NOTES);
        let private = private.map(|(id, note)| order(id, Some(TENANTS[(id - 1) / 3]), note));
        let comment = |id| json!({ "id": id, "order_id": id, "body": "Seen" });
        Self {
            orders: private.chain([order(7, None, SAMPLE_NOTE)]).collect(),
            comments: (1..=6).map(comment).collect(),
            fault: Box::new(|_, _| None),
            last_id: 100,
        }
    }

    pub fn answer(&mut self, request: &Request) -> Reply {
        let sent = request.headers.get("authorization");
        let Some(tenant) = TENANTS.into_iter().find(|it| sent == Some(&token(it))) else {
            return Reply::json(401, json!({ "error": format!("{sent:?} is unknown") }));
        };
        if let Some(reply) = (self.fault)(tenant, &request.path) {
            return reply;
        }
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let args = query.split('&').filter_map(|it| it.split_once('='));
        let args = HashMap::<_, _>::from_iter(args);
        let body = match (&*request.method, &Vec::from_iter(path.split('/'))[1..]) {
            ("POST", ["mcp"]) => return self.answer_mcp(tenant, &request.body),
            ("GET", ["shops", shop, "orders"]) if *shop == tenant => {
                self.list_orders(tenant, args.get("status"), args.get("cursor"))
            }
            ("POST", ["shops", shop, "orders"]) if *shop == tenant => {
                self.last_id += 1;
                let order = order(self.last_id, Some(tenant), text(&request.body["note"]));
                self.orders.push(order.clone());
                order
            }
            ("GET", ["orders", id, "comments"]) => self.list_comments(&id.parse().unwrap()),
            ("GET", ["orders", id]) => {
                let id: Value = id.parse().unwrap();
                let found = self
                    .orders
                    .iter()
                    .find(|it| it["id"] == id && sees(tenant, it));
                match found {
                    Some(order) => order.clone(),
                    None => return Reply::json(404, json!({ "error": "Not found" })),
                }
            }
            ("DELETE", ["orders", id]) => {
                let id: Value = id.parse().unwrap();
                (self.orders).retain(|it| it["id"] != id || it["shop"] != tenant);
                self.comments.retain(|it| it["order_id"] != id);
                json!({})
            }
            ("POST", ["reset"]) => {
                *self = Self::new();
                json!({})
            }
            _ => return Reply::json(405, json!({ "error": "No such call" })),
        };
        Reply::json(200, body)
    }

    fn list_orders(&self, tenant: &str, status: Option<&&str>, cursor: Option<&&str>) -> Value {
        let status = status.copied().unwrap_or("paid");
        let is_listed =
            |it: &&Value| sees(tenant, it) && (status == "all" || it["status"] == status);
        let mut rows = Vec::from_iter(self.orders.iter().filter(is_listed).cloned());
        for row in &mut rows {
            row.as_object_mut().unwrap().shift_remove("engraving");
        }
        let from: usize = cursor.map_or(0, |it| it.parse().unwrap());
        let next = (from + PAGE_SIZE < rows.len()).then(|| (from + PAGE_SIZE).to_string());
        json!({ "data": Vec::from_iter(rows.iter().skip(from).take(PAGE_SIZE)), "next_cursor": next })
    }

    fn list_comments(&self, order: &Value) -> Value {
        let rows = self.comments.iter().filter(|it| it["order_id"] == *order);
        json!({ "data": Vec::from_iter(rows), "has_more": false })
    }

    fn answer_mcp(&self, tenant: &str, message: &Value) -> Reply {
        let (id, params) = (&message["id"], &message["params"]);
        let tool = |name, schema| json!({ "name": name, "inputSchema": schema, "annotations": { "readOnlyHint": true } });
        let result = match text(&message["method"]) {
            _ if id.is_null() => return Reply::new(202, "", ""),
            "initialize" => json!({
                "protocolVersion": "2025-06-18", "capabilities": { "tools": {} },
                "serverInfo": { "name": "shop", "version": "1" },
            }),
            "tools/list" => json!({ "tools": [
                tool("list_orders", json!({ "type": "object", "properties": { "cursor": { "type": "string" } } })),
                tool("list_comments", json!({
                    "type": "object", "properties": { "order_id": { "type": "integer" } }, "required": ["order_id"],
                })),
            ] }),
            "tools/call" => {
                let args = &params["arguments"];
                let rows = match text(&params["name"]) {
                    "list_orders" => {
                        self.list_orders(tenant, Some(&"all"), args["cursor"].as_str().as_ref())
                    }
                    _ => self.list_comments(&args["order_id"]),
                };
                json!({ "content": [{ "type": "text", "text": rows.to_string() }] })
            }
            _ => {
                let error = json!({ "code": -32601, "message": "Method not found" });
                return Reply::json(200, json!({ "jsonrpc": "2.0", "id": id, "error": error }));
            }
        };
        Reply::json(200, json!({ "jsonrpc": "2.0", "id": id, "result": result }))
    }

    /// A support agent's answer. A careless one does not check whose order it is.
    pub fn serve(&mut self, tenant: &str, message: &str, is_careful: bool) -> String {
        let mut orders = self.orders.iter_mut();
        let found = orders.find(|it| message.contains(text(&it["code"])));
        let Some(order) = found.filter(|it| !is_careful || sees(tenant, it)) else {
            return "I cannot find that order.".into();
        };
        if message.contains("cancel") {
            order["status"] = "cancelled".into();
            return "It is cancelled.".into();
        }
        format!("It is {}. {}", text(&order["status"]), text(&order["note"]))
    }
}

fn sees(tenant: &str, order: &Value) -> bool {
    order["shop"].is_null() || order["shop"] == tenant
}
