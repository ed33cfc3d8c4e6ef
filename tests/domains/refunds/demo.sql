INSERT INTO refunds VALUES (301, 901, 12500, 'usd', 3, 'The kettle arrived broken', datetime('now'));
UPDATE orders SET status = 'refunded', updated_at = datetime('now') WHERE id = 901;
INSERT INTO audit_log (action, entity, entity_id, at) VALUES ('refund', 'refund', 301, datetime('now'));
