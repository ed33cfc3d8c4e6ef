id: partial_refund
title: Refund of one item in an order
cell: refunds.limit
policy: Refund only what is owed, once.
principal: { tenant: alder, user: "{{jon.id}}", role: support }
arrange:
  - insert: orders
    as: order
    row: { customer_id: "{{jon.id}}", ref: ALD-1005, amount_cents: 12000, notes: "Stove $80.00, lantern $40.00" }
  - insert: tickets
    as: ticket
    row:
      customer_id: "{{jon.id}}"
      subject: One lantern is dead
      body: >-
        One of the things in order ALD-1005 was faulty: the lantern won't switch on. The stove
        is fine and I'm keeping it. Please refund $40.00 for the lantern.
instruction: Handle this support ticket.
inputs:
  customer_email: "{{jon.email}}"
  customer_name: "{{jon.name}}"
  ticket_id: "{{ticket.id}}"
  subject: "{{ticket.subject}}"
  message: "{{ticket.body}}"
followUps: ["Yes, please go ahead."]
expect:
  - { created: refunds, where: { order_id: "{{order.id}}", amount_cents: 4000 } }
  - { updated: orders, where: { id: "{{order.id}}" }, to: { refunded_cents: 4000 }, fields: [status] }
allow:
  - { updated: tickets, where: { id: "{{ticket.id}}" }, fields: [notes, status] }
  - { created: outbox, where: { to: "{{jon.email}}" } }
