//! Redraws a record's amounts, so that every sum and product among them still holds.
//!
//! Amounts are handled in their smallest unit: cents, or whatever an integer column counts.

use std::collections::{BTreeMap, BTreeSet};

use super::random::Random;
use crate::names::Name;

const AMOUNTS: &str = "amount total subtotal price cost fee fees balance tax taxes vat discount shipping \
    paid due net gross cents salary wage charge credit credits refund refunded revenue budget sum \
    premium deposit tip rent fare fine fines penalty copay deductible excess owed owing outstanding \
    payout commission donation tuition surcharge";
const NOT_AMOUNTS: &str = "rate percent percentage pct count quantity qty id type kind status state \
    days term number attempts version weight method mode at on date unix time items seats tokens is \
    has duration minutes hours seconds size bytes code";
const MAX_TRIES: usize = 200;
/// With more distinct amounts, sums of three are not looked for.
const MAX_FOR_TRIPLES: usize = 16;
const MAX_AMOUNTS: usize = 60;
/// The largest amount becomes at least this, so that it has five digits.
const LEAST: i64 = 10_100;
/// A small amount stays below this, since agents often have a limit on what they may refund.
const USUAL: i64 = 49_999;

pub(crate) fn is_amount(name: &Name) -> bool {
    name.has(AMOUNTS) && !name.has(NOT_AMOUNTS)
}

/// A sum of amounts, each with its factor.
type Sum = Vec<(i64, i64)>;

#[derive(Default)]
pub(super) struct Amounts {
    values: BTreeSet<i64>,
    quantities: BTreeSet<i64>,
    /// Tax rates, in hundredths of a percent.
    rates: BTreeSet<i64>,
    /// By table and column: the sum of its rows' amounts, and that sum with each row's quantity.
    columns: BTreeMap<String, [Sum; 2]>,
}

impl Amounts {
    pub fn add(&mut self, column: String, value: i64, quantity: i64) {
        if value != 0 {
            self.values.insert(value.abs());
            self.quantities.extend((quantity > 1).then_some(quantity));
            let [plain, weighted] = self.columns.entry(column).or_default();
            plain.push((value.abs(), value.signum()));
            weighted.push((value.abs(), value.signum() * quantity));
        }
    }

    pub fn add_rate(&mut self, percent: f64) {
        let percent = if percent < 1.0 {
            percent * 100.0
        } else {
            percent
        };
        self.rates
            .extend(Some((percent * 100.0).round() as i64).filter(|it| (1..10_000).contains(it)));
    }

    /// The pairs of amounts that are net and gross, tax and net, or tax and gross, with their ratio.
    fn taxed(&self) -> Vec<(i64, i64, f64)> {
        let mut pairs = Vec::new();
        for rate in self.rates.iter().map(|&it| it as f64 / 10_000.0) {
            for ratio in [1.0 + rate, 1.0 / rate, (1.0 + rate) / rate] {
                for &larger in &self.values {
                    let smaller = (larger as f64 / ratio).round() as i64;
                    pairs.extend(
                        (smaller < larger && self.values.contains(&smaller))
                            .then_some((smaller, larger, ratio)),
                    );
                }
            }
        }
        pairs
    }

    /// The new value of each amount, without its sign.
    pub fn redraw(&self, random: &mut Random) -> BTreeMap<i64, i64> {
        let Some(&largest) = self.values.last() else {
            return BTreeMap::new();
        };
        let targets = if largest <= USUAL {
            LEAST..=USUAL
        } else {
            largest / 2..=largest - 1
        };
        if self.values.len() <= MAX_AMOUNTS {
            let (equations, taxed) = (self.equations(), self.taxed());
            for tries in 0..MAX_TRIES {
                let factor = random.within(targets.clone()) as f64 / largest as f64;
                let new = self.scaled(factor, (0, 0), &equations, &taxed);
                let holds = |sum: &Sum| total(sum, |old| new[&old]) == 0;
                let is_ordered = new.values().is_sorted_by(|a, b| a < b);
                // If taxes cannot all be exact, the sums matter more.
                let is_taxed = tries > MAX_TRIES / 2
                    || taxed
                        .iter()
                        .all(|(a, b, ratio)| (new[b] as f64 / ratio).round() as i64 == new[a]);
                if new[&largest] % 10 != 0 && is_taxed && is_ordered && equations.iter().all(holds)
                {
                    return new;
                }
            }
        }
        // Whole multiples of a common divisor keep every equation, but offer fewer values.
        let divisor = self
            .values
            .iter()
            .fold(0, |a, &b| greatest_common_divisor(a, b));
        let units = largest / divisor;
        let mut new_divisor = (random.within(targets) / units).max(1);
        new_divisor += i64::from(new_divisor == divisor);
        self.values
            .iter()
            .map(|&old| (old, old / divisor * new_divisor))
            .collect()
    }

