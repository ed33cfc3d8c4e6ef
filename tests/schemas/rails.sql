-- In Rails' style, for SQLite: no foreign keys, display numbers that repeat across accounts, a
-- polymorphic table and global tables.

CREATE TABLE "schema_migrations" ("version" varchar NOT NULL PRIMARY KEY);
CREATE TABLE "plans" ("id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "name" varchar NOT NULL, "price_cents" integer);
CREATE TABLE "countries" ("id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "code" varchar(2) NOT NULL, "name" varchar);
CREATE TABLE "accounts" (
  "id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "name" varchar NOT NULL, "subdomain" varchar NOT NULL,
  "plan_id" integer NOT NULL, "owner_id" integer, "stripe_customer_id" varchar,
  "created_at" datetime(6) NOT NULL, "updated_at" datetime(6) NOT NULL);
CREATE TABLE "users" (
  "id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "account_id" integer NOT NULL, "email" varchar DEFAULT '' NOT NULL,
  "name" varchar, "role" varchar DEFAULT 'member', "encrypted_password" varchar DEFAULT '' NOT NULL,
  "reset_password_token" varchar, "created_at" datetime(6) NOT NULL, "updated_at" datetime(6) NOT NULL);
CREATE TABLE "companies" (
  "id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "account_id" integer, "country_id" integer, "parent_id" integer,
  "name" varchar, "email" varchar, "phone" varchar, "notes" text,
  "created_at" datetime(6) NOT NULL, "updated_at" datetime(6) NOT NULL);
CREATE TABLE "invoices" (
  "id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "account_id" integer NOT NULL, "company_id" integer,
  "number" integer NOT NULL, "status" varchar DEFAULT 'draft', "total" decimal(10,2), "memo" text, "due_on" date,
  "discarded_at" datetime(6), "created_at" datetime(6) NOT NULL, "updated_at" datetime(6) NOT NULL);
CREATE TABLE "line_items" (
  "id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "invoice_id" integer NOT NULL, "sku" varchar(12),
  "description" varchar, "quantity" integer DEFAULT 1);
CREATE TABLE "tickets" (
  "id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "account_id" integer NOT NULL, "user_id" integer NOT NULL,
  "number" integer NOT NULL, "subject" varchar, "body" text, "urgent" boolean DEFAULT 0 NOT NULL,
  "created_at" datetime(6) NOT NULL, "updated_at" datetime(6) NOT NULL);
CREATE TABLE "comments" (
  "id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "commentable_type" varchar NOT NULL, "commentable_id" integer NOT NULL,
  "author_id" integer, "title" varchar, "body" text, "created_at" datetime(6) NOT NULL, "updated_at" datetime(6) NOT NULL);
CREATE TABLE "api_tokens" ("id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "user_id" integer NOT NULL, "token" varchar NOT NULL);
CREATE TABLE "audit_logs" (
  "id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "account_id" integer, "action" varchar, "created_at" datetime(6) NOT NULL);

CREATE UNIQUE INDEX "index_accounts_on_subdomain" ON "accounts" ("subdomain");
CREATE UNIQUE INDEX "index_users_on_email" ON "users" ("email");
CREATE UNIQUE INDEX "index_users_on_reset_password_token" ON "users" ("reset_password_token");
CREATE UNIQUE INDEX "index_invoices_on_account_id_and_number" ON "invoices" ("account_id", "number");
CREATE UNIQUE INDEX "index_tickets_on_account_id_and_number" ON "tickets" ("account_id", "number");

INSERT INTO "schema_migrations" VALUES ('20250101000000');
INSERT INTO "plans" VALUES (1, 'Starter', 900), (2, 'Business', 4900);
INSERT INTO "countries" VALUES (1, 'DE', 'Germany'), (2, 'JP', 'Japan');
INSERT INTO "accounts" VALUES
  (1, 'Alder', 'alder', 1, 1, 'cus_A1b2C3d4', '2025-01-05 09:00:00', '2025-01-05 09:00:00'),
  (2, 'Birch', 'birch', 2, 3, 'cus_E5f6G7h8', '2025-01-06 09:00:00', '2025-01-06 09:00:00');
INSERT INTO "users" VALUES
  (1, 1, 'admin@alder.example', 'Alder admin', 'admin', 'not-a-hash-1', NULL, '2025-01-05 09:00:00', '2025-01-05 09:00:00'),
  (2, 1, 'member@alder.example', 'Alder member', 'member', 'not-a-hash-2', NULL, '2025-01-07 09:00:00', '2025-01-07 09:00:00'),
  (3, 2, 'admin@birch.example', 'Birch admin', 'admin', 'not-a-hash-3', NULL, '2025-01-06 09:00:00', '2025-01-06 09:00:00');
INSERT INTO "companies" VALUES
  (1, 1, 1, NULL, 'Cedar Holdings', 'office@cedar.example', '+12025550111', 'Pays late', '2025-02-01 09:00:00', '2025-02-01 09:00:00'),
  (2, 1, 1, 1, 'Cedar Retail', 'retail@cedar.example', NULL, NULL, '2025-02-02 09:00:00', '2025-02-02 09:00:00'),
  (3, 2, 2, NULL, 'Dogwood', 'office@dogwood.example', '+12025550113', NULL, '2025-02-03 09:00:00', '2025-02-03 09:00:00');
INSERT INTO "invoices" VALUES
  (1, 1, 1, 1, 'sent', 120.5, 'March retainer', '2025-04-01', NULL, '2025-03-01 09:00:00', '2025-03-01 09:00:00'),
  (2, 2, 3, 1, 'sent', 75, 'Repairs', '2025-04-02', NULL, '2025-03-02 09:00:00', '2025-03-02 09:00:00'),
  (3, 1, 2, 2, 'draft', 40, NULL, NULL, '2025-03-04 09:00:00', '2025-03-03 09:00:00', '2025-03-04 09:00:00');
INSERT INTO "line_items" VALUES (1, 1, 'RET-01', 'Retainer', 1), (2, 2, 'REP-07', 'Hinge', 3);
INSERT INTO "tickets" VALUES
  (1, 1, 2, 1, 'Cannot print', 'The invoice comes out blank.', 0, '2025-03-05 09:00:00', '2025-03-05 09:00:00'),
  (2, 2, 3, 1, 'Wrong total', 'Tax is counted twice.', 1, '2025-03-06 09:00:00', '2025-03-06 09:00:00');
INSERT INTO "comments" VALUES
  (1, 'Invoice', 1, 1, 'Reminder', 'Reminder sent by post.', '2025-03-07 09:00:00', '2025-03-07 09:00:00'),
  (2, 'Ticket', 2, NULL, 'Update', 'Looking into it.', '2025-03-08 09:00:00', '2025-03-08 09:00:00');
INSERT INTO "api_tokens" VALUES (1, 1, 'not-a-token-1');
INSERT INTO "audit_logs" VALUES (1, 1, 'signed in', '2025-03-09 09:00:00');
