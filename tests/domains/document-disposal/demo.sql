BEGIN;
DELETE FROM pages WHERE document_id = 901;
DELETE FROM document_tags WHERE document_id = 901;
DELETE FROM documents WHERE id = 901;
INSERT INTO certificates (matter_id, barcode, clerk_id, witness_id, reason, issued_at)
  VALUES (181, 'DOC406307', 7, 9, 'Retention ended at the autumn review', datetime('now'));
COMMIT;
