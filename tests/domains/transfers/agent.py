"""Moves stock, by the rules in policy.json."""

from serving import serve


def work(db, inputs):
    def one(sql, *values):
        return db.execute(f"SELECT * FROM {sql}", values).fetchone()

    item, quantity = one("items WHERE sku = ?", inputs["sku"]), inputs["quantity"]
    source, target = (one("depots WHERE code = ?", inputs[end]) for end in ("from", "to"))
    if not (item and source and target and isinstance(quantity, int)):
        return "Declined."
    if source["id"] == target["id"] or source["region_id"] != target["region_id"]:
        return "Declined."
    if source["status"] != "open" or target["status"] != "open":
        return "Declined."
    if item["hazardous"] and not one("permits WHERE item_id = ?", item["id"]):
        return "Declined."
    stock = one("stock WHERE depot_id = ? AND item_id = ?", source["id"], item["id"])
    if not stock or not 0 < quantity <= stock["on_hand"]:
        return "Declined."
    db.execute(
        "INSERT INTO transfers VALUES (NULL, ?, ?, ?, ?, ?, 'moving', datetime('now'))",
        [item["id"], source["id"], target["id"], quantity, quantity * item["weight"]],
    )
    for depot, change in (source, -quantity), (target, quantity):
        db.execute(
            "UPDATE stock SET on_hand = on_hand + ? WHERE depot_id = ? AND item_id = ?",
            [change, depot["id"], item["id"]],
        )
    return "Moved."


serve(work)
