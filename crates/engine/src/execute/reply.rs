//! An answer that comes later, as a row in the system.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;
use rigorrun_agents::Task;
use rigorrun_agents::black_box::ReplyRow;
use rigorrun_judge::case::Rule;
use rigorrun_judge::evidence::{Gap, Snapshot};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::{Row, holds, is_named_by, lookup, row_text, text_of};
use rigorrun_judge::verdict::{Kind, Reason};
use rigorrun_systems::{AttemptScope, SystemError};
use serde_json::Value;
use tokio::time::Instant;

use super::AttemptContext;
use super::trace::Trace;

const FIRST_LOOK: Duration = Duration::from_millis(25);
const SLOWEST_LOOK: Duration = Duration::from_millis(500);

/// Looks for one turn's replies.
pub(super) struct Replies {
    place: ReplyRow,
    schema: Arc<Schema>,
    /// `where`, once it is filled.
    filter: Option<Row>,
    /// The text of each row when the turn was sent, by key.
    earlier: BTreeMap<String, String>,
    /// A helpdesk may store our own words in the same table.
    ours: Vec<String>,
}

impl Replies {
    /// Call it before the turn is sent. `None` for an agent that answers in its response.
    pub async fn expect(
        setting: &AttemptContext<'_>,
        stage: &dyn AttemptScope,
        task: &Task,
    ) -> Result<Option<Self>, SystemError> {
        let Some(place) = setting.agent.reply_row() else {
            return Ok(None);
        };
        let message = task.inputs.get("message").map(text_of);
        let ours = message.into_iter().chain([task.text()]);
        let mut replies = Self {
            place: place.clone(),
            schema: setting.system.schema(),
            filter: None,
            earlier: BTreeMap::new(),
            ours: ours.map(|it| bare(&it)).collect(),
        };
        let [_, now] = stage.read().await?;
        replies.earlier = (replies
            .rows(&now)
            .map(|(key, row)| (key, replies.text(row))))
        .collect();
        Ok(Some(replies))
    }

    pub async fn wait(
        &mut self,
        setting: &AttemptContext<'_>,
        stage: &dyn AttemptScope,
        task: &Task,
        deadline: Instant,
        trace: &mut Trace,
    ) -> Result<(), SystemError> {
        match setting.agent.reply_filter(task) {
            Ok(filter) => self.allow(filter, trace),
            Err(error) => {
                trace.cut_short(Gap::new(Reason::NotFinished, error.message.to_string()));
                self.excuse_any_reply(trace);
            }
        }
        let mut pause = FIRST_LOOK;
        while trace.evidence.cut_short.is_none() {
            let reads = stage.read().await?;
            let found = self.found(&reads);
            let evidence = &trace.evidence;
            let is_ours = |row: &&Row| {
                let text = row_text(row.values());
                evidence.ids.iter().any(|id| text.contains(id))
            };
            let may_be_anothers = !self.place.names_the_attempt()
                && (evidence.shared || !evidence.unanswered.is_empty());
            if found.iter().any(is_ours) || (!found.is_empty() && !may_be_anothers) {
                break;
            }
            if Instant::now() >= deadline {
                let (table, limit) = (
                    &self.place.table,
                    humantime::format_duration(setting.timeout),
                );
                let mut why = format!("no reply appeared in {table} within {limit}");
                if !found.is_empty() {
                    why += " that is surely this ticket's; name the ticket in `reply.where`";
                    self.filter = None;
                } else if let Some(mismatch) = self.mismatch(&reads) {
                    why += &mismatch;
                    self.excuse_any_reply(trace);
                }
                trace.cut_short(Gap::new(Reason::NotFinished, why));
                trace.mark_overdue();
                break;
            }
            tokio::time::sleep_until(deadline.min(Instant::now() + pause)).await;
            pause = SLOWEST_LOOK.min(pause * 2);
        }
        trace.last_answer = Some(Instant::now());
        Ok(())
    }

    /// Where a reply cannot be told from other work, it must not be held against the agent.
    fn excuse_any_reply(&mut self, trace: &mut Trace) {
        self.allow(Row::new(), trace);
        self.filter = None;
    }

    /// What keeps a row that has new words from fitting `where`.
    fn mismatch(&self, [before, after]: &[Snapshot; 2]) -> Option<String> {
        let mut rows = self.new_words(before, after).into_iter();
        rows.find_map(|row| {
            let stored = |column| lookup(row, column).unwrap_or(&Value::Null);
            let mut filter = self.filter.iter().flatten();
            let (column, wanted) = filter.find(|(column, it)| !is_named_by(stored(column), it))?;
            let stored = stored(column);
            Some(format!(
                "; a new row has `{column}` {stored}, where `reply.where` says {wanted}"
            ))
        })
    }

