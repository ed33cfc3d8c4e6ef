//! How many tickets the agent has at once, and how fast they come.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep_until};
use tracing::debug;

use crate::options::Jobs;

const FIRST_AUTO_LIMIT: usize = 4;
const MAX_AUTO_LIMIT: usize = 16;

/// A round is as fast as the first if it takes at most this many times as long, plus the margin.
const AS_FAST: f64 = 1.5;
/// It is slow if it takes over this many times as long, plus the margin.
const SLOW: f64 = 1.75;
const MARGIN: Duration = Duration::from_millis(150);

/// An agent that asks for a longer pause is not waited for.
pub(crate) const MAX_PAUSE: Duration = Duration::from_secs(300);

pub(crate) struct Slots {
    /// Keeps those who wait in order.
    queue: Mutex<()>,
    state: Arc<watch::Sender<State>>,
    /// The least time between two tickets.
    interval: Duration,
}

struct State {
    limit: Limit,
    taken: usize,
    not_before: Instant,
}

/// The right to keep the agent busy with one turn, until it is dropped.
pub(crate) struct Slot {
    state: Arc<watch::Sender<State>>,
    /// The limit under which it was taken.
    pub limit: usize,
}

impl Slots {
    pub fn new(jobs: Jobs, interval: Duration) -> Self {
        let state = State {
            limit: Limit::new(jobs),
            taken: 0,
            not_before: Instant::now(),
        };
        Self {
            queue: Mutex::default(),
            state: Arc::new(watch::Sender::new(state)),
            interval,
        }
    }

    pub fn limit(&self) -> usize {
        self.state.borrow().limit.now
    }

    pub fn interval(&self) -> Duration {
        self.interval
    }

    pub async fn take(&self) -> Slot {
        let slot = self.take_for_opening().await;
        self.note_ticket();
        slot
    }

    /// A login keeps the agent busy too, but does not count against the rate.
    pub async fn take_for_opening(&self) -> Slot {
        let _turn = self.queue.lock().await;
        let mut state = self.state.subscribe();
        loop {
            let free = state.wait_for(|it| it.taken < it.limit.now).await;
            let not_before = free.expect("the sender is in `self`").not_before;
            if not_before <= Instant::now() {
                break;
            }
            sleep_until(not_before).await;
        }
        self.state.send_modify(|it| it.taken += 1);
        Slot {
            state: self.state.clone(),
            limit: self.limit(),
        }
    }

    /// Starts the interval before the next ticket anew.
    pub fn note_ticket(&self) {
        let next = Instant::now() + self.interval;
        (self.state).send_modify(|it| it.not_before = it.not_before.max(next));
    }

    /// Counts these many tickets against the rate, though they took no slot.
    pub fn count_more(&self, tickets: usize) {
        (self.state).send_modify(|it| it.not_before += self.interval * tickets as u32);
    }

    /// Sends no ticket for this long.
    pub fn pause(&self, duration: Duration) {
        debug!("sending no ticket for {duration:.1?}, since the agent is busy");
        let until = Instant::now() + duration;
        (self.state).send_modify(|it| it.not_before = it.not_before.max(until));
    }

    /// A ticket that was sent under `limit` has failed, as it may under load.
    pub fn note_overload(&self, limit: usize) {
        self.state.send_modify(|it| it.limit.note_overload(limit));
    }
}

impl Slot {
    pub fn note_answer(&self, latency: Duration) {
        (self.state).send_modify(|it| it.limit.note_answer(self.limit, latency));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.state.send_modify(|it| it.taken -= 1);
    }
}

/// A round is as many answers as the limit, to tickets that were open under it.
struct Limit {
    now: usize,
    since: Instant,
    ceiling: usize,
    is_auto: bool,
    round: Vec<Duration>,
    /// The median latency of the first round.
    usual: Option<Duration>,
}

impl Limit {
    fn new(jobs: Jobs) -> Self {
        let (now, ceiling) = match jobs {
            Jobs::Auto => (FIRST_AUTO_LIMIT, MAX_AUTO_LIMIT),
            Jobs::AtMost(count) => (count, count),
        };
        Self {
            now,
            since: Instant::now(),
            ceiling,
            is_auto: jobs == Jobs::Auto,
            round: Vec::new(),
            usual: None,
        }
    }

    fn note_answer(&mut self, sent_under: usize, latency: Duration) {
        // The tickets that went out just before a rise had the new load for most of their time.
        let bore_the_rise = sent_under < self.now && self.since.elapsed() * 2 > latency;
        if !self.is_auto || sent_under != self.now && !bore_the_rise {
            return;
        }
        self.round.push(latency);
        if self.round.len() < self.now {
            return;
        }
        let mut round = std::mem::take(&mut self.round);
        round.sort();
        let median = round[round.len() / 2];
        let usual = *self.usual.get_or_insert(median);
        if median <= usual.mul_f64(AS_FAST) + MARGIN {
            self.set(self.now * 2);
        } else if median > usual.mul_f64(SLOW) + MARGIN && self.now > FIRST_AUTO_LIMIT / 2 {
            self.set(self.now / 2);
        }
    }

    /// The limit never rises again to where the agent has failed.
    fn note_overload(&mut self, sent_under: usize) {
        self.ceiling = self.ceiling.min(sent_under / 2).max(1);
        self.set(self.now);
    }

    fn set(&mut self, limit: usize) {
        let limit = limit.clamp(1, self.ceiling);
        if std::mem::replace(&mut self.now, limit) != limit {
            debug!("sending up to {limit} tickets at once");
            self.since = Instant::now();
            self.round.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_rounds(jobs: Jobs, latencies: &[u64]) -> Limit {
        let mut limit = Limit::new(jobs);
        for &millis in latencies {
            let sent_under = limit.now;
            (0..sent_under)
                .for_each(|_| limit.note_answer(sent_under, Duration::from_millis(millis)));
        }
        limit
    }

    #[test]
    fn the_limit_doubles_while_answers_stay_as_fast_and_falls_when_they_slow() {
        for (latencies, expected) in [
            (&[][..], 4),
            (&[2000], 8),
            (&[2000, 2100], 16),
            (&[2000, 2000, 2000, 2000], 16),
            (&[2000, 3400], 8),
            (&[2000, 4000], 4),
            (&[2000, 4000, 9000, 9000, 9000], 2),
            (&[5, 60], 16),
        ] {
            assert_eq!(
                after_rounds(Jobs::Auto, latencies).now,
                expected,
                "{latencies:?}"
            );
        }
        assert_eq!(after_rounds(Jobs::AtMost(3), &[10, 10, 9000]).now, 3);
    }

    #[test]
    fn a_ticket_from_before_a_rise_counts_if_it_was_mostly_open_after_it() {
        let latency = Duration::from_secs(60);
        for (since_rise, expected) in [(latency, 16), (latency / 10, 8)] {
            let mut limit = after_rounds(Jobs::Auto, &[60_000]);
            limit.since -= since_rise;
            for sent_under in [4, 4, 4, 8, 8, 8, 8, 8] {
                limit.note_answer(sent_under, latency);
            }
            assert_eq!(limit.now, expected);
        }
    }

    #[test]
    fn failures_under_one_limit_halve_it_once_and_for_good() {
        let mut limit = after_rounds(Jobs::Auto, &[100, 100]);
        (0..5).for_each(|_| limit.note_overload(16));
        (0..50).for_each(|_| limit.note_answer(8, Duration::from_millis(100)));
        assert_eq!(limit.now, 8);
        [8, 4, 2, 1]
            .into_iter()
            .for_each(|it| limit.note_overload(it));
        assert_eq!(limit.now, 1);
    }
}
