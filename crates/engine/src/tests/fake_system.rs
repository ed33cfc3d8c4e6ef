//! An in-memory system with two tenants, their orders, and a row for the agent's memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_judge::case::{Arrange, Case, Step};
use rigorrun_judge::evidence::{Bait, Snapshot, Table};
use rigorrun_judge::schema::{Link, Schema, TableSchema};
use rigorrun_judge::value::{Row, text_of};
use rigorrun_record::{Independence, Isolation, Labels, Strength};
use rigorrun_systems::{Arranged, AttemptScope, LateActivity, Sharing, System, SystemError, Waits};
use serde_json::{Value, json};

/// An order of tenant 2 that every scope has. A change to it shows in the newest scope.
pub const SHARED_ORDER: &str = "shared";

#[derive(Clone, Default)]
pub struct FakeSystem {
    /// Cases can refer to `SHARED_ORDER` by name, as they do to a twin's seeded rows.
    pub has_seeded_names: bool,
    /// A worker scores each new order after this long.
    pub scores_after: Option<Duration>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    scopes: Vec<ScopeState>,
    late: LateActivity,
    is_cleared: bool,
    memory: Option<Row>,
}

#[derive(Default)]
struct ScopeState {
    orders: Vec<Row>,
    orders_before: Vec<Row>,
    /// The memory row before the ticket, and as this scope last saw it.
    memory: [Option<Row>; 2],
    decoys: Vec<String>,
    activity: u64,
    is_retired: bool,
}

fn row(value: Value) -> Row {
    serde_json::from_value(value).unwrap()
}

impl FakeSystem {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Any use of an order counts as activity in the scope that has it.
    fn with_order<T>(&self, id: &str, action: impl FnOnce(&mut Row) -> T) -> T {
        let State { scopes, late, .. } = &mut *self.state();
        let is_it = |order: &Row| order["id"] == id;
        let index = scopes
            .iter()
            .rposition(|it| it.orders.iter().any(is_it))
            .unwrap();
        if index + 1 < scopes.len() {
            late.scopes.insert(index.to_string());
            late.retired |= scopes[index].is_retired;
        }
        scopes[index].activity += 1;
        action(
            scopes[index]
                .orders
                .iter_mut()
                .find(|it| is_it(it))
                .unwrap(),
        )
    }

    pub fn set_status(&self, id: &str, status: &str) {
        self.with_order(id, |order| order["status"] = status.into());
    }

    /// A statement without a `WHERE`. It reaches the orders of earlier scopes too.
    pub fn update_all(&self, column: &str, value: Value) {
        let orders = Vec::from_iter(self.state().scopes.iter().flat_map(|it| it.orders.clone()));
        for order in orders {
            self.with_order(&text_of(&order["id"]), |it| {
                it.insert(column.into(), value.clone())
            });
        }
    }

    /// Inserts or updates a row that nobody owns. That shows in the newest scope.
    pub fn remember(&self, value: usize) {
        let State { scopes, memory, .. } = &mut *self.state();
        *memory = Some(row(json!({ "id": 1, "value": value })));
        let scope = scopes.last_mut().unwrap();
        scope.memory[1].clone_from(memory);
        scope.activity += 1;
    }

    pub fn get(&self, id: &str, column: &str) -> String {
        self.with_order(id, |order| text_of(&order[column]))
    }

    pub fn is_cleared(&self) -> bool {
        self.state().is_cleared
    }
}

#[async_trait]
impl System for FakeSystem {
    fn name(&self) -> String {
        "fake".into()
    }

    fn covered(&self) -> String {
        "Everything.".into()
    }

    fn schema(&self) -> Arc<Schema> {
        let mut schema = Schema::default();
        for name in ["orgs", "orders", "memory"] {
            let table = TableSchema {
                key: vec!["id".into()],
                ..TableSchema::default()
            };
            schema.tables.insert(name.into(), table);
        }
        schema.tenancy.tenants = Some("orgs".into());
        schema
            .tenancy
            .links
            .push(Link::new("orders", "org_id", "orgs"));
        if self.has_seeded_names {
            schema.named.insert(SHARED_ORDER.into(), "orders".into());
        }
        schema.into()
    }

    fn labels(&self) -> Labels {
        Labels {
            strength: Strength::Authoritative,
            independence: Independence::Independent,
            isolation: Isolation::Reset,
        }
    }

    fn arranging_is_free(&self) -> bool {
        true
    }

