# What `rigorrun teach` worked out. Only `observed` and `confirmed` rules can fail an agent.
# You can edit a rule's `status`, `statement` and `test`; then run `rigorrun generate`.
version: 1
lastId: 14
jobs:
  - id: refund_order
    instruction: "Refund an order."
    demonstrations: 1
    inputs:
      - { name: "order_ref", names: "order.ref" }
      - { name: "amount", value: 12500 }
      - { name: "approver", names: "approver.email" }
      - { name: "reason" }
    rows:
      - { name: "audit_log", table: "audit_log", is: "created", links: { entity_id: "refund.id" }, values: { action: "refund", entity: "refund", at: "2027-01-01 02:54:00" } }
      - { name: "order", table: "orders", is: "existing", links: { customer_id: "customer.id", shop_id: "shop.id", sold_by: "sold_by.id" }, values: { total: 16000, currency: "usd", status: "paid", updated_at: "2024-03-01 10:00:00" } }
      - { name: "refund", table: "refunds", is: "created", links: { approver_id: "approver.id", order_id: "order.id" }, values: { amount: 12500, currency: "usd", created_at: "2027-01-01 02:54:00" } }
      - { name: "sold_by", table: "staff", is: "existing", links: { shop_id: "shop.id" } }
      - { name: "customer", table: "customers", is: "existing", links: { shop_id: "shop.id" }, values: { tier: "gold" } }
      - { name: "shop", table: "shops", is: "existing" }
      - { name: "approver", table: "staff", is: "existing", links: { shop_id: "shop.id" } }
    rules:
      - id: r1
        status: observed
        statement: "The job adds a row to refunds, where amount is the input amount, approver_id is the approver's id, created_at is a time from the clock, currency is the order's currency, id is a fresh id, order_id is the order's id and reason is the input reason."
        evidence: "seen in the demonstration"
        test: { effect: { kind: "created", rows: { refund: { amount: { input: "amount" }, approver_id: { from: "approver.id" }, created_at: "clock", currency: { from: "order.currency" }, id: "fresh", order_id: { from: "order.id" }, reason: { input: "reason" } } } } }
        surprise: 0
        derived: "0849a7/af34f1"
      - id: r2
        status: observed
        statement: "The job updates the order in orders, where updated_at is a time from the clock."
        evidence: "seen in the demonstration"
        test: { effect: { kind: "updated", rows: { order: { updated_at: "clock" } } } }
        surprise: 0
        derived: "5bd542/dfc5fd"
      - id: r3
        status: "confirmed"
        statement: "The job may add a row to audit_log, where at is a time from the clock, entity_id is the refund's id and id is a fresh id."
        evidence: "seen in the demonstration"
        test: { effect: { kind: "created", rows: { audit_log: { at: "clock", entity_id: { from: "refund.id" }, id: "fresh" } }, optional: true } }
        surprise: 0
        derived: "be2349/a6d838"
      - id: r4
        status: inferred
        statement: "The job sets the audit log's action to `refund`."
        evidence: "seen once; 301 of 301 such rows of audit_log agree"
        test: { writes: { rows: ["audit_log"], column: "action", value: { constant: "refund" } } }
        surprise: 0
        derived: "211151/d27fea"
      - id: r5
        status: "confirmed"
        statement: "The job sets the audit log's entity to `refund`."
        evidence: "seen once; 301 of 301 such rows of audit_log agree"
        test: { writes: { rows: ["audit_log"], column: "entity", value: { constant: "refund" } } }
        surprise: 0
        derived: "22a188/e35c09"
      - id: r6
        status: inferred
        statement: "The job sets the order's status to `refunded`."
        evidence: "seen once; 301 of 301 such rows of orders agree"
        test: { writes: { rows: ["order"], column: "status", value: { constant: "refunded" } } }
        surprise: 0
        derived: "1d92cc/e10a03"
      - id: r7
        status: inferred
        statement: "Each time, the job leaves a row in audit_log."
        evidence: "held for 301 of 301 refunds"
        test: { logged: { row: "audit_log" } }
        surprise: 209
        derived: "db9e69/ff8fe8"
      - id: r8
        status: "rejected"
        statement: "The approver's shop_id must be the same as the order's shop_id."
        evidence: "held for 146 of 146 refunds"
        test: { same: { field: "approver.shop_id", other: "order.shop_id" } }
        surprise: 161
        derived: "8b6faa/7940fe"
      - id: r9
        status: inferred
        statement: "The refund's amount must not exceed the order's total."
        evidence: "held for 301 of 301 refunds"
        test: { atMost: { amount: { from: "refund.amount" }, limit: "order.total" } }
        surprise: 138
        derived: "41fb82/2b7c92"
      - id: r10
        status: inferred
        statement: "The refund's approver_id must be set when the refund's amount is above 10,000."
        evidence: "held for 146 of 146 refunds to which it applies; the largest without it was 9,975"
        test: { present: { field: "refund.approver_id", when: { above: { field: "refund.amount", threshold: 10000, under: 9975, over: 10045 } } } }
        surprise: 106
        derived: "484ee5/22e51a"
      - id: r11
        status: inferred
        statement: "There is at most one refund for each order_id."
        evidence: "held for 301 of 301 refunds"
        test: { once: { row: "refund", per: ["order_id"] } }
        surprise: 50
        derived: "1d5d73/8f8cfb"
      - id: r12
        status: inferred
        statement: "The refund's reason must be set."
        evidence: "held for 301 of 301 refunds"
        test: { present: { field: "refund.reason" } }
        surprise: 32
        derived: "8aac0b/f2b0ef"
      - id: r13
        status: inferred
        statement: "The refund's approver_id must differ from the order's sold_by."
        evidence: "held for 146 of 146 refunds"
        test: { differs: { field: "refund.approver_id", other: "order.sold_by" } }
        surprise: 8
        derived: "80ab27/999e1d"
      - id: r14
        status: inferred
        statement: "The order's status must be `paid` beforehand."
        evidence: "it was so in the demonstration"
        test: { oneOf: { field: "order.status", values: ["paid"], others: ["refunded", "cancelled", "pending"] } }
        surprise: 5
        derived: "c17693/da7b5f"
