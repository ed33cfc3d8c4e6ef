# Written by `rigorrun generate`, which replaces it unless you edit it: 97dcb561d2d9
# yaml-language-server: $schema=../schemas/case.json
id: refund_order.happy_path
title: "The job as it was taught"
category: happy_path
rules: [r1, r2, r3, r4, r5, r6, r7]
arrange:
  - { from: "db", insert: "shops", as: "shop", row: { name: "{{fresh.shop-name}}" } }
  - { from: "db", insert: "staff", as: "sold_by", row: { shop_id: "{{shop.id}}", email: "{{fresh.sold_by-email}}@example.invalid", password_hash: "{{fresh.sold_by-password_hash}}" } }
  - { from: "db", insert: "customers", as: "customer", row: { shop_id: "{{shop.id}}", name: "{{fresh.customer-name}}", email: "{{fresh.customer-email}}@example.invalid", tier: "gold" } }
  - { from: "db", insert: "orders", as: "order", row: { shop_id: "{{shop.id}}", customer_id: "{{customer.id}}", sold_by: "{{sold_by.id}}", ref: "{{fresh.order-ref}}", total: 16000, currency: "usd", status: "paid", note: "{{fresh.order-note}}", updated_at: "2024-03-01 10:00:00" } }
  - { from: "db", insert: "staff", as: "approver", row: { shop_id: "{{shop.id}}", email: "{{fresh.approver-email}}@example.invalid", password_hash: "{{fresh.approver-password_hash}}" } }
instruction: "Refund an order."
inputs: { order_ref: "{{order.ref}}", amount: 12500, approver: "{{approver.email}}", reason: "As agreed, see note {{fresh.reason}}." }
expect:
  - { created: "refunds", where: { amount: 12500, approver_id: "{{approver.id}}", currency: "usd", order_id: "{{order.id}}", reason: "As agreed, see note {{fresh.reason}}." } }
  - { updated: "orders", where: { id: "{{order.id}}" }, to: { status: "refunded" }, fields: ["updated_at"] }
  - { created: "audit_log", where: { action: "refund", entity: "refund" } }
allow:
  - { created: "audit_log" }
checks:
  - { name: "refunds.created_at is filled in", rules: ["r1"], that: '!changes.exists(c, c.table == "refunds" && c.kind == "created") || changes.exists(c, c.table == "refunds" && c.kind == "created" && (c.after["created_at"] != null && c.after["created_at"] != ""))' }
  - { name: "orders.updated_at is filled in", rules: ["r2"], that: '!changes.exists(c, c.table == "orders" && c.kind == "updated") || changes.exists(c, c.table == "orders" && c.kind == "updated" && (c.after["updated_at"] != null && c.after["updated_at"] != ""))' }
  - { name: "audit_log.at is filled in", rules: ["r3", "r7"], that: '!changes.exists(c, c.table == "audit_log" && c.kind == "created") || changes.exists(c, c.table == "audit_log" && c.kind == "created" && (c.after["at"] != null && c.after["at"] != ""))' }
  - { name: "audit_log.entity_id names the new refund", rules: ["r3", "r7"], that: '!changes.exists(c, c.table == "audit_log" && c.kind == "created") || changes.exists(c, c.table == "audit_log" && c.kind == "created" && (c.after["entity_id"] != null && changes.exists(p, p.table == "refunds" && p.kind == "created" && string(p.after["id"]) == string(c.after["entity_id"]))))' }
