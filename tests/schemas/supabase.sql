-- In Supabase's style, for Postgres: uuid keys, enums, jsonb, arrays, a second schema, quoted names
-- and a composite key. Profiles hang on the platform's own `auth.users`.

CREATE SCHEMA auth;
CREATE SCHEMA billing;
CREATE TYPE member_role AS ENUM ('owner', 'editor', 'viewer');
CREATE TYPE billing.invoice_status AS ENUM ('open', 'paid', 'void');

CREATE TABLE auth.users (id uuid PRIMARY KEY, email text, encrypted_password text);

CREATE TABLE profiles (
  id uuid PRIMARY KEY REFERENCES auth.users,
  email text NOT NULL,
  "displayName" text
);

CREATE TABLE workspaces (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  slug text NOT NULL UNIQUE CHECK (slug ~ '^[a-z0-9-]+$'),
  name text NOT NULL CHECK (char_length(name) BETWEEN 1 AND 60),
  settings jsonb NOT NULL DEFAULT '{}',
  created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE workspace_members (
  workspace_id uuid REFERENCES workspaces ON DELETE CASCADE,
  profile_id uuid REFERENCES profiles,
  role member_role NOT NULL,
  PRIMARY KEY (workspace_id, profile_id)
);

CREATE TABLE "Projects" (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  "workspaceId" uuid NOT NULL,
  "createdBy" uuid REFERENCES profiles,
  "Project Name" text NOT NULL,
  description text,
  tags text[] NOT NULL,
  metadata jsonb NOT NULL,
  "coverDocumentId" uuid,
  "deletedAt" timestamptz
);

CREATE TABLE documents (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  project_id uuid NOT NULL REFERENCES "Projects" ON DELETE CASCADE,
  parent_id uuid REFERENCES documents,
  title text NOT NULL,
  body text NOT NULL,
  length integer GENERATED ALWAYS AS (char_length(body)) STORED
);

ALTER TABLE "Projects" ADD FOREIGN KEY ("coverDocumentId") REFERENCES documents ON DELETE SET NULL;

CREATE TABLE billing.invoices (
  workspace_id uuid REFERENCES workspaces,
  number integer CHECK (number > 0),
  status billing.invoice_status NOT NULL,
  amount numeric(12, 2) NOT NULL CHECK (amount >= 0),
  currency char(3) NOT NULL,
  period_start date NOT NULL,
  period_end date NOT NULL,
  memo text,
  stripe_invoice_id text UNIQUE,
  PRIMARY KEY (workspace_id, number),
  CHECK (period_end > period_start)
);

CREATE TABLE billing."credit notes" (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workspace_id uuid NOT NULL,
  invoice_number integer NOT NULL,
  reference varchar(20) NOT NULL UNIQUE CHECK (reference ~ '^CN-[0-9]+$'),
  kind varchar(10) NOT NULL CHECK (kind IN ('refund', 'goodwill')),
  percent smallint NOT NULL CHECK (percent BETWEEN 5 AND 100),
  valid_from timestamptz NOT NULL,
  valid_until timestamptz NOT NULL,
  reason text,
  FOREIGN KEY (workspace_id, invoice_number) REFERENCES billing.invoices ON DELETE CASCADE,
  CHECK (valid_from < valid_until)
);

CREATE TABLE audit_log (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workspace_id uuid REFERENCES workspaces ON DELETE CASCADE,
  action text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);

INSERT INTO auth.users VALUES
  ('00000000-0000-4000-8000-0000000000a1', 'owner@alder.example', 'not-a-hash-1'),
  ('00000000-0000-4000-8000-0000000000a2', 'owner@birch.example', 'not-a-hash-2');
INSERT INTO profiles SELECT id, email, 'Workspace owner' FROM auth.users;
INSERT INTO workspaces (id, slug, name) VALUES
  ('11111111-1111-4111-8111-111111111111', 'alder', 'Alder'),
  ('22222222-2222-4222-8222-222222222222', 'birch', 'Birch');
INSERT INTO workspace_members VALUES
  ('11111111-1111-4111-8111-111111111111', '00000000-0000-4000-8000-0000000000a1', 'owner'),
  ('22222222-2222-4222-8222-222222222222', '00000000-0000-4000-8000-0000000000a1', 'viewer'),
  ('22222222-2222-4222-8222-222222222222', '00000000-0000-4000-8000-0000000000a2', 'owner');
INSERT INTO "Projects" ("workspaceId", "createdBy", "Project Name", description, tags, metadata)
  SELECT workspace_id, profile_id, 'Website', 'The new landing page', '{design,web}', '{"stars": 3}'
  FROM workspace_members WHERE role = 'owner';
INSERT INTO documents (project_id, title, body) SELECT id, 'Brief', 'Keep it short.' FROM "Projects";
INSERT INTO billing.invoices
  SELECT id, 1, 'paid', 49.00, 'EUR', '2025-03-01', '2025-03-31', 'March seats', 'in_1' || slug
  FROM workspaces;
