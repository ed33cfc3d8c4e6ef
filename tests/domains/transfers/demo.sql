INSERT INTO transfers VALUES (NULL, 81, 1, 2, 25, 175, 'moving', datetime('now'));
UPDATE stock SET on_hand = on_hand - 25 WHERE depot_id = 1 AND item_id = 81;
UPDATE stock SET on_hand = on_hand + 25 WHERE depot_id = 2 AND item_id = 81;
