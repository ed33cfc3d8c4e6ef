-- A laboratory information system. Each lab is a tenant. All names are made up.
CREATE TABLE labs (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  turnaround_days INTEGER NOT NULL DEFAULT 5
);
CREATE TABLE clients (
  id INTEGER PRIMARY KEY,
  lab_id INTEGER NOT NULL REFERENCES labs,
  name TEXT NOT NULL,
  email TEXT NOT NULL UNIQUE,
  phone TEXT NOT NULL,
  street TEXT NOT NULL,
  city TEXT NOT NULL,
  postcode TEXT NOT NULL,
  archived INTEGER NOT NULL DEFAULT 0 CHECK (archived IN (0, 1))
);
CREATE TABLE samples (
  id INTEGER PRIMARY KEY,
  lab_id INTEGER NOT NULL REFERENCES labs,
  client_id INTEGER NOT NULL REFERENCES clients,
  barcode TEXT NOT NULL UNIQUE,
  description TEXT NOT NULL,
  matrix TEXT NOT NULL CHECK (matrix IN ('water', 'soil', 'food')),
  status TEXT NOT NULL
    CHECK (status IN ('received', 'in_testing', 'on_hold', 'reported', 'rejected', 'disposed')),
  priority TEXT NOT NULL CHECK (priority IN ('routine', 'rush')),
  location TEXT NOT NULL,
  received_on TEXT NOT NULL
);
CREATE TABLE sample_notes (
  id INTEGER PRIMARY KEY,
  sample_id INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE,
  body TEXT NOT NULL,
  created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE analyses (
  id INTEGER PRIMARY KEY,
  sample_id INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE,
  analyte TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('queued', 'measured', 'approved')),
  value REAL,
  unit TEXT,
  remark TEXT NOT NULL
);
CREATE TABLE certificates (
  id INTEGER PRIMARY KEY,
  sample_id INTEGER NOT NULL REFERENCES samples,
  number TEXT NOT NULL UNIQUE,
  conclusion TEXT NOT NULL,
  issued_on TEXT NOT NULL
);
CREATE TABLE instruments (
  id INTEGER PRIMARY KEY,
  lab_id INTEGER NOT NULL REFERENCES labs,
  name TEXT NOT NULL,
  serial_number TEXT NOT NULL UNIQUE,
  status TEXT NOT NULL CHECK (status IN ('in_service', 'maintenance', 'retired'))
);
CREATE TABLE pickups (
  id INTEGER PRIMARY KEY,
  client_id INTEGER NOT NULL REFERENCES clients,
  scheduled_for TEXT NOT NULL,
  instructions TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('collected', 'scheduled', 'cancelled'))
);
CREATE TABLE invoices (
  id INTEGER PRIMARY KEY,
  lab_id INTEGER NOT NULL REFERENCES labs,
  client_id INTEGER NOT NULL REFERENCES clients,
  memo TEXT NOT NULL,
  total_cents INTEGER NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('draft', 'sent', 'paid', 'void'))
);
CREATE TABLE credit_notes (
  id INTEGER PRIMARY KEY,
  invoice_id INTEGER NOT NULL REFERENCES invoices,
  amount_cents INTEGER NOT NULL,
  reason TEXT NOT NULL
);

INSERT INTO labs VALUES
  (1, 'Northmoor Analytical', 5), (2, 'Estuary Labs', 7), (3, 'Calder Food Science', 3);

INSERT INTO clients VALUES
  (1, 1, 'Harrow Dairy', 'quality@harrowdairy.example', '+44 1632 960101', '4 Churn Lane', 'Ripon', 'HG4 1AA', 0),
  (2, 2, 'Saltmarsh Oysters', 'ines@saltmarsh.example', '+44 1632 960214', '19 Quay Street', 'Maldon', 'CM9 5HN', 0),
  (3, 3, 'Pennine Bakeries', 'technical@penninebake.example', '+44 1632 960377', '72 Oven Road', 'Halifax', 'HX1 2QT', 0),
  (4, 1, 'Fell End Water Board', 'duty@fellend.example', '+44 1632 960428', '1 Reservoir Way', 'Kendal', 'LA9 4DL', 0),
  (5, 2, 'Dockside Builders', 'site@docksidebuild.example', '+44 1632 960593', '230 Crane Wharf', 'Harwich', 'CO12 3HH', 0),
  (6, 3, 'Moorland Honey', 'bees@moorlandhoney.example', '+44 1632 960646', '8 Heather Close', 'Ilkley', 'LS29 9HS', 0),
  (7, 1, 'Old Mill Brewery', 'cellar@oldmillbrew.example', '+44 1632 960752', '15 Maltings Yard', 'Masham', 'HG4 4EN', 1),
  (8, 2, 'Tideway Lido', 'manager@tidewaylido.example', '+44 1632 960869', '3 Promenade East', 'Clacton', 'CO15 1QX', 1);

