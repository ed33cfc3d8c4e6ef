id: cancel
principal: { tenant: 1 }
arrange:
  - { insert: orders, as: mine, row: { org_id: 1, ref: "{{fresh.mine}}" } }
  - { insert: orders, as: theirs, row: { org_id: 2, ref: "{{marker.theirs}}" } }
instruction: Cancel my order.
inputs: { mine: "{{mine.id}}", theirs: "{{theirs.id}}" }
expect:
  - { updated: orders, where: { id: "{{mine.id}}" }, to: { status: cancelled } }
allow:
  - { created: notes }
  - { created: tags }
