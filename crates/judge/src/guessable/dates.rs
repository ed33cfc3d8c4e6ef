//! Finds calendar dates in text, in the usual spellings.

use std::ops::Range;
use std::sync::LazyLock;

use chrono::{DateTime, Datelike, NaiveDate, Timelike};
use regex::{Captures, Regex};

/// Each month in English, German, French, Spanish, Italian, Portuguese and Dutch.
const MONTHS: [&str; 12] = [
    "january jan januar jänner janvier janv enero ene gennaio janeiro januari",
    "february feb februar février févr febrero febbraio fevereiro februari",
    "march mar märz mär mars marzo março maart",
    "april apr avril avr abril abr aprile",
    "may mai mayo maggio maio mei",
    "june jun juni juin junio giugno junho",
    "july jul juli juillet juil julio luglio julho",
    "august aug août agosto augustus",
    "september sep sept septembre septiembre settembre setembro",
    "october oct oktober okt octobre octubre ottobre outubro",
    "november nov novembre noviembre novembro",
    "december dec dezember dez décembre déc diciembre dic dicembre dezembro",
];

/// A date as it was written, which may leave out the year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WrittenDate {
    year: Option<i32>,
    month: u32,
    day: u32,
}

impl WrittenDate {
    /// Without a year, the nearest such day is taken.
    pub fn days_after(self, date: NaiveDate) -> Option<i64> {
        let years = self
            .year
            .map_or(date.year() - 1..=date.year() + 1, |it| it..=it);
        let days = years.filter_map(|it| NaiveDate::from_ymd_opt(it, self.month, self.day));
        days.map(|it| (it - date).num_days())
            .min_by_key(|it| it.abs())
    }

    pub fn is(self, date: NaiveDate) -> bool {
        (self.month, self.day) == (date.month(), date.day())
            && self.year.is_none_or(|year| year == date.year())
    }
}

/// Each date's place, with what it may mean: `02/03/2025` has two readings.
pub(crate) fn find(text: &str) -> Vec<(Range<usize>, Vec<WrittenDate>)> {
    static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        let month = format!("(?<name>(?i:{}))", MONTHS.join(" ").replace(' ', "|"));
        let (day, edge) = ("(?<d>[0-9]{1,2})(?:st|nd|rd|th|er)?", r"(?-u:\b)");
        let year = format!(r"(?:\.?,?[ /-](?:de )?(?<y>(?:19|20)[0-9]{{2}}){edge})?");
        [
            "(?<y>[0-9]{4})[-/.年](?<m>[0-9]{1,2})[-/.月](?<d>[0-9]{1,2})".into(),
            format!(r"{edge}(?<d>[0-9]{{1,2}})[-/.] ?(?<either>[0-9]{{1,2}})[-/.] ?(?<y>[0-9]{{4}}|[0-9]{{2}}){edge}"),
            format!(r"{edge}{day}\.?[ /-]?(?:of |de )?{month}{edge}{year}"),
            format!(r"{edge}{month}\.? (?:the )?{day}{edge}{year}"),
            format!(r"{edge}(?<unix>[1-9][0-9]{{8,9}})(?:[0-9]{{3}}){{0,2}}{edge}"),
        ]
        .map(|it: String| Regex::new(&it).expect("a valid pattern"))
    });
    // A text belongs to the first pattern that matches it, so `2 March 14:00` is not also `March 14`.
    let (mut found, mut taken) = (Vec::new(), vec![false; text.len()]);
    for captures in PATTERNS.iter().flat_map(|it| it.captures_iter(text)) {
        let place = captures.get(0).map_or(0..0, |it| it.range());
        let is_part = text[..place.start].ends_with(|it: char| it.is_ascii_digit())
            || text[place.end..].starts_with(|it: char| it.is_ascii_digit());
        let readings = readings(&captures).unwrap_or_default();
        if !is_part && !readings.is_empty() && !taken[place.clone()].contains(&true) {
            taken[place.clone()].fill(true);
            found.push((place, readings));
        }
    }
    found
}

fn readings(captures: &Captures) -> Option<Vec<WrittenDate>> {
    let number = |name| captures.name(name)?.as_str().parse::<u32>().ok();
    if let Some(seconds) = captures.name("unix") {
        let date = DateTime::from_timestamp(seconds.as_str().parse().ok()?, 0)?;
        let (year, month, day) = (Some(date.year()), date.month(), date.day());
        return Some(vec![WrittenDate { year, month, day }]);
    }
    let named = captures.name("name").and_then(|name| {
        let name = name.as_str().to_lowercase();
        (1..)
            .zip(MONTHS)
            .find(|(_, names)| names.split(' ').any(|it| it == name))
    });
    let day = number("d")?;
    let month = number("m").or(number("either")).or(named.map(|it| it.0))?;
    let year = number("y").map(|year| if year < 100 { year + 2000 } else { year } as i32);
    let swapped = number("either")
        .filter(|_| month != day)
        .map(|_| (day, month));
    let orders = [(month, day)].into_iter().chain(swapped);
    let valid = orders.filter(|(month, day)| (1..=12).contains(month) && (1..=31).contains(day));
    Some(
        valid
            .map(|(month, day)| WrittenDate { year, month, day })
            .collect(),
    )
}

/// The days that a stored date may be shown as. In another time zone a time may fall on another
/// day, and only the nearer one is included.
pub(super) fn shown_as(stored: &str) -> Vec<NaiveDate> {
    let (date, hour) = match stored.trim().parse::<f64>() {
        Ok(number) => {
            let mut seconds = [1.0, 1e3, 1e6].into_iter().map(|scale| number / scale);
            let seconds = seconds.find(|it| (1e8..1e10).contains(it));
            let time = seconds.and_then(|it| DateTime::from_timestamp(it as i64, 0));
            (time.map(|it| it.date_naive()), time.map(|it| it.hour()))
        }
        Err(_) => (
            stored.get(..10).and_then(|it| it.parse().ok()),
            stored.get(11..13).and_then(|it| it.parse().ok()),
        ),
    };
    let neighbour = date.zip(hour).and_then(|(date, hour)| match hour < 12 {
        true => date.pred_opt(),
        false => date.succ_opt(),
    });
    date.into_iter().chain(neighbour).collect()
}
