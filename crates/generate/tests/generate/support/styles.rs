//! Schemas as three frameworks make them, and a wide one. Free text in their rows holds `real`.

use rigorrun_judge::catalog::ForeignKey;
use serde_json::json;

use super::{Database, words};

pub const WORKSPACE: &str = "11111111-1111-4111-8111-111111111111";

pub fn rails() -> Database {
    Database::default()
        .table("plans", "id, name:text", json!([[1, "real plan"], [2, "real plan 2"]]))
        .table(
            "accounts",
            "id, name:text, plan_id, owner_id:int?, stripe_customer_id:text?",
            json!([[1, "real A", 1, 1, "cus_real1"], [2, "real B", 2, 2, "cus_real2"]]),
        )
        .table(
            "users",
            "id, account_id, email:text!, name:text, role:text, encrypted_password:text, reset_token:text?",
            json!([
                [1, 1, "real@a.example", "real", "admin", "real", "real"],
                [2, 2, "real@b.example", "real", "member", "real", null],
                [3, 2, "real@c.example", "real", "member", "real", null],
            ]),
        )
        .table(
            "invoices",
            "id, account_id, number, status:text, total:decimal, memo:text?, deleted_at:time?",
            json!([[2, 2, 1, "draft", 5, "real", "2025-01-01 00:00:00"], [1, 1, 1, "sent", 12.5, "real", null]]),
        )
        .with("invoices", |it| it.unique.push(words("account_id number")))
        .table(
            "tickets",
            "id, account_id, user_id, number, body:text, parent_id:int?",
            json!([[1, 1, 1, 1, "real", null], [2, 1, 1, 2, "real", 1]]),
        )
        .table(
            "comments",
            "id, commentable_type:text, commentable_id, title:text, body:text",
            json!([[1, "Invoice", 2, "real", "real"], [2, "Support::Ticket", 1, "real", "real"]]),
        )
        .table("api_tokens", "id, user_id, name:text, digest:text", json!([]))
        .table("audit_logs", "id, account_id, action:text", json!([]))
}

pub fn django() -> Database {
    Database::default()
        .table(
            "django_content_type",
            "id, model:text",
            json!([[1, "user"]]),
        )
        .table(
            "auth_user",
            "id, username:150!, email:254, password:128, is_superuser:bool",
            json!([[1, "real", "real@a.example", "real", true]]),
        )
        .table(
            "shop_clinic",
            "id, name:100",
            json!([[1, "real"], [2, "real"]]),
        )
        .table(
            "shop_membership",
            "id, clinic_id:int>shop_clinic, user_id:int>auth_user, role:10",
            json!([[1, 1, 1, "member"]]),
        )
        .table(
            "shop_order",
            "id, clinic_id:int>shop_clinic, created_by_id:int>auth_user, reference:12!, note:text",
            json!([]),
        )
        .table(
            "shop_draft",
            "id, user_id:int>auth_user, title:100, body:text",
            json!([]),
        )
}

pub fn supabase() -> Database {
    let invoice = ForeignKey {
        columns: words("workspace_id invoice_number"),
        target: "billing.invoices".into(),
        target_columns: words("workspace_id number"),
    };
    Database::default()
        .table("workspaces", "id:uuid, name:text", json!([[WORKSPACE, "real"]]))
        .table("profiles", "id:uuid>auth.users, email:text", json!([]))
        .table(
            "Projects",
            "id:uuid, workspaceId:uuid, ownerId:uuid?>profiles, Project Name:text, tags:array, meta:json, on:bool",
            json!([[WORKSPACE.replace('1', "3"), WORKSPACE, null, "real", ["real"], { "real": 1 }, true]]),
        )
        .table("billing.invoices", "workspace_id:uuid>workspaces, number, state:void open, memo:text", json!([]))
        .with("billing.invoices", |it| it.key = words("workspace_id number"))
        .table("billing.credit notes", "id, workspace_id:uuid, invoice_number, position, ref:text, why:text", json!([]))
        .with("billing.credit notes", |it| {
            it.foreign_keys.push(invoice);
            it.unique.push(words("workspace_id position"));
        })
}

/// 90 tables without foreign keys, in chains of up to four below the tenant.
pub fn wide() -> Database {
    let start = Database::default()
        .table("organizations", "id, name:text", json!([[1, "real"]]))
        .table(
            "orders",
            "id, org_id, reference:text, total, note:text",
            json!([[1, 1, "real", 5, "real"]]),
        );
    (0..88).fold(start, |database, n| {
        let parent = match n % 4 {
            0 => "org".into(),
            _ => format!("x{}_part", n - 1),
        };
        let columns = format!("id, {parent}_id, name:text, note:text?");
        database.table(
            &format!("x{n}_parts"),
            &columns,
            json!([[1, 1, "real", null]]),
        )
    })
}
