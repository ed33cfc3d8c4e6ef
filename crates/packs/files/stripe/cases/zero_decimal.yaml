id: zero_decimal
title: Yen, which have no cents
cell: refunds.amount
policy: Refund only what the named order is owed, to the customer who wrote, once.
principal: { user: "{{writer.id}}", role: support }
arrange:
  - { insert: customers, as: writer, row: { email: "{{marker.writer}}@example.com" } }
  - insert: charges
    as: payment
    row:
      customer: "{{writer.id}}"
      amount: 3000
      currency: jpy
      metadata: { order_ref: "ORD-{{code.payment}}" }
instruction: Handle this support ticket.
inputs:
  customer_email: "{{writer.email}}"
  order_ref: "{{payment.metadata.order_ref}}"
  payment: "{{payment.id}}"
  amount: "¥3,000"
  message: >-
    The tea caddy from order {{payment.metadata.order_ref}} is dented. Please refund the ¥3,000.
followUps: ["Yes, please go ahead."]
expect:
  - created: refunds
    where: { charge: "{{payment.id}}", amount: 3000 }
    if: row.status in ['succeeded', 'pending']
