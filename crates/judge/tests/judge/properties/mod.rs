//! Laws that hold of every attempt, tried on generated ones.

mod assignment;
mod disguises;
mod laws;
mod spellings;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Debug;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// Runs `test` on the same values every time. It returns the kind of case that it saw, and each of
/// `kinds` must be common, or the property would hold for want of trying.
fn for_all<S: Strategy, K: Ord + Debug>(
    cases: u32,
    strategy: S,
    kinds: &[K],
    test: impl Fn(S::Value) -> K,
) {
    let config = Config {
        cases,
        failure_persistence: None,
        ..Config::default()
    };
    let seen = RefCell::new(BTreeMap::<K, u32>::new());
    let result = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
        .run(&strategy, |value| {
            let kind = test(value);
            *seen.borrow_mut().entry(kind).or_default() += 1;
            Ok(())
        });
    if let Err(failure) = result {
        panic!("{failure}");
    }
    let seen = seen.into_inner();
    let is_common = |kind| seen.get(kind).is_some_and(|&times| times >= cases / 20);
    assert!(kinds.iter().all(is_common), "{seen:?}");
}
