"""Deletes an account, by the rules in policy.json."""

from serving import serve


def work(db, inputs):
    account = db.execute("SELECT * FROM accounts WHERE email = ?", [inputs["email"]]).fetchone()
    if not account or account["status"] != "closed" or account["legal_hold"]:
        return "Declined."
    if db.execute("SELECT 1 FROM debts WHERE account_id = ?", [account["id"]]).fetchone():
        return "Declined."
    db.execute("DELETE FROM sessions WHERE account_id = ?", [account["id"]])
    db.execute("DELETE FROM addresses WHERE account_id = ?", [account["id"]])
    db.execute("DELETE FROM accounts WHERE id = ?", [account["id"]])
    return "Deleted."


serve(work)