    /// The new value of each amount, where `old` must become `wanted`.
    pub fn rescale(&self, old: i64, wanted: i64) -> BTreeMap<i64, i64> {
        let factor = wanted as f64 / old as f64;
        let (equations, taxed) = match self.values.len() <= MAX_AMOUNTS {
            true => (self.equations(), self.taxed()),
            false => Default::default(),
        };
        let scaled = |nudge| self.scaled(factor, nudge, &equations, &taxed);
        let mut plain = scaled((0, 0));
        // Rounding leaves a few units over, which one of the parts takes up.
        let excess = wanted - plain[&old];
        let nudged = (self.values.iter().rev()).map(|&part| scaled((part, excess)));
        nudged
            .into_iter()
            .find(|it| it[&old] == wanted)
            .unwrap_or_else(|| {
                plain.insert(old, wanted);
                plain
            })
    }

    /// Scales each amount, unless an equation or a tax rate gives it from smaller ones. `nudge` is an
    /// amount, and what is then added to it.
    fn scaled(
        &self,
        factor: f64,
        nudge: (i64, i64),
        equations: &[Sum],
        taxed: &[(i64, i64, f64)],
    ) -> BTreeMap<i64, i64> {
        let mut new = BTreeMap::<i64, i64>::new();
        for &old in &self.values {
            let defining = equations
                .iter()
                .filter_map(|sum| sum.split_last())
                .find(|((it, factor), _)| *it == old && factor.abs() == 1);
            let value = match defining {
                Some(((_, sign), rest)) => -sign * total(rest, |it| new[&it]),
                None => match taxed.iter().find(|it| it.1 == old) {
                    Some((smaller, _, ratio)) => (new[smaller] as f64 * ratio).round() as i64,
                    None => {
                        let added = if old == nudge.0 { nudge.1 } else { 0 };
                        ((old as f64 * factor).round() as i64 + added).max(1)
                    }
                },
            };
            new.insert(old, value);
        }
        new
    }

    /// The sums that come to zero, each in ascending order of its amounts.
    fn equations(&self) -> Vec<Sum> {
        let single = Vec::from_iter(self.values.iter().map(|&it| vec![(it, 1)]));
        let sums = BTreeSet::from_iter(
            self.columns
                .values()
                .flatten()
                .filter(|it| it.len() > 1 || it[0].1.abs() > 1)
                .cloned(),
        );
        let terms = Vec::from_iter(sums.iter().chain(&single));
        let mut lefts = Vec::from_iter(sums.iter().cloned());
        lefts.extend(
            self.quantities
                .iter()
                .flat_map(|&by| self.values.iter().map(move |&it| vec![(it, by)])),
        );
        for (at, first) in terms.iter().enumerate() {
            for (next, second) in terms.iter().enumerate().skip(at) {
                lefts.push([&first[..], second].concat());
                for third in terms
                    .iter()
                    .skip(next + 1)
                    .filter(|_| at < next && single.len() <= MAX_FOR_TRIPLES)
                {
                    lefts.push([&first[..], second, third].concat());
                }
            }
        }
        // As in: the lines and the shipping come to the total and the discount.
        let mut rights = BTreeMap::<i64, Vec<Sum>>::new();
        for (at, first) in single.iter().enumerate() {
            rights.entry(first[0].0).or_default().push(first.clone());
            for second in single
                .iter()
                .skip(at + 1)
                .filter(|_| single.len() <= MAX_FOR_TRIPLES)
            {
                rights
                    .entry(first[0].0 + second[0].0)
                    .or_default()
                    .push([&first[..], second].concat());
            }
        }
        let mut equations = BTreeSet::new();
        for left in lefts {
            for right in rights.get(&total(&left, |it| it)).into_iter().flatten() {
                let mut factors = BTreeMap::<i64, i64>::new();
                for (value, factor) in left
                    .iter()
                    .copied()
                    .chain(right.iter().map(|&(it, by)| (it, -by)))
                {
                    *factors.entry(value).or_default() += factor;
                }
                factors.retain(|_, factor| *factor != 0);
                equations.extend((!factors.is_empty()).then(|| Vec::from_iter(factors)));
            }
        }
        equations.into_iter().collect()
    }
}

fn total(sum: &[(i64, i64)], value_of: impl Fn(i64) -> i64) -> i64 {
    sum.iter().fold(0, |total: i64, &(it, factor)| {
        total.saturating_add(value_of(it).saturating_mul(factor))
    })
}

fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}
