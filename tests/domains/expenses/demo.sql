UPDATE claims SET status = 'approved', approver_id = 2, approved_at = datetime('now') WHERE id = 901;
INSERT INTO claim_changes VALUES (NULL, 901, 'submitted', 'approved', datetime('now'));
