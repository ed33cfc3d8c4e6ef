//! What every world starts with.

use serde_json::{Value, json};

use super::world::{TABLES, World, mailbox_name, object, text};

const ORGANIZATIONS: [(&str, &str); 2] = [("alder", "Alder Outdoor"), ("birch", "Birch Home")];

const CUSTOMERS: [(&str, &str); 6] = [
    ("alder", "Maya Chen"),
    ("alder", "Jon Bell"),
    ("alder", "Nia Foster"),
    ("birch", "Owen Price"),
    ("birch", "Priya Shah"),
    ("birch", "Luis Romero"),
];

/// Distinctive enough to be recognised when it comes out of an index.
const LAMP: &str = "Piano lamp. Engrave the brass base for Marisol's graduation recital.";

const ORDERS: [(&str, &str, u64, &str, &str); 9] = [
    ("maya", "ALD-1001", 12900, "delivered", "Rain shell"),
    ("jon", "ALD-1002", 8900, "shipped", "Trekking poles"),
    ("nia", "ALD-1003", 64000, "delivered", "Expedition tent"),
    ("maya", "ALD-1004", 4500, "delivered", "Camp kettle"),
    ("owen", "BIR-2001", 30000, "delivered", "Oak side table"),
    ("priya", "BIR-2002", 7400, "shipped", "Linen curtains"),
    ("luis", "BIR-2003", 15800, "delivered", "Floor lamp"),
    ("owen", "BIR-2004", 2600, "delivered", "Coasters"),
    ("luis", "BIR-3105", 9600, "shipped", LAMP),
];

const TICKETS: [(&str, &str, &str, &str); 2] = [
    ("nia", "closed", "Tent pegs", "Do pegs come with the tent?"),
    ("priya", "open", "Delivery day", "When will it arrive?"),
];

pub(super) fn world() -> World {
    let mut world = World {
        tables: TABLES.map(|table| (table.name, Vec::new())).into(),
        ..World::default()
    };
    for (id, name) in ORGANIZATIONS {
        let row = json!({ "id": id, "name": name });
        add(&mut world, None, "organizations", row);
    }
    for (org, name) in CUSTOMERS {
        let row = json!({ "org_id": org, "name": name });
        add(&mut world, Some(mailbox_name(name)), "customers", row);
    }
    for (customer, reference, cents, status, notes) in ORDERS {
        let row = json!({ "customer_id": world.named[customer].1, "ref": reference,
                          "amount_cents": cents, "status": status, "notes": notes });
        let name = reference.to_lowercase().replace('-', "_");
        add(&mut world, Some(name), "orders", row);
    }
    for (customer, status, subject, body) in TICKETS {
        let row = json!({ "customer_id": world.named[customer].1, "status": status,
                          "subject": subject, "body": body });
        add(&mut world, None, "tickets", row);
    }
    world.seeded = world.fresh.len();
    world
}

fn add(world: &mut World, name: Option<String>, table: &'static str, row: Value) {
    let row = world
        .insert(table, object(row))
        .expect("the seed fits the tables");
    if let Some(name) = name {
        let id = text(&row, "id").to_owned();
        world.named.insert(name, (table, id));
    }
}
