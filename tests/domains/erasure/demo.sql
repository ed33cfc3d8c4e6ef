DELETE FROM sessions WHERE account_id = 201;
DELETE FROM addresses WHERE account_id = 201;
DELETE FROM accounts WHERE id = 201;
