//! How unlikely a pattern is by chance.

/// Minus the logarithm of the Chernoff bound on the probability of at most `violations` failures in
/// `total` trials, each of which fails with probability `share`.
pub(super) fn surprise(total: usize, violations: usize, share: f64) -> f64 {
    let (seen, share) = (violations as f64 / total.max(1) as f64, share.min(0.999));
    if seen >= share {
        return 0.0;
    }
    let part = |a: f64, b: f64| if a > 0.0 { a * (a / b).ln() } else { 0.0 };
    total as f64 * (part(seen, share) + part(1.0 - seen, 1.0 - share))
}

/// A position below `length` that looks random, and is always the same for one `seed`.
pub(super) fn draw(seed: u64, length: usize) -> usize {
    let mixed = (seed + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xc2b2_ae3d_27d4_eb4f) >> 32) as usize % length
}

/// The rate at which a relation fails between values from unrelated occurrences, estimated from a
/// fixed pseudo-random sample.
pub(super) fn when_shuffled<A: Copy, B: Copy>(
    left: &[Option<A>],
    right: &[Option<B>],
    holds: impl Fn(A, B) -> bool,
) -> f64 {
    let left: Vec<A> = left.iter().flatten().copied().collect();
    let right: Vec<B> = right.iter().flatten().copied().collect();
    if left.is_empty() || right.is_empty() {
        return 0.0;
    }
    const DRAWS: u64 = 4000;
    let fails = |&at: &u64| {
        !holds(
            left[draw(at, left.len())],
            right[draw(DRAWS + at, right.len())],
        )
    };
    (1..=DRAWS).filter(fails).count() as f64 / DRAWS as f64
}
