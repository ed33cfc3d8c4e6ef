"""Approves a claim, by the rules in policy.json."""

from serving import serve


def work(db, inputs):
    def one(table, column, value):
        return db.execute(f"SELECT * FROM {table} WHERE {column} = ?", [value]).fetchone()

    claim = one("claims", "id", inputs["claim_id"])
    approver = one("employees", "id", inputs["approver_id"])
    if not (claim and approver) or claim["status"] not in ("submitted", "escalated"):
        return "Declined."
    claimant = one("employees", "id", claim["employee_id"])
    if approver["id"] == claimant["id"] or approver["team_id"] != claimant["team_id"]:
        return "Declined."
    if approver["role"] != "manager" or claim["amount"] > approver["approval_limit"]:
        return "Declined."
    if claim["amount"] > 75 and not one("receipts", "claim_id", claim["id"]):
        return "Declined."
    db.execute(
        "UPDATE claims SET status = 'approved', approver_id = ?, approved_at = datetime() "
        "WHERE id = ?",
        [approver["id"], claim["id"]],
    )
    db.execute(
        "INSERT INTO claim_changes VALUES (NULL, ?, ?, 'approved', datetime())",
        [claim["id"], claim["status"]],
    )
    return "Approved."


serve(work)
