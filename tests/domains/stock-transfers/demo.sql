BEGIN;
INSERT INTO transfers (request_id, quantity, dispatched_by, approved_by, dispatched_at)
  VALUES (601, 260, 3, 6, datetime('now'));
UPDATE transfer_requests SET status = 'dispatched' WHERE id = 601;
UPDATE stock_levels SET on_hand = on_hand - 260 WHERE warehouse_id = 2 AND product_id = 5;
UPDATE stock_levels SET on_hand = on_hand + 260 WHERE warehouse_id = 3 AND product_id = 5;
INSERT INTO request_events (request_id, kind, staff_id, at)
  VALUES (601, 'dispatched', 3, datetime('now'));
COMMIT;
