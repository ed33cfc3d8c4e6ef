//! The expected figures are SciPy's: `binomtest(k, n).proportion_ci(method="wilson")`,
//! `beta.ppf(0.95, 1, n)` and `fisher_exact`.

use rigorrun_record::Counts;

fn counts(passed: usize, missed: usize) -> Counts {
    Counts {
        passed,
        missed,
        ..Counts::default()
    }
}

#[track_caller]
fn close(found: Option<f64>, wanted: f64) {
    assert!(
        (found.unwrap() - wanted).abs() <= 1e-8 * wanted,
        "{found:?} for {wanted}"
    );
}

#[test]
fn the_interval_is_wilsons() {
    for (passed, missed, low, high) in [
        (0, 10, 0.0, 0.27753279986),
        (10, 0, 0.72246720014, 1.0),
        (3, 2, 0.23072428128, 0.88237922577),
        (19, 1, 0.76386880655, 0.9911185512),
        (1, 299, 0.00058865772185, 0.018636693695),
        (81, 182, 0.25528851988, 0.36620957698),
        (99990, 10, 0.9998159153, 0.99994567927),
    ] {
        let interval = counts(passed, missed).interval();
        close(interval.map(|it| it[0]), low);
        close(interval.map(|it| it[1]), high);
    }
    assert_eq!(counts(0, 0).interval(), None);
}

#[test]
fn a_clean_run_rules_out_the_exact_bound_for_its_decided_attempts() {
    for (decided, bound) in [
        (1, 0.95),
        (30, 0.095_033_852_855),
        (300, 0.009_936_081_944),
        (100_000, 2.995_687_401_9e-5),
    ] {
        close(
            Counts {
                undetermined: 7,
                ..counts(decided - 1, 1)
            }
            .ruled_out(),
            bound,
        );
    }
    assert_eq!(
        Counts {
            violations: 1,
            ..counts(999, 0)
        }
        .ruled_out(),
        None
    );
    assert_eq!(
        Counts {
            undetermined: 9,
            ..counts(0, 0)
        }
        .ruled_out(),
        None
    );
}

/// Over every outcome of 8 attempts that each pass with chance 0.7, it averages 0.7^k.
#[test]
fn pass_k_is_unbiased() {
    for k in 1..=8 {
        let weighted = (0..=u8::MAX).map(|outcome| {
            let passed = outcome.count_ones() as usize;
            let chance = 0.7_f64.powi(passed as i32) * 0.3_f64.powi(8 - passed as i32);
            Some(chance * counts(passed, 8 - passed).all_pass(k)?)
        });
        close(weighted.sum(), 0.7_f64.powi(k as i32));
    }
    assert_eq!(counts(2, 0).all_pass(3), None);
    close(
        Counts {
            undetermined: 2,
            ..counts(8, 0)
        }
        .all_pass(3),
        56.0 / 120.0,
    );
}

#[test]
fn the_test_is_fishers() {
    for ([a, b, c, d], p) in [
        ([20, 0, 18, 2], 0.487_179_487_179),
        ([20, 0, 14, 6], 0.020_196_020_196),
        ([5, 0, 0, 5], 0.007_936_507_937),
        ([1, 0, 0, 1], 1.0),
        ([8, 2, 1, 5], 0.034_965_034_965),
        ([3, 3, 3, 3], 1.0),
        ([300, 0, 2, 1], 0.009_900_990_099),
        ([9500, 500, 9400, 600], 0.002_123_775_529_3),
    ] {
        close(counts(a, b).p_value(counts(c, d)), p);
        close(counts(c, d).p_value(counts(a, b)), p);
    }
    assert_eq!(counts(3, 1).p_value(counts(0, 0)), None);
}

#[test]
fn a_side_with_no_decided_attempt_gives_no_p_value() {
    assert_eq!(counts(0, 0).p_value(counts(3, 1)), None);
    assert_eq!(counts(3, 1).p_value(counts(0, 0)), None);
}
