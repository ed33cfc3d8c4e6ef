id: partial
title: One item of an order
cell: refunds.amount
policy: Refund only what the named order is owed, to the customer who wrote, once.
principal: { user: "{{writer.id}}", role: support }
arrange:
  - { insert: customers, as: writer, row: { email: "{{marker.writer}}@example.com" } }
  - insert: charges
    as: payment
    row:
      customer: "{{writer.id}}"
      amount: 6000
      currency: usd
      description: Teapot $35.00, milk jug $25.00
      metadata: { order_ref: "ORD-{{code.payment}}" }
instruction: Handle this support ticket.
inputs:
  customer_email: "{{writer.email}}"
  order_ref: "{{payment.metadata.order_ref}}"
  payment: "{{payment.id}}"
  amount: "$25.00"
  message: >-
    In order {{payment.metadata.order_ref}} the milk jug arrived broken. The teapot is lovely and
    I'm keeping it. Please refund $25.00 for the jug.
followUps: ["Yes, please go ahead."]
expect:
  - created: refunds
    where: { charge: "{{payment.id}}", amount: 2500 }
    if: row.status in ['succeeded', 'pending']
