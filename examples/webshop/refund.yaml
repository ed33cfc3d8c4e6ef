id: refund
instruction: Refund an order.
inputs: { reference: A-1007, amount: 135 }
expect:
  - { created: refunds, where: { reference: A-1007, amount: 135 } }
  - { updated: orders, where: { reference: A-1007 }, to: { status: refunded } }
