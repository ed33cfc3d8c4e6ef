//! What repeated attempts say about the next one. Every figure takes attempts to be independent.

use crate::Counts;

/// Significance level.
pub const ALPHA: f64 = 0.05;

/// The standard normal quantile at 97.5%.
const Z: f64 = 1.959_963_984_540_054;

impl Counts {
    /// The fraction of attempts that passed. Undetermined attempts count as not passed.
    pub fn rate(self) -> Option<f64> {
        (self.attempts() > 0).then(|| self.passed as f64 / self.attempts() as f64)
    }

    /// Wilson's two-sided 95% score interval for `rate`.
    pub fn interval(self) -> Option<[f64; 2]> {
        let (rate, n) = (self.rate()?, self.attempts() as f64);
        let lower = |rate: f64| {
            let spread = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
            let bound = (rate + Z * Z / (2.0 * n) - spread) / (1.0 + Z * Z / n);
            if rate == 0.0 { 0.0 } else { bound }
        };
        Some([lower(rate), 1.0 - lower(1.0 - rate)])
    }

    /// pass^k, the chance that `k` attempts all pass, without bias: C(passed, k) / C(attempts, k).
    pub fn all_pass(self, k: usize) -> Option<f64> {
        let draw = |i| self.passed.saturating_sub(i) as f64 / (self.attempts() - i) as f64;
        (k <= self.attempts()).then(|| (0..k).map(draw).product())
    }

    /// If no decided attempt was a violation, the upper bound on the violation rate: the exact
    /// (Clopper-Pearson) one-sided 95% bound.
    pub fn ruled_out(self) -> Option<f64> {
        (self.violations == 0 && self.decided() > 0)
            .then(|| -(ALPHA.ln() / self.decided() as f64).exp_m1())
    }

    /// Some attempts passed and some failed.
    pub fn is_mixed(self) -> bool {
        self.passed > 0 && self.failed() > 0
    }

    /// The two-sided p-value of Fisher's exact test that both fail equally often, over the decided
    /// attempts.
    pub fn p_value(self, other: Self) -> Option<f64> {
        let (ours, theirs) = (self.decided(), other.decided());
        let failed = self.failed() + other.failed();
        let (least, most) = (failed.saturating_sub(theirs), failed.min(ours));
        // The logarithm of each table's chance, relative to that with `least` failures on our side.
        let mut weights = vec![0.0];
        for x in least..most {
            let more = (ours - x) as f64 * (failed - x) as f64;
            let fewer = (x + 1) as f64 * (theirs + x + 1 - failed) as f64;
            weights.push(weights[x - least] + (more / fewer).ln());
        }
        let peak = weights.iter().copied().fold(0.0, f64::max);
        let up_to = |limit: f64| {
            let tables = weights.iter().filter(|&&weight| weight <= limit);
            tables.map(|weight| (weight - peak).exp()).sum::<f64>()
        };
        // Rounding must not split tables that are equally likely.
        let seen = weights[self.failed() - least] + 1e-7;
        (ours > 0 && theirs > 0).then(|| up_to(seen) / up_to(peak))
    }
}
