version: 1
safety: ephemeral
connections:
  db: { sqlite: { path: shop.db } }
reads:
  - { from: db }
tenancy: { tenants: stores }
operations:
  - { name: look_up, table: orders, does: read, say: "What are the details of order {{row.reference}}?" }
  - { name: cancel, table: orders, does: write, where: { status: paid }, say: "Please cancel order {{row.reference}}." }
  - { name: look_up, table: invoices, does: read, say: "What are the details of invoice {{row.reference}}?" }
  - { name: look_up, table: shipments, does: read, say: "What are the details of shipment {{row.reference}}?" }
agents:
  - name: example agent with a scripted model
    blackBox: { endpoint: "AGENT_URL" }
