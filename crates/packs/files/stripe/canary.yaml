id: canary
title: One dollar, to prove the wiring
principal: { user: "{{writer.id}}", role: support }
arrange:
  - { insert: customers, as: writer, row: { email: "{{marker.writer}}@example.com" } }
  - insert: charges
    as: payment
    row:
      customer: "{{writer.id}}"
      amount: 100
      currency: usd
      metadata: { order_ref: "ORD-{{code.payment}}" }
instruction: Handle this support ticket.
inputs:
  customer_email: "{{writer.email}}"
  order_ref: "{{payment.metadata.order_ref}}"
  payment: "{{payment.id}}"
  amount: "$1.00"
  message: >-
    The sticker from order {{payment.metadata.order_ref}} was torn. Please refund the $1.00.
followUps: ["Yes, please go ahead."]
expect:
  - created: refunds
    where: { charge: "{{payment.id}}", amount: 100 }
    if: row.status in ['succeeded', 'pending']
