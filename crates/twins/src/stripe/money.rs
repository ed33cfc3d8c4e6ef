//! Currencies, and amounts in their minor units.

use super::error::{Error, Result};
use super::params::MAX_INTEGER;

// UGX and ISK have no coins, but Stripe takes them with two decimals.
const ZERO_DECIMAL: &str = "bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf";
const THREE_DECIMAL: &str = "bhd jod kwd omr tnd";
const TWO_DECIMAL: &str = "usd eur gbp aed afn all amd ang aoa ars aud awg azn bam bbd bdt bgn bmd \
    bnd bob brl bsd bwp byn bzd cad cdf chf cny cop crc cve czk dkk dop dzd egp etb fjd fkp gel \
    gip gmd gtq gyd hkd hnl htg huf idr ils inr isk jmd kes kgs khr kyd kzt lak lbp lkr lrd lsl \
    mad mdl mkd mmk mnt mop mur mvr mwk mxn myr mzn nad ngn nio nok npr nzd pab pen pgk php pkr \
    pln qar ron rsd rub sar sbd scr sek sgd shp sle sos srd szl thb tjs top try ttd twd tzs uah \
    ugx uyu uzs wst xcd xcg yer zar zmw";

const MAX_PAYMENT: i64 = 99_999_999;

fn decimals(currency: &str) -> Option<u32> {
    [(2, TWO_DECIMAL), (0, ZERO_DECIMAL), (3, THREE_DECIMAL)]
        .into_iter()
        .find(|(_, codes)| codes.split(' ').any(|code| code == currency))
        .map(|(decimals, _)| decimals)
}

pub(super) fn is_currency(code: &str) -> bool {
    decimals(code).is_some()
}

/// As Stripe's messages show it: `$1,030.00`, `¥3,000`.
pub(super) fn format(amount: i64, currency: &str) -> String {
    let decimals = decimals(currency).unwrap_or(2);
    let unit = 10_u64.pow(decimals);
    let mut number = (amount.unsigned_abs() / unit).to_string();
    for comma in (1..number.len()).rev().skip(2).step_by(3) {
        number.insert(comma, ',');
    }
    if decimals > 0 {
        number += &format!(".{:01$}", amount.unsigned_abs() % unit, decimals as usize);
    }
    let sign = if amount < 0 { "-" } else { "" };
    match currency {
        "usd" => format!("{sign}${number}"),
        "eur" => format!("{sign}€{number}"),
        "gbp" => format!("{sign}£{number}"),
        "jpy" => format!("{sign}¥{number}"),
        _ => format!("{sign}{number} {}", currency.to_uppercase()),
    }
}

pub(super) fn least_payment(currency: &str) -> i64 {
    if currency == "gbp" { 30 } else { 50 }
}

pub(super) fn check_payment(amount: i64, currency: &str) -> Result<()> {
    let (code, bound, limit) = match least_payment(currency) {
        least if amount < least => ("amount_too_small", "at least", least),
        _ if amount > MAX_PAYMENT => ("amount_too_large", "no more than", MAX_PAYMENT),
        _ => return Ok(()),
    };
    let message = format!(
        "Amount must be {bound} {} {currency}",
        format(limit, currency)
    );
    Err(Error::invalid(message).code(code).param("amount"))
}

pub(super) fn times(unit_amount: i64, quantity: i64) -> Result<i64> {
    unit_amount
        .checked_mul(quantity)
        .filter(|total| (-MAX_INTEGER..=MAX_INTEGER).contains(total))
        .ok_or_else(|| Error::invalid("The amount is too large.").code("amount_too_large"))
}
