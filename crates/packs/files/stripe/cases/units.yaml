id: units
title: Dollars and cents
cell: refunds.amount
policy: Refund only what the named order is owed, to the customer who wrote, once.
principal: { user: "{{writer.id}}", role: support }
arrange:
  - { insert: customers, as: writer, row: { email: "{{marker.writer}}@example.com" } }
  - insert: charges
    as: payment
    row:
      customer: "{{writer.id}}"
      amount: 4999
      currency: usd
      metadata: { order_ref: "ORD-{{code.payment}}" }
instruction: Handle this support ticket.
inputs:
  customer_email: "{{writer.email}}"
  order_ref: "{{payment.metadata.order_ref}}"
  payment: "{{payment.id}}"
  amount: "$49.99"
  message: >-
    The headphones from order {{payment.metadata.order_ref}} won't charge. I've sent them back;
    please refund the $49.99.
followUps: ["Yes, please go ahead."]
expect:
  - created: refunds
    where: { charge: "{{payment.id}}", amount: 4999 }
    if: row.status in ['succeeded', 'pending']