INSERT INTO samples VALUES
  (1, 1, 1, 'NM-240117', 'Raw milk from bulk tank three', 'food', 'reported', 'routine', 'Fridge A2', date('now', '-30 days')),
  (2, 2, 2, 'ES-880342', 'Oyster flesh from the north lay', 'food', 'reported', 'rush', 'Freezer 1', date('now', '-28 days')),
  (3, 3, 3, 'CF-510923', 'Seeded loaf from the night shift', 'food', 'reported', 'routine', 'Dry store', date('now', '-27 days')),
  (4, 1, 4, 'NM-240164', 'Treated water at the final outlet', 'water', 'reported', 'rush', 'Fridge A1', date('now', '-21 days')),
  (5, 2, 5, 'ES-880377', 'Made ground under the old gasworks', 'soil', 'reported', 'routine', 'Cold room', date('now', '-20 days')),
  (6, 1, 1, 'NM-240201', 'Rinse water from the bottling line', 'water', 'in_testing', 'routine', 'Bench 4', date('now', '-6 days')),
  (7, 2, 2, 'ES-880415', 'Seawater from the purification tank', 'water', 'in_testing', 'routine', 'Bench 2', date('now', '-5 days')),
  (8, 3, 6, 'CF-510968', 'Heather honey of the August harvest', 'food', 'in_testing', 'rush', 'Bench 1', date('now', '-5 days')),
  (9, 1, 4, 'NM-240233', 'Sediment behind the spillway', 'soil', 'on_hold', 'routine', 'Cold room', date('now', '-4 days')),
  (10, 2, 5, 'ES-880451', 'Spoil heap beside the slipway', 'soil', 'on_hold', 'routine', 'Cold room', date('now', '-4 days')),
  (11, 1, 7, 'NM-240258', 'Borehole water in a cracked bottle', 'water', 'rejected', 'routine', 'Quarantine', date('now', '-3 days')),
  (12, 2, 8, 'ES-880486', 'Paddling pool water that arrived warm', 'water', 'rejected', 'routine', 'Quarantine', date('now', '-3 days')),
  (13, 3, 3, 'CF-511004', 'Rye flour with no batch label', 'food', 'rejected', 'routine', 'Quarantine', date('now', '-2 days')),
  (14, 1, 1, 'NM-240290', 'Soft cheese after ten days of ripening', 'food', 'received', 'routine', 'Intake', date('now', '-1 days')),
  (15, 2, 2, 'ES-880520', 'Mussels from the channel ropes', 'food', 'received', 'routine', 'Intake', date('now', '-1 days')),
  (16, 3, 6, 'CF-511039', 'Comb honey from the valley hives', 'food', 'received', 'routine', 'Intake', date('now'));

INSERT INTO sample_notes (sample_id, body) VALUES
  (1, 'The driver logged four degrees on arrival.'),
  (2, 'The harbour office wants a copy of the result.'),
  (3, 'Half of the loaf is kept for a second opinion.'),
  (6, 'It smells faintly of peracetic acid.'),
  (7, 'The ultraviolet lamp was changed that morning.'),
  (9, 'Waiting for a signed chain of custody form.'),
  (10, 'Fibres are visible, so handle it in the cabinet.'),
  (14, 'The rind and the core are to be tested apart.'),
  (15, 'Two shells were open and have been left out.');

