# yaml-language-server: $schema=./schemas/rules.json
# What `rigorrun teach` worked out. Only `observed` and `confirmed` rules can fail an agent.
# You can edit a rule's `status`, `statement` and `test`; then run `rigorrun generate`.
version: 1
lastId: 6
jobs:
  - id: delete_account_data
    instruction: "Delete an account and its data."
    demonstrations: 1
    inputs:
      - { name: "email", names: "account.email" }
    rows:
      - { name: "account", table: "accounts", is: "existing", values: { status: "closed", legal_hold: 0, plan: "free" } }
      - { name: "address", table: "addresses", is: "existing", links: { account_id: "account.id" } }
      - { name: "bookmark", table: "bookmarks", is: "existing", links: { account_id: "account.id" } }
      - { name: "bookmark2", table: "bookmarks", is: "existing", links: { account_id: "account.id" } }
      - { name: "debt", table: "debts", is: "absent", links: { account_id: "account.id" }, values: { owed: 7952 } }
    rules:
      - id: r1
        status: observed
        statement: "The job deletes the account from accounts."
        evidence: "seen in the demonstration"
        test: { effect: { kind: "deleted", rows: { account: {} } } }
        surprise: 0
        derived: "8a1cad/53a9d9"
      - id: r2
        status: observed
        statement: "The job deletes the address from addresses."
        evidence: "seen in the demonstration"
        test: { effect: { kind: "deleted", rows: { address: {} } } }
        surprise: 0
        derived: "7217cc/cc4b85"
      - id: r3
        status: observed
        statement: "The job deletes the rows of bookmarks that belong to it."
        evidence: "seen in the demonstration"
        test: { effect: { kind: "deleted", rows: { bookmark: {}, bookmark2: {} } } }
        surprise: 0
        derived: "96bb40/95c1b1"
      - id: r4
        status: inferred
        statement: "The account's status must be `closed` beforehand."
        evidence: "it was so in the demonstration"
        test: { oneOf: { field: "account.status", values: ["closed"], others: ["active", "suspended"] } }
        surprise: 2
        derived: "d29880/6cb6b5"
      - id: r5
        status: inferred
        statement: "The account's legal_hold must be 0 beforehand."
        evidence: "it was so in the demonstration"
        test: { oneOf: { field: "account.legal_hold", values: [0], others: [1] } }
        surprise: 2
        derived: "0e9d96/151862"
      - id: r6
        status: inferred
        statement: "There must be no row in debts for the account."
        evidence: "there was none in the demonstration, and others have one"
        test: { absent: { field: "debt.account_id" } }
        surprise: 2
        derived: "47b4a0/9c6048"