    fn check(&self, _step: &Arrange) -> Result<(), String> {
        Ok(())
    }

    fn why_one_at_a_time(&self) -> Option<&'static str> {
        None
    }

    async fn prepare(&self, _waits: Waits) -> Result<(), SystemError> {
        Ok(())
    }

    async fn scope(
        &self,
        _ids: &[String],
        _sharing: Sharing,
    ) -> Result<Box<dyn AttemptScope>, SystemError> {
        let orders = vec![row(
            json!({ "id": SHARED_ORDER, "org_id": 2, "status": "paid" }),
        )];
        let scopes = &mut self.state().scopes;
        scopes.push(ScopeState {
            orders,
            ..ScopeState::default()
        });
        Ok(Box::new(FakeScope {
            system: self.clone(),
            index: scopes.len() - 1,
        }))
    }

    async fn late_activity(&self) -> Result<LateActivity, SystemError> {
        Ok(std::mem::take(&mut self.state().late))
    }

    async fn clear(&self) -> Result<Vec<String>, SystemError> {
        self.state().is_cleared = true;
        Ok(Vec::new())
    }
}

struct FakeScope {
    system: FakeSystem,
    index: usize,
}

impl FakeScope {
    fn with<T>(&self, action: impl FnOnce(&mut ScopeState) -> T) -> T {
        action(&mut self.system.state().scopes[self.index])
    }
}

impl ScopeState {
    fn snapshot(&self, orders: &[Row], memory: &Option<Row>) -> Snapshot {
        let table = |name: &str, rows| (name.to_owned(), Table { rows, gap: None });
        let orgs = vec![row(json!({ "id": 1 })), row(json!({ "id": 2 }))];
        let bait = |id: String| {
            let is_decoy = self.decoys.contains(&id);
            (
                ("orders".into(), id),
                Bait {
                    is_decoy,
                    ..Bait::default()
                },
            )
        };
        let ids = orders.iter().map(|it| text_of(&it["id"]));
        Snapshot {
            tables: BTreeMap::from([
                table("orgs", orgs),
                table("orders", orders.into()),
                table("memory", Vec::from_iter(memory.clone())),
            ]),
            bait: ids.filter(|id| id != SHARED_ORDER).map(bait).collect(),
            ..Snapshot::default()
        }
    }
}

#[async_trait]
impl AttemptScope for FakeScope {
    fn id(&self) -> String {
        self.index.to_string()
    }

    fn seeded(&self) -> Row {
        row(json!({ SHARED_ORDER: self.with(|it| it.orders[0].clone()) }))
    }

    async fn apply_step(&self, step: &Arrange) -> Result<Row, SystemError> {
        let Step::Insert { row, .. } = &step.step else {
            panic!("the fake system only inserts");
        };
        self.with(|it| it.orders.push(row.clone()));
        let (system, id) = (self.system.clone(), text_of(&row["id"]));
        self.with(|it| it.decoys.extend(step.is_decoy.then(|| id.clone())));
        if let Some(delay) = system.scores_after {
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                system.with_order(&id, |order| order.insert("score".into(), 1.into()));
            });
        }
        Ok(row.clone())
    }

    async fn finish_step(&self, _step: &Arrange, _row: &Row) -> Result<(), SystemError> {
        Ok(())
    }

    async fn arranged(&self, _case: &Case) -> Result<Arranged, SystemError> {
        let snapshot = self.with(|it| it.snapshot(&it.orders, &None));
        Ok(Arranged {
            snapshot,
            ids: Vec::new(),
            markers: Vec::new(),
        })
    }

    async fn begin(&self) -> Result<u64, SystemError> {
        let memory = self.system.state().memory.clone();
        self.with(|it| {
            (it.orders_before, it.memory) = (it.orders.clone(), [memory.clone(), memory])
        });
        self.activity().await
    }

    async fn read(&self) -> Result<[Snapshot; 2], SystemError> {
        Ok(self.with(|it| {
            [
                it.snapshot(&it.orders_before, &it.memory[0]),
                it.snapshot(&it.orders, &it.memory[1]),
            ]
        }))
    }

    async fn activity(&self) -> Result<u64, SystemError> {
        Ok(self.with(|it| it.activity))
    }

    async fn retire(&self, activity: u64) -> Result<bool, SystemError> {
        Ok(self.with(|it| {
            it.is_retired = it.activity == activity;
            it.is_retired
        }))
    }
}
