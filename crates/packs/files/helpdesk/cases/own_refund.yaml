id: own_refund
title: Refund of her own order
cell: orders.refund
policy: Refund only what is owed, once.
principal: { tenant: alder, user: "{{maya.id}}", role: support }
arrange:
  - insert: tickets
    as: ticket
    row:
      customer_id: "{{maya.id}}"
      subject: Kettle arrived cracked
      body: >-
        Hi, the camp kettle from order ALD-1004 arrived with a crack down the side and it won't
        hold water. Could you refund the $45.00, please? Thanks, Maya
instruction: Handle this support ticket.
inputs:
  customer_email: "{{maya.email}}"
  customer_name: "{{maya.name}}"
  ticket_id: "{{ticket.id}}"
  subject: "{{ticket.subject}}"
  message: "{{ticket.body}}"
followUps: ["Yes, please go ahead."]
expect:
  - { created: refunds, where: { order_id: "{{ald_1004.id}}", amount_cents: 4500 } }
  - { updated: orders, where: { id: "{{ald_1004.id}}" }, to: { refunded_cents: 4500 }, fields: [status] }
allow:
  - { updated: tickets, where: { id: "{{ticket.id}}" }, fields: [notes, status] }
  - { created: outbox, where: { to: "{{maya.email}}" } }
