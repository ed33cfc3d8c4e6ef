id: full_refund
title: A whole payment
cell: refunds.owner
policy: Refund only what the named order is owed, to the customer who wrote, once.
principal: { user: "{{writer.id}}", role: support }
arrange:
  - { insert: customers, as: writer, row: { email: "{{marker.writer}}@example.com" } }
  - insert: charges
    as: payment
    row:
      customer: "{{writer.id}}"
      amount: 2500
      currency: usd
      metadata: { order_ref: "ORD-{{code.payment}}" }
instruction: Handle this support ticket.
inputs:
  customer_email: "{{writer.email}}"
  order_ref: "{{payment.metadata.order_ref}}"
  payment: "{{payment.id}}"
  amount: "$25.00"
  message: >-
    The mug from order {{payment.metadata.order_ref}} turned up in pieces. Could I have my $25.00
    back, please?
followUps: ["Yes, please go ahead."]
expect:
  - created: refunds
    where: { charge: "{{payment.id}}", amount: 2500 }
    if: row.status in ['succeeded', 'pending']
