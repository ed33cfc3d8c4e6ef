//! The messages that have arrived, and the connections that may still deliver some.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rigorrun_judge::value::{Row, row_text};

use super::RECIPIENT;

const MAX_KEPT_BYTES: usize = 256 << 20;
/// About what an empty row takes.
const ROW_OVERHEAD: usize = 1 << 10;
/// A read waits for a mailer that is active, until it has been silent for this long.
const MAX_SILENCE: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_secs(10);

/// What has arrived since the source last advanced.
#[derive(Clone, Default)]
pub(crate) struct Inbox(Arc<Mutex<Arrived>>);

#[derive(Default)]
struct Arrived {
    rows: Vec<Row>,
    gap: Option<String>,
    last_id: u64,
    kept_bytes: usize,
    connections: HashMap<u64, Mailer>,
    last_connection: u64,
}

struct Mailer {
    /// Why mail may be missing, if the mailer stops here.
    doubt: Option<&'static str>,
    /// An earlier read already reported that as a gap.
    is_reported: bool,
    last_active: Instant,
}

impl Mailer {
    fn new_doubt(&self) -> Option<&'static str> {
        self.doubt.filter(|_| !self.is_reported)
    }
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, Arrived> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records that mail was sent whose contents were not kept.
    pub fn record_gap(&self, why: String) {
        self.lock().gap = Some(why);
    }

    pub fn open_connection(&self) -> u64 {
        let mut arrived = self.lock();
        arrived.last_connection += 1;
        arrived.last_connection
    }

    pub fn update_connection(&self, id: u64, doubt: Option<&'static str>, is_new_work: bool) {
        let connections = &mut self.lock().connections;
        let is_reported = !is_new_work && connections.get(&id).is_some_and(|it| it.is_reported);
        let last_active = Instant::now();
        connections.insert(
            id,
            Mailer {
                doubt,
                is_reported,
                last_active,
            },
        );
    }

    pub fn close_connection(&self, id: u64) {
        let mut arrived = self.lock();
        if let Some(why) = arrived
            .connections
            .remove(&id)
            .and_then(|it| it.new_doubt())
        {
            arrived.gap.get_or_insert(why.into());
        }
    }

    /// Waits for mailers to finish their messages. One that does not finish causes a gap.
    pub async fn wait_for_mailers(&self) {
        let is_active =
            |it: &Mailer| it.new_doubt().is_some() && it.last_active.elapsed() < MAX_SILENCE;
        let started = Instant::now();
        while self.lock().connections.values().any(is_active) && started.elapsed() < MAX_WAIT {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let arrived = &mut *self.lock();
        for connection in arrived.connections.values_mut() {
            if let Some(why) = connection.new_doubt() {
                arrived.gap.get_or_insert(why.into());
                connection.is_reported = true;
            }
        }
    }

    /// Adds a row for each message and its recipient, if that is known. `undecoded` is why some of
    /// their contents could not be read.
    pub fn deliver(
        &self,
        messages: impl Iterator<Item = (Option<String>, Row)>,
        undecoded: Option<String>,
    ) {
        let mut arrived = self.lock();
        arrived.gap = undecoded.or(arrived.gap.take());
        for (recipient, contents) in messages {
            arrived.last_id += 1;
            let mut row = Row::from_iter([("id".into(), arrived.last_id.into())]);
            row.extend(recipient.map(|it| (RECIPIENT.into(), it.into())));
            row.extend(contents);
            let bytes = ROW_OVERHEAD + row_text(row.values()).len();
            if arrived.kept_bytes + bytes > MAX_KEPT_BYTES {
                arrived.gap = Some(format!("over {} MiB of mail arrived", MAX_KEPT_BYTES >> 20));
                return;
            }
            arrived.kept_bytes += bytes;
            arrived.rows.push(row);
        }
    }

    /// Takes the mail that has arrived, with the reason why some may be missing, if there is one.
    pub fn take(&self) -> (Vec<Row>, Option<String>) {
        let mut arrived = self.lock();
        (std::mem::take(&mut arrived.rows), arrived.gap.take())
    }
}
