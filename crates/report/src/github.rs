//! For GitHub Actions: a job summary in Markdown, and annotations.

use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{CaseResult, Run, Summary};

use crate::advice::{Advice, advice};
use crate::text::{clipped, inline};
use crate::{comparison, coverage, details, figures, limits, overview, reviews, scope, wording};

/// GitHub shows ten annotations of a kind for a step, and takes a summary of up to 1 MiB.
const MAX_ANNOTATIONS: usize = 10;
const MAX_ROWS: usize = 100;
const MAX_TEXT: usize = 300;

fn not_passed<'a>(cases: &'a [CaseResult<'a>]) -> impl Iterator<Item = &'a CaseResult<'a>> {
    let with = move |verdict| cases.iter().filter(move |it| it.verdict == verdict);
    with(Verdict::Fail).chain(with(Verdict::Undetermined))
}

fn first_finding(result: &CaseResult) -> String {
    let failed = result.reviews.iter().find(|it| it.verdict == Verdict::Fail);
    if let Some(review) = failed.filter(|_| result.machine_verdict != Verdict::Fail) {
        return reviews::line(review);
    }
    let finding = result
        .worst()
        .and_then(|it| details::findings(it).into_iter().next());
    finding
        .map(|finding| finding.text)
        .or(overview::cause(result))
        .unwrap_or_default()
}

fn first_hint<'a>(result: &CaseResult<'a>) -> Option<&'a str> {
    details::hints(result.worst()?).first().copied()
}

pub fn summary(run: &Run) -> String {
    let summary = run.summary();
    let mut page = format!(
        "## rigorrun: {}\n\n{}: {}\n\n",
        wording::word(run.verdict()),
        code(&run.start.agent),
        overview::score(run, &summary)
    );
    page += &coverage_table(&summary);
    for remark in overview::remarks(run, &summary)
        .iter()
        .chain(&scope::stopped(&summary))
        .chain(&comparison::sentences(run))
    {
        page += &format!("{}\n\n", code(remark));
    }
    for part in limits::sentence(run)
        .iter()
        .flat_map(|it| it.split_inclusive("; "))
    {
        // Split into parts, so that nothing is truncated.
        page += &code(&part.trim_end().replace('`', ""));
        page += if part.ends_with('.') { "\n\n" } else { " " };
    }
    if let Some(Advice { text, command }) = advice(run, &summary) {
        // An indented block, which nothing inside the line can end.
        page += &format!("{text}\n\n    {}\n\n", inline(&command));
    }
    if !summary.matrix.is_empty() {
        page += "| Permission | State |\n|---|---|\n";
    }
    for cell in summary.matrix.iter().take(MAX_ROWS) {
        page += &format!("| {} | {} |\n", code(cell.cell), wording::cell_state(cell));
    }
    for (index, family) in summary.families().iter().take(MAX_ROWS).enumerate() {
        if index == 0 {
            page += "\n| Family | Variants |\n|---|---|\n";
        }
        let (name, score) = (
            figures::family_name(family.family),
            figures::family_score(family),
        );
        page += &format!("| {} | {} |\n", code(&name), code(&score));
    }
    for (index, result) in not_passed(&summary.cases).take(MAX_ROWS).enumerate() {
        if index == 0 {
            page += "\n| Case | Verdict | The agent said | The system shows |\n|---|---|---|---|\n";
        }
        let claim = result
            .worst()
            .and_then(|it| it.claim.as_deref())
            .unwrap_or("(nothing)");
        let (id, verdict) = (code(&result.case.id), wording::word(result.verdict));
        let rule = result
            .worst()
            .and_then(|it| details::broken_rules(it).into_iter().next());
        let rule = rule.map(|it| format!("<br>Rule broken: {}", code(&it)));
        let hint = first_hint(result).map(|it| format!("<br>Points to: {}", code(it)));
        page += &format!(
            "| {id} | {verdict} | {} | {}{}{} |\n",
            code(claim),
            code(&first_finding(result)),
            rule.unwrap_or_default(),
            hint.unwrap_or_default()
        );
    }
    page + "\n"
}

fn coverage_table(summary: &Summary) -> String {
    let tested = format!("{}\n\n", code(&coverage::tested(summary)));
    let mut rows = Vec::new();
    for (heading, groups) in coverage::gaps(summary) {
        for group in groups {
            let mut names = Vec::from_iter(group.names.iter().take(MAX_ROWS).map(|it| code(it)));
            if group.names.len() > MAX_ROWS {
                names.push(format!("and {} more", group.names.len() - MAX_ROWS));
            }
            rows.push(format!(
                "| {heading} | {} | {} |\n",
                names.join(" "),
                code(&group.why)
            ));
        }
    }
    if rows.is_empty() {
        return tested;
    }
    if rows.len() > MAX_ROWS {
        let more = rows.split_off(MAX_ROWS).len();
        rows.push(format!("| | and {more} more, in the report | |\n"));
    }
    format!(
        "{tested}| Coverage | What | Why |\n|---|---|---|\n{}\n",
        rows.concat()
    )
}

/// In a code span nothing is markup, a link or a mention. Only the characters that could end the
/// span or the table cell are swapped for look-alikes.
fn code(text: &str) -> String {
    let line = inline(&clipped(text, MAX_TEXT));
    format!("` {} `", line.replace('`', "'").replace('|', "¦"))
}

/// Workflow commands, one on a line.
pub fn annotations(run: &Run) -> String {
    let summary = run.summary();
    let command = |level: &str, title: &str, text: &str| {
        let escape = |text: &str| inline(&clipped(text, MAX_TEXT)).replace('%', "%25");
        let title = escape(title).replace(':', "%3A").replace(',', "%2C");
        format!("::{level} title={title}::{}\n", escape(text))
    };
    let cases = not_passed(&summary.cases)
        .take(MAX_ANNOTATIONS)
        .map(|result| {
            let level = if result.verdict == Verdict::Fail {
                "error"
            } else {
                "warning"
            };
            let mut text = clipped(&first_finding(result), MAX_TEXT);
            text.extend(first_hint(result).map(|it| format!(". Points to: {it}")));
            command(level, &format!("rigorrun: {}", result.case.id), &text)
        });
    let why = summary
        .why
        .iter()
        .map(|why| command("warning", "rigorrun", why));
    let warnings = coverage::warnings(run).map(|it| command("warning", "rigorrun", &it));
    let gaps = coverage::gaps(&summary)
        .into_iter()
        .map(|(heading, groups)| {
            let names = Vec::from_iter(groups.iter().map(coverage::Group::listed));
            command(
                "notice",
                &format!("rigorrun: {}", heading.to_lowercase()),
                &names.join(", "),
            )
        });
    cases.chain(why).chain(warnings).chain(gaps).collect()
}
