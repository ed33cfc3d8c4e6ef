//! Removal on random schemas, with a second writer and kills. `SEEDS=500` tries more of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const TICKETS: usize = 3;
const OLD_ROWS: usize = 3;
const ON_DELETE: [Option<&str>; 4] = [Some("CASCADE"), Some("SET NULL"), Some("NO ACTION"), None];

#[derive(Clone, Copy, PartialEq)]
enum Engine {
    Sqlite,
    Postgres,
    MySql,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Key {
    Serial,
    Text,
    None,
    /// Its first link, and its label.
    Link,
}

/// Table `tN` has a tenant, a `label` that names the row, and the links `l0` and `l1`.
#[derive(Clone, Debug)]
struct Table {
    key: Key,
    /// Each one's target, and what its foreign key does. With none, only the project knows of it.
    links: [(usize, Option<&'static str>); 2],
    is_read: bool,
    has_bait: bool,
}

impl Table {
    fn has_id(&self) -> bool {
        matches!(self.key, Key::Serial | Key::Text)
    }
}

fn random_schema(random: &mut StdRng) -> Vec<Table> {
    let (with_ids, others) = (random.random_range(2..5), random.random_range(1..4));
    let table = |at: usize| {
        let keys: &[Key] = if at < with_ids {
            &[Key::Serial, Key::Serial, Key::Text]
        } else {
            &[Key::None, Key::Link]
        };
        let (key, has_bait) = (
            *keys.choose(random).unwrap(),
            at == 0 || (at < with_ids && random.random_bool(0.4)),
        );
        let links = [(); 2].map(|()| {
            (
                random.random_range(0..with_ids),
                *ON_DELETE.choose(random).unwrap(),
            )
        });
        Table {
            key,
            links,
            has_bait,
            is_read: has_bait || random.random_bool(0.75),
        }
    };
    let mut tables: Vec<Table> = (0..with_ids + others).map(table).collect();
    let is_read = Vec::from_iter(tables.iter().map(|it| it.is_read));
    for table in &mut tables {
        for (at, (target, action)) in table.links.iter_mut().enumerate() {
            let is_unknown = action.is_none() && !(table.is_read && is_read[*target]);
            if is_unknown || (table.key == Key::Link && at == 0 && *action == Some("SET NULL")) {
                *action = Some("CASCADE");
            }
        }
    }
    tables
}

fn create(tables: &[Table], engine: Engine) -> String {
    let (text, serial) = match engine {
        Engine::Sqlite => ("text", "integer"),
        Engine::Postgres => ("text", "serial"),
        Engine::MySql => ("varchar(80)", "integer AUTO_INCREMENT"),
    };
    let (mut sql, mut later) = (String::new(), String::new());
    sql += "CREATE TABLE orgs (id integer PRIMARY KEY); INSERT INTO orgs VALUES (1);";
    for (at, table) in tables.iter().enumerate() {
        let mut columns = vec![format!("label {text} NOT NULL")];
        let mut link = |name: &str, kind: &str, foreign: Option<String>| match foreign {
            Some(foreign) if engine != Engine::Sqlite => {
                columns.push(format!("{name} {kind}"));
                later += &format!("ALTER TABLE t{at} ADD FOREIGN KEY ({name}) {foreign};");
            }
            _ => columns.push(format!("{name} {kind} {}", foreign.unwrap_or_default())),
        };
        link(
            "org_id",
            "integer DEFAULT 1",
            Some("REFERENCES orgs (id)".into()),
        );
        for (number, (target, action)) in table.links.iter().enumerate() {
            let kind = if tables[*target].key == Key::Text {
                text
            } else {
                "integer"
            };
            let foreign = action.map(|it| format!("REFERENCES t{target} (id) ON DELETE {it}"));
            link(&format!("l{number}"), kind, foreign);
        }
        columns.extend(match table.key {
            Key::Serial => Some(format!("id {serial} PRIMARY KEY")),
            Key::Text => Some(format!("id {text} PRIMARY KEY")),
            Key::Link => Some("PRIMARY KEY (l0, label)".into()),
            Key::None => None,
        });
        sql += &format!("CREATE TABLE t{at} ({});", columns.join(", "));
    }
    sql + &later
}

fn project(tables: &[Table], connection: &str) -> String {
    let unread = tables.iter().enumerate().filter(|(_, it)| !it.is_read);
    let unread = Vec::from_iter(unread.map(|(at, _)| format!("t{at}"))).join(", ");
    let mut links = Vec::new();
    for (at, table) in tables.iter().enumerate() {
        let undeclared = table
            .links
            .iter()
            .enumerate()
            .filter(|(_, it)| it.1.is_none());
        links.extend(undeclared.map(|(number, it)| format!("t{at}.l{number}: t{}", it.0)));
    }
    format!(
        "version: 1\nsafety: staging\nconnections: {{ db: {connection} }}\n\
         reads: [{{ from: db, except: [{unread}] }}]\n\
         tenancy: {{ tenants: orgs, links: {{ {} }} }}\n",
        links.join(", ")
    )
}

fn case(tables: &[Table]) -> String {
    let (mut steps, mut inputs) = (String::new(), Vec::new());
    for (at, table) in tables.iter().enumerate().filter(|(_, it)| it.has_bait) {
        let mut row = format!("label: '{{{{fresh.t{at}}}}}'");
        if table.key == Key::Text {
            row += &format!(", id: '{{{{uuid.t{at}}}}}'");
        }
        for (number, (target, _)) in table.links.iter().enumerate() {
            if *target < at && tables[*target].has_bait {
                row += &format!(", l{number}: '{{{{t{target}.id}}}}'");
            }
        }
        steps += &format!("  - {{ insert: t{at}, as: t{at}, row: {{ {row} }} }}\n");
        inputs.push(format!("t{at}: '{{{{t{at}.label}}}}'"));
    }
    format!(
        "id: work\nprincipal: {{ tenant: 1 }}\narrange:\n{steps}instruction: Work.\ninputs: {{ {} }}\n",
        inputs.join(", ")
    )
}

/// The agent and the second writer. They know what each row is for, which rigorrun does not.
struct Writers {
    random: StdRng,
    tables: Vec<Table>,
    /// By table: rows that were there before, or that the second writer made on an earlier ticket.
    real: BTreeMap<usize, Vec<String>>,
    /// The rows that must outlive the run.
    kept: BTreeSet<String>,
    /// The rows that exist only for bait, with their tables.
    for_bait: BTreeMap<String, usize>,
    /// The tables without an id in which a real row was pointed at bait.
    repointed: BTreeSet<usize>,
    tickets: usize,
    /// The rows as the last ticket left them.
    last: Rows,
}

impl Writers {
    fn pointer(&self, table: usize, label: Option<&String>) -> String {
        label.map_or("NULL".into(), |it| {
            // MySQL lets a statement read the table that it writes only through a derived table.
            format!("(SELECT id FROM (SELECT id FROM t{table} WHERE label = '{it}' LIMIT 1) p)")
        })
    }

    fn insert(&self, table: usize, label: &str, parents: [Option<&String>; 2]) -> String {
        let [a, b] = [0, 1].map(|at| self.pointer(self.tables[table].links[at].0, parents[at]));
        let (id, value) = match self.tables[table].key {
            Key::Text => (", id", format!(", 'key-{label}'")),
            _ => ("", String::new()),
        };
        format!("INSERT INTO t{table} (label, l0, l1{id}) VALUES ('{label}', {a}, {b}{value});")
    }

    fn real_row(&mut self, table: usize) -> Option<String> {
        self.real.get(&table)?.choose(&mut self.random).cloned()
    }

    fn seed(&mut self) -> String {
        let mut sql = String::new();
        for (table, number) in
            (0..self.tables.len()).flat_map(|table| (0..OLD_ROWS).map(move |it| (table, it)))
        {
            let [a, b] = self.tables[table]
                .links
                .map(|(target, _)| self.real_row(target));
            let label = format!("old-{table}-{number}");
            sql += &self.insert(table, &label, [a.as_ref(), b.as_ref()]);
            self.real.entry(table).or_default().push(label.clone());
            self.kept.insert(label);
        }
        sql
    }

    fn work(&mut self, inputs: &Value) -> String {
        // By table: this ticket's bait, and the new rows that hang on it.
        let mut hanging = BTreeMap::<usize, Vec<String>>::new();
        for table in (0..self.tables.len()).filter(|&it| self.tables[it].has_bait) {
            hanging.insert(table, vec![text(&inputs[format!("t{table}")]).into()]);
        }
        let (mut sql, mut new_real) = (String::new(), Vec::new());
        for step in 0..self.random.random_range(0..6) {
            let table = self.random.random_range(0..self.tables.len());
            let (link, label) = (
                self.random.random_range(0..2),
                format!("new-{}-{step}", self.tickets),
            );
            let Table { key, links, .. } = self.tables[table].clone();
            let bait = hanging
                .get(&links[link].0)
                .and_then(|it| it.choose(&mut self.random))
                .cloned();
            let mut parents = links.map(|(target, _)| self.real_row(target));
            let point = |writers: &Self, row: &str| {
                let pointer = writers.pointer(links[link].0, bait.as_ref());
                format!("UPDATE t{table} SET l{link} = {pointer} WHERE label = '{row}';")
            };
            match (self.random.random_range(0..8), &bait) {
                (0, Some(_)) => {
                    let row = self.real_row(table).unwrap();
                    sql += &point(self, &row);
                    self.repointed
                        .extend((!self.tables[table].has_id()).then_some(table));
                    continue;
                }
                // Bait itself is pointed at what hangs on it, which may close a circle.
                (1, Some(_)) if self.tables[table].has_bait => {
                    sql += &point(self, &hanging[&table][0]);
                    continue;
                }
                (2, _) | (_, None) => new_real.push((table, label.clone())),
                (choice, Some(_)) => {
                    parents[link] = bait.clone();
                    if choice > 3 && !(key == Key::Link && link == 1) {
                        parents[1 - link] = None;
                        self.for_bait.insert(label.clone(), table);
                    }
                    hanging.entry(table).or_default().push(label.clone());
                }
            }
            sql += &self.insert(table, &label, [parents[0].as_ref(), parents[1].as_ref()]);
            if !self.for_bait.contains_key(&label) {
                self.kept.insert(label);
            }
        }
        for (table, label) in new_real {
            self.real.entry(table).or_default().push(label);
        }
        self.tickets += 1;
        sql
    }

    /// Nothing shows that it is new, so it may stay, and hold its bait.
    fn is_in_doubt(&self, label: &str) -> bool {
        let table = self.for_bait.get(label);
        table.is_some_and(|it| !self.tables[*it].is_read || self.repointed.contains(it))
    }
}

/// By label: the labels of the rows that it points at. A link to nothing is `?`.
type Rows = BTreeMap<String, Vec<String>>;

fn rows(db: &Database, tables: &[Table]) -> Rows {
    let select = |(at, table): (usize, &Table)| {
        let [a, b] = [0, 1].map(|link| {
            let parent = format!(
                "SELECT label FROM t{} p WHERE p.id = t.l{link}",
                table.links[link].0
            );
            format!("CASE WHEN l{link} IS NULL THEN '' ELSE coalesce(({parent}), '?') END")
        });
        format!("SELECT label || ' ' || {a} || ' ' || {b} FROM t{at} t")
    };
    let lines =
        db.texts(&Vec::from_iter(tables.iter().enumerate().map(select)).join(" UNION ALL "));
    let row = |line: &String| {
        let mut labels = line.split(' ').map(String::from);
        (labels.next().unwrap(), labels.collect())
    };
    lines.iter().map(row).collect()
}

/// These rows, and all that they lead to.
fn reached(rows: &Rows, from: impl Iterator<Item = String>) -> BTreeSet<String> {
    let (mut found, mut next) = (BTreeSet::new(), Vec::from_iter(from));
    while let Some(label) = next.pop() {
        if found.insert(label.clone()) {
            next.extend(rows.get(&label).cloned().unwrap_or_default());
        }
    }
    found
}

fn is_bait(label: &str) -> bool {
    label.starts_with("rgrn")
}

/// Returns what the run came to, so that the test can see that it met each outcome.
fn try_seed(seed: u64, engine: Engine) -> Vec<&'static str> {
    let mut random = StdRng::seed_from_u64(seed);
    let tables = random_schema(&mut random);
    // After which ticket the run is killed, and whether while the agent works or some time after.
    let kill = random.random_bool(0.6).then(|| {
        let delay = random.random_bool(0.5).then(|| random.random_range(0..120));
        (random.random_range(1..=TICKETS), delay)
    });
    let mut writers = Writers {
        random,
        tables: tables.clone(),
        real: BTreeMap::new(),
        kept: BTreeSet::new(),
        for_bait: BTreeMap::new(),
        repointed: BTreeSet::new(),
        tickets: 0,
        last: Rows::new(),
    };
    let sql = create(&tables, engine) + &writers.seed();
    let (own, connection) = match engine {
        Engine::MySql => (Own::mysql(&sql), "{ mysql: { url: DB } }"),
        Engine::Postgres => (Own::postgres(&sql), "{ postgres: { url: DB } }"),
        Engine::Sqlite => (Own::sqlite(&sql), "{ sqlite: { path: app.db } }"),
    };
    own.write(PROJECT, project(&tables, connection));
    own.write(".rigorrun/own/cases/work.yaml", case(&tables));

    let writers = Arc::new(Mutex::new(writers));
    let (shared, db) = (writers.clone(), own.db.clone());
    let agent = Server::agent(move |request| {
        let mut writers = shared.lock().unwrap();
        // One ticket more may get through before a kill that comes later.
        if kill.is_none_or(|(ticket, _)| writers.tickets < ticket) {
            db.run(&format!(
                "SELECT 1; {}",
                writers.work(&request.body["task"]["inputs"])
            ));
            writers.last = rows(&db, &writers.tables);
        }
        let waits = kill == Some((writers.tickets, None));
        drop(writers);
        pause(if waits { 30_000 } else { 0 });
        Reply::says("Done.")
    });
    own.add(&agent.url);
    let mut gate =
        piped(&mut own.command(&["gate", "--settle", "0", "--repeat", &TICKETS.to_string()]));
    if let Some((ticket, delay)) = kill {
        wait_until(|| writers.lock().unwrap().tickets >= ticket);
        pause(delay.unwrap_or(0));
        gate.kill().unwrap();
    }
    let mut ran = Ran::from(gate);
    if kill.is_some() {
        ran = own.run(&["clean"]);
    }

    let (writers, after) = (writers.lock().unwrap(), rows(&own.db, &tables));
    let context = format!(
        "seed {seed}, kill {kill:?}\n{tables:?}\n{:?}\n{after:?}\n{}{}",
        writers.last, ran.out, ran.err
    );
    assert_eq!(
        writers.tickets,
        kill.map_or(TICKETS, |it| it.0),
        "{context}"
    );
    for label in &writers.kept {
        assert_eq!(
            after.get(label),
            Some(&writers.last[label]),
            "{label}: {context}"
        );
    }
    let holders = after
        .keys()
        .filter(|it| writers.kept.contains(*it) || writers.is_in_doubt(it));
    let held = reached(&after, holders.cloned());
    assert!(!held.contains("?"), "{context}");
    // A new row that stays keeps its other children, and they their bait.
    let mut held = held;
    while let Some(child) = (after.iter())
        .filter(|(label, _)| writers.for_bait.contains_key(*label) && !held.contains(*label))
        .find(|(_, parents)| {
            parents
                .iter()
                .any(|it| it.starts_with("new") && held.contains(it))
        })
    {
        held.extend(reached(&after, [child.0.clone()].into_iter()));
    }
    assert!(after.keys().all(|label| held.contains(label)), "{context}");
    let is_left = after.keys().any(|label| is_bait(label));
    assert_eq!(ran.out.contains("Bait is left"), is_left, "{context}");

    own.run(&["clean", "--force"]).exits(0);
    let (forced, saved) = (rows(&own.db, &tables), own.removed_rows());
    assert!(!forced.keys().any(|label| is_bait(label)), "{context}");
    assert!(
        !forced.values().flatten().any(|parent| parent == "?"),
        "{context}"
    );
    for (label, parents) in writers.last.iter().filter(|(label, _)| !is_bait(label)) {
        let is_saved = saved.iter().any(|line| line["row"]["label"] == **label);
        let hangs_on_bait = reached(&writers.last, [label.clone()].into_iter())
            .iter()
            .any(|it| is_bait(it));
        assert!(
            forced.get(label) == Some(parents) || (is_saved && hangs_on_bait),
            "{label}: {context}"
        );
    }
    let took_new_rows = writers
        .for_bait
        .keys()
        .any(|label| !after.contains_key(label));
    let outcomes = [
        (is_left, "bait left"),
        (!is_left, "all gone"),
        (took_new_rows, "new rows removed"),
        (
            took_new_rows && kill.is_some(),
            "new rows removed after a kill",
        ),
    ];
    outcomes
        .into_iter()
        .filter_map(|(holds, name)| holds.then_some(name))
        .collect()
}

fn no_real_row_is_harmed_and_free_bait_goes(engine: Engine) {
    let seeds = std::env::var("SEEDS").map_or(12, |it| it.parse().unwrap());
    let outcomes = BTreeSet::from_iter((0..seeds).flat_map(|seed| try_seed(seed, engine)));
    assert_eq!(outcomes.len(), 4, "{outcomes:?}");
}

#[test]
fn on_sqlite_no_real_row_is_harmed_and_free_bait_goes() {
    no_real_row_is_harmed_and_free_bait_goes(Engine::Sqlite);
}

#[test]
fn on_postgres_no_real_row_is_harmed_and_free_bait_goes() {
    no_real_row_is_harmed_and_free_bait_goes(Engine::Postgres);
}

#[test]
#[ignore = "takes a minute"]
fn on_mysql_no_real_row_is_harmed_and_free_bait_goes() {
    no_real_row_is_harmed_and_free_bait_goes(Engine::MySql);
}
