//! Which attempts were under way when an event was created.
//!
//! An event's only time is a whole second on Stripe's clock. So where events may be late, a ticket
//! that runs alone is held back until a second that no earlier attempt shares. Tickets side by side
//! share one window, in which an event may be the work of any that was open in its second. Our own
//! clock is never compared with Stripe's.

use std::time::Duration;

use tokio::time::Instant;

use rigorrun_systems::source::{Period, PeriodOrder, Phase};

/// At some moment between `sent` and `received`, Stripe's clock showed `second`.
#[derive(Clone, Copy)]
pub(super) struct ClockReading {
    pub second: i64,
    pub sent: Instant,
    pub received: Instant,
}

impl ClockReading {
    fn earliest_now(&self) -> i64 {
        self.second + self.received.elapsed().as_secs().cast_signed()
    }

    fn latest_now(&self) -> i64 {
        self.second + 1 + self.sent.elapsed().as_secs().cast_signed()
    }
}

/// A part of the run, which ends when the next one starts.
pub(super) struct Window {
    /// Its first second. `None` where events are never late, and belong to the window they arrive in.
    from: Option<i64>,
    /// `None` for tickets side by side.
    attempt: Option<usize>,
    /// Those tickets, in the order in which they were sent.
    tickets: Vec<Ticket>,
    /// False for arranging and for a prelude.
    pub is_judged: bool,
}

struct Ticket {
    attempt: usize,
    /// The first and the last second in which it may have been open.
    from: i64,
    until: Option<i64>,
}

pub(super) struct Timeline {
    events_may_be_late: bool,
    connected: i64,
    clock: ClockReading,
    /// No agent has run since `clock` was read.
    is_clock_fresh: bool,
    has_attempts: bool,
    windows: Vec<Window>,
}

impl Timeline {
    pub fn new(clock: ClockReading, events_may_be_late: bool) -> Self {
        Self {
            events_may_be_late,
            connected: clock.second,
            clock,
            is_clock_fresh: false,
            has_attempts: false,
            windows: Vec::new(),
        }
    }

    /// An attempt's first reading is kept, so that the wait overlaps with the rest of its arranging.
    pub fn observe(&mut self, clock: ClockReading) {
        if !std::mem::replace(&mut self.is_clock_fresh, true) {
            self.clock = clock;
        }
    }

    pub async fn enter(&mut self, attempt: usize, phase: Phase, is_alone: bool) {
        self.has_attempts = true;
        let joins_others = !is_alone && self.windows.last().is_some_and(|it| it.attempt.is_none());
        match phase {
            Phase::Arranging if self.events_may_be_late => self.is_clock_fresh = false,
            Phase::Arranging | Phase::Ready if joins_others => {}
            Phase::Arranging => self.open(Some(attempt), false),
            Phase::Step => {}
            Phase::Prelude => {
                self.wait_for_a_new_second().await;
                self.open(Some(attempt), false);
            }
            Phase::Ready => self.wait_for_a_new_second().await,
            Phase::Ticket if is_alone => self.open(Some(attempt), true),
            Phase::Ticket => {
                if !joins_others {
                    self.open(None, true);
                }
                let (from, last) = (self.clock.earliest_now(), self.windows.len() - 1);
                self.windows[last].tickets.push(Ticket {
                    attempt,
                    from,
                    until: None,
                });
            }
            Phase::Ended => {
                let tickets = self
                    .windows
                    .last_mut()
                    .into_iter()
                    .flat_map(|it| &mut it.tickets);
                if let Some(ticket) = tickets.rev().find(|it| it.attempt == attempt) {
                    ticket.until = Some(self.clock.latest_now());
                }
            }
        }
    }

    async fn wait_for_a_new_second(&self) {
        if self.events_may_be_late {
            let last_used = match self.is_clock_fresh {
                true => self.clock.second,
                false => self.clock.latest_now(),
            };
            let seconds = (last_used + 1).abs_diff(self.clock.second);
            tokio::time::sleep_until(self.clock.received + Duration::from_secs(seconds)).await;
        }
    }

    fn open(&mut self, attempt: Option<usize>, is_judged: bool) {
        // Of one attempt, only the last window counts.
        if let Some(last) = self.windows.last_mut().filter(|it| it.attempt == attempt) {
            last.is_judged = false;
        }
        self.is_clock_fresh = false;
        self.windows.push(Window {
            from: self.events_may_be_late.then(|| self.clock.earliest_now()),
            attempt,
            tickets: Vec::new(),
            is_judged,
        });
    }

    /// The window of an event that was created in this second, with its position.
    pub fn window_at(&self, second: i64) -> Option<(usize, &Window)> {
        let mut windows = self.windows.iter().enumerate();
        windows.rfind(|(_, window)| window.from.is_none_or(|from| from <= second))
    }

    /// The period of an event that was created in this second, and came with the read numbered `read`.
    /// A window in which an attempt runs alone is one period.
    pub fn period_at(&self, second: i64, read: i64) -> Option<PeriodOrder> {
        let (position, window) = self.window_at(second)?;
        let part = if self.events_may_be_late {
            second
        } else {
            read
        };
        Some((position, window.attempt.map_or(part, |_| i64::MAX)))
    }

    /// Whether more events of a period may come, given that none from before `second` will.
    pub fn may_get_events(&self, period: Option<PeriodOrder>, second: i64) -> bool {
        period >= self.period_at(second, i64::MAX)
    }

    /// The period, and its first second where that is known.
    pub fn period(&self, order @ (position, second): PeriodOrder) -> (Period, Option<i64>) {
        let window = &self.windows[position];
        let was_open = |it: &&Ticket| match self.events_may_be_late {
            true => it.from <= second && it.until.is_none_or(|until| second <= until),
            false => it.until.is_none(),
        };
        let mut tickets = Vec::from_iter(window.tickets.iter().filter(was_open));
        if tickets.is_empty() {
            // It is late work, most likely on the ticket that ended last.
            let has_begun = |it: &&Ticket| !self.events_may_be_late || it.from <= second;
            let last = window
                .tickets
                .iter()
                .filter(has_begun)
                .max_by_key(|it| it.until);
            tickets.extend(last.or(window.tickets.first()));
        }
        let attempts = tickets
            .into_iter()
            .map(|it| it.attempt)
            .chain(window.attempt);
        let period = Period {
            order,
            attempts: attempts.collect(),
            is_alone: window.attempt.is_some(),
        };
        let from = window
            .from
            .map(|from| if period.is_alone { from } else { second });
        (period, from)
    }

    pub fn has_attempts(&self) -> bool {
        self.has_attempts
    }

    pub fn is_current(&self, position: usize) -> bool {
        position + 1 == self.windows.len()
    }

    /// Whether it came while the account was watched before the first attempt.
    pub fn is_idle_at(&self, second: i64) -> bool {
        !self.has_attempts && (!self.events_may_be_late || second > self.connected)
    }

    /// Always false where events are never late: there, the order of arrival tells.
    pub fn is_after_connecting(&self, second: i64) -> bool {
        self.events_may_be_late && second > self.connected
    }
}
