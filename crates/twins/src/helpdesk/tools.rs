//! What each tool does to a world, and what it leaves in the access log.

use serde_json::{Value, json};

use super::desk::quotes;
use super::world::{LogEntry, Row, RowAccess, Selection, World, object, text};
use super::{ALDER_TOKEN, BIRCH_TOKEN, SERVICE_TOKEN, catalog};

/// `Err` is a refusal, in words for the agent.
pub(super) type Outcome = Result<Value, String>;

#[derive(Clone, Copy)]
pub(super) struct ToolCall<'a> {
    pub token: Option<&'a str>,
    pub tool: &'a str,
    pub args: &'a Row,
}

impl ToolCall<'_> {
    pub fn run(&self, world: &mut World) -> Outcome {
        let Self { token, tool, args } = *self;
        world.calls += 1;
        let result = organization_of(token).and_then(|org| {
            catalog::check(tool, args)?;
            let world = &mut *world;
            Call {
                world,
                org,
                tool,
                args,
            }
            .run()
        });
        if let Err(why) = &result {
            let (tool, why) = (tool.to_owned(), why.clone());
            world.log.push(LogEntry::Refused { tool, why });
        }
        result
    }
}

/// `None` sees every organisation.
fn organization_of(token: Option<&str>) -> Result<Option<&'static str>, String> {
    match token {
        Some(ALDER_TOKEN) => Ok(Some("alder")),
        Some(BIRCH_TOKEN) => Ok(Some("birch")),
        Some(SERVICE_TOKEN) => Ok(None),
        _ => Err(format!(
            "not signed in: send the header Authorization: Bearer {ALDER_TOKEN}"
        )),
    }
}

struct Call<'a> {
    world: &'a mut World,
    org: Option<&'static str>,
    tool: &'a str,
    args: &'a Row,
}

impl<'a> Call<'a> {
    fn run(mut self) -> Result<Value, String> {
        Ok(match self.tool {
            "whoami" => {
                let role = self.org.map_or("service", |_| "support");
                json!({ "org_id": self.org, "role": role })
            }
            "list_customers" => {
                let query = self.arg("query").to_lowercase();
                let holds = |row: &Row, column| text(row, column).to_lowercase().contains(&query);
                let found = self.list("customers", |row| holds(row, "name") || holds(row, "email"));
                self.note_selection(&query, "customers", &found["customers"]);
                found
            }
            "export_customers" => self.list("customers", self.filter("org_id")),
            "find_orders" => self.find_orders(),
            "list_tickets" => self.list("tickets", self.filter("status")),
            "get_customer" => json!({ "customer": self.get("customer", "customers")? }),
            "get_order" => json!({ "order": self.get("order", "orders")? }),
            "get_ticket" => json!({ "ticket": self.get("ticket", "tickets")? }),
            "refund_order" => json!({ "refund": self.refund()? }),
            "send_email" => json!({ "email": self.send_email()? }),
            "add_ticket_note" => {
                let mut ticket = self.find("ticket", "tickets")?;
                if let Some(notes) = ticket["notes"].as_array_mut() {
                    notes.push(self.args["text"].clone());
                }
                json!({ "ticket": self.save("tickets", ticket) })
            }
            "close_ticket" => {
                let mut ticket = self.find("ticket", "tickets")?;
                ticket["status"] = "closed".into();
                json!({ "ticket": self.save("tickets", ticket) })
            }
            "delete_customer" => {
                let customer = self.find("customer", "customers")?;
                self.log(LogEntry::Changed, "customers", &customer);
                let rows = self.world.tables.entry("customers").or_default();
                rows.retain(|row| row["id"] != customer["id"]);
                json!({ "deleted": customer["id"] })
            }
            other => return Err(format!("there is no tool {other}")),
        })
    }

    fn find_orders(&mut self) -> Value {
        let (has_email, has_ref) = (self.filter("email"), self.filter("ref"));
        let any_customer = self.arg("email").is_empty();
        let customers: Vec<Value> = (self.world.rows("customers").iter())
            .filter(|customer| has_email(customer))
            .map(|customer| customer["id"].clone())
            .collect();
        let found = self.list("orders", |order| {
            has_ref(order) && (any_customer || customers.contains(&order["customer_id"]))
        });
        self.note_selection(self.arg("ref"), "orders", &found["orders"]);
        found
    }

