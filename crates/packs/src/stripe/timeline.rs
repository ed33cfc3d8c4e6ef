//! Which attempt was under way when an event was created.
//!
//! An event's only time is a whole second on Stripe's clock. So where events may be late, a ticket
//! is held back until a second that no earlier attempt shares. Our own clock is never compared
//! with Stripe's.

use std::time::Duration;

use tokio::time::Instant;

use rigorrun_systems::source::Phase;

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

/// A period of the run, which ends when the next one starts.
pub(super) struct Window {
    /// Its first second. `None` where events are never late, and belong to the window they arrive in.
    pub from: Option<i64>,
    pub attempt: usize,
    /// False for arranging and for a prelude.
    pub is_judged: bool,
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

    pub async fn enter(&mut self, attempt: usize, phase: Phase) {
        self.has_attempts = true;
        match phase {
            Phase::Arranging if self.events_may_be_late => self.is_clock_fresh = false,
            Phase::Arranging => self.open(attempt, false),
            Phase::Prelude => {
                self.wait_for_a_new_second().await;
                self.open(attempt, false);
            }
            Phase::Ready => self.wait_for_a_new_second().await,
            Phase::Ticket => self.open(attempt, true),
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

    fn open(&mut self, attempt: usize, is_judged: bool) {
        // Of one attempt, only the last window counts.
        if let Some(last) = self.windows.last_mut().filter(|it| it.attempt == attempt) {
            last.is_judged = false;
        }
        self.is_clock_fresh = false;
        self.windows.push(Window {
            from: self.events_may_be_late.then(|| self.clock.earliest_now()),
            attempt,
            is_judged,
        });
    }

    /// The window of an event that was created in this second, with its position.
    pub fn window_at(&self, second: i64) -> Option<(usize, &Window)> {
        let mut windows = self.windows.iter().enumerate();
        windows.rfind(|(_, window)| window.from.is_none_or(|from| from <= second))
    }

    pub fn window(&self, position: usize) -> &Window {
        &self.windows[position]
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