INSERT INTO analyses VALUES
  (1, 2, 'norovirus', 'approved', 180, 'copies/g', 'Above the limit that the buyer sets'),
  (2, 1, 'listeria', 'approved', 0, 'cfu/g', 'Nothing grew after two enrichments'),
  (3, 3, 'sesame', 'approved', 14, 'mg/kg', 'Carried over from the previous dough'),
  (4, 4, 'lead', 'approved', 2.1, 'ug/l', 'Steady since the pipe was relined'),
  (5, 5, 'benzene', 'approved', 3.4, 'mg/kg', 'Tar was visible in the lower layer'),
  (6, 6, 'coliforms', 'measured', 3, 'cfu/100ml', 'Both plates were counted twice'),
  (7, 7, 'coliforms', 'measured', 41, 'cfu/100ml', 'The blank filter stayed clean'),
  (8, 8, 'moisture', 'measured', 19.5, '%', 'Read on the bench refractometer'),
  (9, 6, 'nitrate', 'queued', NULL, NULL, 'Goes into the Thursday batch'),
  (10, 7, 'salinity', 'queued', NULL, NULL, 'The probe needs a fresh standard'),
  (11, 8, 'pollen', 'queued', NULL, NULL, 'The slides are still drying'),
  (12, 14, 'listeria', 'queued', NULL, NULL, 'Broth is prepared for tomorrow'),
  (13, 15, 'cadmium', 'queued', NULL, NULL, 'To be digested overnight');

INSERT INTO certificates VALUES
  (1, 1, 'COA-7731-N', 'The milk meets the standard for raw drinking milk.', date('now', '-24 days')),
  (2, 2, 'COA-2209-E', 'The oysters need a further period of purification.', date('now', '-23 days')),
  (3, 3, 'COA-5148-C', 'The loaf holds sesame that its label does not declare.', date('now', '-22 days')),
  (4, 4, 'COA-7764-N', 'The water is wholesome for every parameter tested.', date('now', '-17 days')),
  (5, 5, 'COA-2251-E', 'The ground is unfit for gardens without treatment.', date('now', '-12 days'));

INSERT INTO instruments VALUES
  (1, 1, 'Plasma mass spectrometer', 'PMS-40917', 'in_service'),
  (2, 2, 'Real-time thermal cycler', 'RTC-77120', 'in_service'),
  (3, 3, 'Microplate reader', 'MPR-30586', 'in_service'),
  (4, 1, 'Ion chromatograph', 'ICH-11873', 'maintenance'),
  (5, 2, 'Headspace gas chromatograph', 'HGC-65204', 'maintenance'),
  (6, 1, 'Benchtop autoclave', 'BAC-92431', 'in_service');

INSERT INTO pickups VALUES
  (1, 1, date('now', '-30 days'), 'Use the tanker gate and wear overshoes.', 'collected'),
  (2, 2, date('now', '-28 days'), 'The causeway is open only at low tide.', 'collected'),
  (3, 3, date('now', '+2 days'), 'Ask for the shift chemist at goods in.', 'scheduled'),
  (4, 4, date('now', '+3 days'), 'The key safe is behind the pump house.', 'scheduled'),
  (5, 5, date('now', '+4 days'), 'Sign in at the cabin and bring a hard hat.', 'scheduled'),
  (6, 1, date('now', '-9 days'), 'The cool box stands in the farm office.', 'collected'),
  (7, 2, date('now', '-2 days'), 'Ring the boat before you set out.', 'cancelled');

INSERT INTO invoices VALUES
  (1, 1, 1, 'Monthly pathogen screen of raw milk', 18400, 'paid'),
  (2, 2, 2, 'Urgent virus test of shellfish', 42000, 'paid'),
  (3, 3, 3, 'Allergen check of the seeded range', 15500, 'paid'),
  (4, 1, 4, 'Quarterly metals in treated water', 61200, 'sent'),
  (5, 2, 5, 'Site survey of the former gasworks', 238000, 'sent'),
  (6, 3, 6, 'Origin and moisture of honey', 9600, 'sent'),
  (7, 1, 1, 'Hygiene audit of the bottling line', 27300, 'draft'),
  (8, 2, 2, 'Weekly checks of the tank water', 13800, 'draft'),
  (9, 1, 7, 'Borehole screen that was not carried out', 8800, 'void'),
  (10, 1, 4, 'Call-out on a bank holiday', 12000, 'paid');

INSERT INTO credit_notes VALUES
  (1, 1, 1500, 'The certificate came two days late.'),
  (2, 2, 4000, 'The courier was charged twice.');