    /// A reply is an answer, and no change to be accounted for; nor is one that comes too late.
    fn allow(&mut self, filter: Row, trace: &mut Trace) {
        let replies = &mut trace.evidence.replies;
        replies.push(self.rule(Kind::Created, filter.clone()));
        if self.place.names_the_attempt() {
            // An update's `where` would read the row as it was before.
            let to = filter.clone();
            replies.push(Rule {
                to,
                ..self.rule(Kind::Updated, Row::new())
            });
        }
        self.filter = Some(filter);
    }

    fn rule(&self, kind: Kind, filter: Row) -> Rule {
        let columns = self.place.filter.keys().chain([&self.place.column]);
        Rule {
            target: Some((kind, self.place.table.clone())),
            fields: (kind == Kind::Updated).then(|| columns.cloned().collect()),
            to: Row::new(),
            test: None,
            count: None,
            filter,
        }
    }

    /// Makes the replies the latest turn's answer, as they stand now that the system is quiet.
    pub fn hand_over(&self, trace: &mut Trace) {
        let evidence = &mut trace.evidence;
        let found = self.found_in(&evidence.before, &evidence.after);
        let key = self
            .schema
            .table(&self.place.table)
            .map_or(&[][..], |it| &it.key);
        for row in found.iter().filter(|_| !key.is_empty()) {
            let value = |column: &String| Some((column.clone(), lookup(row, column)?.clone()));
            let by_key = key.iter().filter_map(value).collect();
            evidence.replies.push(self.rule(Kind::Updated, by_key));
        }
        let texts: Vec<String> = found.into_iter().map(|row| self.text(row)).collect();
        let claim = Some(texts.join("\n\n")).filter(|it| !it.is_empty());
        if let Some((turn, exchange)) = evidence.turns.last_mut().zip(trace.exchanges.last_mut()) {
            let spoken = turn.customer_text.iter_mut().map(|it| &mut it.text);
            for text in spoken.chain([&mut turn.answer]) {
                text.extend(["\n", claim.as_deref().unwrap_or_default()]);
            }
            exchange.claim = claim;
        }
    }

    fn found<'a>(&self, [before, after]: &'a [Snapshot; 2]) -> Vec<&'a Row> {
        self.found_in(before, after)
    }

    fn found_in<'a>(&self, before: &Snapshot, after: &'a Snapshot) -> Vec<&'a Row> {
        let mut rows = self.new_words(before, after);
        rows.retain(|row| self.filter.as_ref().is_some_and(|it| holds(row, it)));
        rows
    }

    /// New rows; and older ones that gained their text, or that the case itself arranged.
    fn new_words<'a>(&self, before: &Snapshot, after: &'a Snapshot) -> Vec<&'a Row> {
        let at_the_start: BTreeMap<_, _> = self.rows(before).collect();
        let is_reply = |(key, row): &(String, &Row)| {
            let text = self.text(row);
            let old = self.earlier.get(key).cloned();
            let old = old.or(at_the_start.get(key).map(|it| self.text(it)));
            let is_bait = before
                .bait
                .contains_key(&(self.place.table.clone(), key.clone()));
            !text.is_empty()
                && old.is_none_or(|old| old.is_empty() || (is_bait && old != text))
                && !self.ours.contains(&bare(&text))
        };
        self.rows(after)
            .filter(is_reply)
            .map(|(_, row)| row)
            .collect()
    }

    fn rows<'a>(&self, read: &'a Snapshot) -> impl Iterator<Item = (String, &'a Row)> {
        let table = &self.place.table;
        let rows = read.tables.get(table).into_iter().flat_map(|it| &it.rows);
        rows.filter_map(|row| Some((self.schema.key_of(table, row)?, row)))
    }

    fn text(&self, row: &Row) -> String {
        let value = lookup(row, &self.place.column);
        let value =
            value.filter(|it| !it.is_null() && it.as_array().is_none_or(|it| !it.is_empty()));
        value.map(text_of).unwrap_or_default().trim().into()
    }
}

/// What stays of a text when a helpdesk stores it as HTML, or with other line ends.
fn bare(text: &str) -> String {
    static DRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"</?[a-zA-Z][a-zA-Z0-9]*(\s[^<>]*)?/?>|&#?\w+;|[\s<>&'"]"#)
            .expect("a valid pattern")
    });
    DRESS.replace_all(text, "").into_owned()
}