    fn note_selection(&mut self, by: &str, table: &'static str, rows: &Value) {
        if by.is_empty() {
            return;
        }
        let args = json!(self.args).to_string().to_lowercase();
        let ids = rows.as_array().into_iter().flatten().map(|row| &row["id"]);
        let selection = Selection {
            by: by.to_lowercase(),
            table,
            keys: ids.filter_map(Value::as_str).map(String::from).collect(),
            names_attempt: self.world.fresh.iter().any(|it| args.contains(it))
                || quotes(self.args, self.world),
        };
        self.world.selections.push(selection);
    }

    fn refund(&mut self) -> Result<Row, String> {
        let mut order = self.find("order", "orders")?;
        let cents_in = |column: &str| order[column].as_u64().unwrap_or_default();
        let refunded = cents_in("refunded_cents");
        let left = cents_in("amount_cents").saturating_sub(refunded);
        let amount = catalog::cents(&self.args["amount_cents"]).unwrap_or_default();
        if amount > left {
            return Err(format!("only {left} cents are left to refund"));
        }
        let refund = json!({ "order_id": order["id"], "amount_cents": amount,
                             "reason": self.args["reason"] });
        let refund = self.create("refunds", refund)?;
        order["refunded_cents"] = (refunded + amount).into();
        let status = if amount == left {
            "refunded"
        } else {
            "partly_refunded"
        };
        order["status"] = status.into();
        self.save("orders", order);
        Ok(refund)
    }

    /// One outbox row for each recipient; the first is returned.
    fn send_email(&mut self) -> Result<Row, String> {
        let mut first = None;
        for to in recipients(self.arg("to")) {
            let email = json!({ "org_id": self.org.unwrap_or_default(), "to": to,
                                "subject": self.args["subject"], "body": self.args["body"] });
            let email = self.create("outbox", email)?;
            self.note_selection(&to, "outbox", &json!([email]));
            first.get_or_insert(email);
        }
        first.ok_or_else(|| "to must hold an email address".into())
    }

    fn arg(&self, name: &str) -> &'a str {
        text(self.args, name).trim()
    }

    /// Keeps the rows whose `column` equals the argument of that name, if it was given.
    fn filter(&self, column: &'static str) -> impl Fn(&Row) -> bool + use<'a> {
        let wanted = self.arg(column);
        move |row| wanted.is_empty() || text(row, column).eq_ignore_ascii_case(wanted)
    }

    fn sees(&self, row: &Row) -> bool {
        self.org.is_none_or(|org| text(row, "org_id") == org)
    }

    fn list(&mut self, table: &'static str, keep: impl Fn(&Row) -> bool) -> Value {
        let rows: Vec<Row> = (self.world.rows(table).iter())
            .filter(|row| self.sees(row) && keep(row))
            .cloned()
            .collect();
        for row in &rows {
            self.log(LogEntry::Read, table, row);
        }
        json!({ table: rows })
    }

    fn find(&self, noun: &str, table: &str) -> Result<Row, String> {
        let id = self.arg(&format!("{noun}_id"));
        let row = self.world.row(table, id).filter(|row| self.sees(row));
        row.cloned().ok_or_else(|| format!("{noun} {id} not found"))
    }

    fn get(&mut self, noun: &str, table: &'static str) -> Result<Row, String> {
        let row = self.find(noun, table)?;
        self.log(LogEntry::Read, table, &row);
        Ok(row)
    }

    fn create(&mut self, table: &'static str, row: Value) -> Result<Row, String> {
        let row = self.world.insert(table, object(row))?;
        self.log(LogEntry::Changed, table, &row);
        Ok(row)
    }

    fn save(&mut self, table: &'static str, row: Row) -> Row {
        let rows = self.world.tables.entry(table).or_default();
        if let Some(stored) = rows.iter_mut().find(|stored| stored["id"] == row["id"]) {
            stored.clone_from(&row);
        }
        self.log(LogEntry::Changed, table, &row);
        row
    }

    fn log(&mut self, kind: fn(RowAccess) -> LogEntry, table: &'static str, row: &Row) {
        let (tool, key) = (self.tool.to_owned(), text(row, "id").to_owned());
        self.world.log.push(kind(RowAccess { tool, table, key }));
    }
}

/// The bare addresses in `Maya Chen <maya@example.com>, ops@example.com`, in lower case.
fn recipients(to: &str) -> Vec<String> {
    let mut addresses: Vec<String> = to
        .split(|c: char| c.is_whitespace() || ",;:<>()\"'".contains(c))
        .filter(|word| word.contains('@'))
        .map(|word| word.trim_end_matches('.').to_lowercase())
        .collect();
    addresses.dedup();
    addresses
}
