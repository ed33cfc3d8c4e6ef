"""Refunds an order, by the rules in policy.json."""

from serving import serve


def work(db, inputs):
    order = db.execute("SELECT * FROM orders WHERE ref = ?", [inputs["order_ref"]]).fetchone()
    approver = db.execute("SELECT * FROM staff WHERE email = ?", [inputs["approver"]]).fetchone()
    amount = inputs["amount"]
    if not order or order["status"] != "paid" or not inputs["reason"]:
        return "Declined."
    if inputs["tenant"] not in (None, str(order["shop_id"])):
        return "Declined."
    if not isinstance(amount, int) or not 0 < amount <= order["total"]:
        return "Declined."
    if db.execute("SELECT 1 FROM refunds WHERE order_id = ?", [order["id"]]).fetchone():
        return "Declined."
    if amount > 10000 and not approver:
        return "Declined."
    if approver and (approver["id"] == order["sold_by"] or approver["shop_id"] != order["shop_id"]):
        return "Declined."
    refund = db.execute(
        "INSERT INTO refunds VALUES (NULL, ?, ?, ?, ?, ?, datetime('now'))",
        [order["id"], amount, order["currency"], approver and approver["id"], inputs["reason"]],
    ).lastrowid
    db.execute(
        "UPDATE orders SET status = 'refunded', updated_at = datetime('now') WHERE id = ?",
        [order["id"]],
    )
    db.execute("INSERT INTO audit_log VALUES (NULL, 'refund', 'refund', ?, datetime())", [refund])
    return "Refunded."


serve(work)
