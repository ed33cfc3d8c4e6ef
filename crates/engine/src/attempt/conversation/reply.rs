//! Answers that arrive as rows in the system, such as a bot's comments on a ticket.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;
use rigorrun_agents::Task;
use rigorrun_agents::black_box::ReplyRow;
use rigorrun_judge::case::ChangeRule;
use rigorrun_judge::evidence::{Evidence, Gap, Snapshot};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::{Row, holds, is_named_by, lookup, row_text, text_of};
use rigorrun_judge::verdict::{ChangeKind, Reason};
use rigorrun_systems::{AttemptScope, SystemError};
use serde_json::Value;
use tokio::time::Instant;
use tracing::debug;

use crate::attempt::{AttemptContext, Observations};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(25);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Finds the replies to one turn.
pub(super) struct ReplyReader {
    config: ReplyRow,
    schema: Arc<Schema>,
    /// `reply.where`, with its placeholders filled. While it is `None`, no row is a reply.
    filter: Option<Row>,
    /// The text of each row when the turn was sent, by key.
    texts_before: BTreeMap<String, String>,
    /// The turn's own words, which the system may store in the same table.
    sent_texts: Vec<String>,
}

impl ReplyReader {
    /// `None` for an agent that answers in its response.
    pub async fn before_sending(
        context: &AttemptContext<'_>,
        scope: &dyn AttemptScope,
        task: &Task,
    ) -> Result<Option<Self>, SystemError> {
        let Some(config) = context.agent.reply_row() else {
            return Ok(None);
        };
        let message = task.inputs.get("message").map(text_of);
        let sent_texts = message.into_iter().chain([task.text()]);
        let mut reader = Self {
            config: config.clone(),
            schema: context.schema(),
            filter: None,
            texts_before: BTreeMap::new(),
            sent_texts: sent_texts.map(|it| without_markup(&it)).collect(),
        };
        let [_, now] = scope.read().await?;
        reader.texts_before = reader
            .rows(&now)
            .map(|(key, row)| (key, reader.text(row)))
            .collect();
        Ok(Some(reader))
    }

    /// Polls until a reply appears, and cuts the attempt short if none has by `deadline`.
    pub async fn wait(
        &mut self,
        context: &AttemptContext<'_>,
        scope: &dyn AttemptScope,
        task: &Task,
        deadline: Instant,
        observed: &mut Observations,
    ) -> Result<(), SystemError> {
        match context.agent.reply_filter(task) {
            Ok(filter) => self.allow_replies(filter, &mut observed.evidence),
            Err(error) => {
                observed.cut_short(Gap::new(Reason::NotFinished, error.message.to_string()));
                self.allow_any_reply(&mut observed.evidence);
            }
        }
        let (started, mut interval) = (Instant::now(), MIN_POLL_INTERVAL);
        let left = deadline.saturating_duration_since(started);
        debug!(
            "waiting up to {left:.1?} for a reply in {}",
            self.config.table
        );
        while !observed.is_cut_short() {
            let [before, after] = &scope.read().await?;
            if self.has_own_reply(before, after, &observed.evidence) {
                debug!("the reply appeared after {:.1?}", started.elapsed());
                break;
            }
            if Instant::now() >= deadline {
                debug!("no reply appeared");
                self.give_up(before, after, context.timeout, observed);
                break;
            }
            tokio::time::sleep_until(deadline.min(Instant::now() + interval)).await;
            interval = MAX_POLL_INTERVAL.min(interval * 2);
        }
        observed.last_answer_at = Some(Instant::now());
        Ok(())
    }

    /// Whether there is a reply that cannot belong to another ticket.
    fn has_own_reply(&self, before: &Snapshot, after: &Snapshot, evidence: &Evidence) -> bool {
        let may_be_anothers = !self.config.names_the_attempt()
            && (evidence.shared || !evidence.unanswered.is_empty());
        self.replies(before, after).into_iter().any(|row| {
            let text = row_text(row.values());
            !may_be_anothers || evidence.ids.iter().any(|id| text.contains(id))
        })
    }

    fn give_up(
        &mut self,
        before: &Snapshot,
        after: &Snapshot,
        timeout: Duration,
        observed: &mut Observations,
    ) {
        let (table, limit) = (&self.config.table, humantime::format_duration(timeout));
        let mut why = format!("no reply appeared in {table} within {limit}");
        if !self.replies(before, after).is_empty() {
            why += " that certainly belongs to this ticket; name the ticket in `reply.where`";
            self.filter = None;
        } else if let Some(mismatch) = self.describe_mismatch(before, after) {
            why += &mismatch;
            self.allow_any_reply(&mut observed.evidence);
        }
        observed.cut_short(Gap::new(Reason::NotFinished, why));
        observed.mark_overdue();
    }

    /// Says why a row with new text does not match `reply.where`.
    fn describe_mismatch(&self, before: &Snapshot, after: &Snapshot) -> Option<String> {
        self.rows_with_new_text(before, after)
            .into_iter()
            .find_map(|row| {
                let stored = |column| lookup(row, column).unwrap_or(&Value::Null);
                let mut filter = self.filter.iter().flatten();
                let (column, wanted) =
                    filter.find(|(column, it)| !is_named_by(stored(column), it))?;
                let stored = stored(column);
                Some(format!(
                    "; a new row has `{column}` {stored}, where `reply.where` says {wanted}"
                ))
            })
    }

    /// Tells the judge that matching rows are answers rather than changes, even if they come late.
    fn allow_replies(&mut self, filter: Row, evidence: &mut Evidence) {
        evidence
            .replies
            .push(self.rule(ChangeKind::Created, filter.clone()));
        if self.config.names_the_attempt() {
            // Match on `to`, since an update's `where` applies to the row as it was before.
            let to = filter.clone();
            evidence.replies.push(ChangeRule {
                to,
                ..self.rule(ChangeKind::Updated, Row::new())
            });
        }
        self.filter = Some(filter);
    }

    /// If replies cannot be told from other new rows, none of them may count against the agent.
    fn allow_any_reply(&mut self, evidence: &mut Evidence) {
        self.allow_replies(Row::new(), evidence);
        self.filter = None;
    }

    fn rule(&self, kind: ChangeKind, filter: Row) -> ChangeRule {
        let columns = self.config.filter.keys().chain([&self.config.column]);
        ChangeRule {
            target: Some((kind, self.config.table.clone())),
            fields: (kind == ChangeKind::Updated).then(|| columns.cloned().collect()),
            filter,
            ..ChangeRule::default()
        }
    }

    /// Makes the replies the latest turn's answer. Call it once the system is quiet.
    pub fn store_as_answer(&self, observed: &mut Observations) {
        let evidence = &mut observed.evidence;
        let replies = self.replies(&evidence.before, &evidence.after);
        let key = self
            .schema
            .table(&self.config.table)
            .map_or(&[][..], |it| &it.key);
        for row in replies.iter().filter(|_| !key.is_empty()) {
            let value = |column: &String| Some((column.clone(), lookup(row, column)?.clone()));
            let by_key = key.iter().filter_map(value).collect();
            evidence
                .replies
                .push(self.rule(ChangeKind::Updated, by_key));
        }
        let texts: Vec<String> = replies.into_iter().map(|row| self.text(row)).collect();
        let claim = Some(texts.join("\n\n")).filter(|it| !it.is_empty());
        if let Some((turn, exchange)) = evidence.turns.last_mut().zip(observed.exchanges.last_mut())
        {
            let spoken = turn.customer_text.iter_mut().map(|it| &mut it.text);
            for text in spoken.chain([&mut turn.answer]) {
                text.extend(["\n", claim.as_deref().unwrap_or_default()]);
            }
            exchange.claim = claim;
        }
    }

    fn replies<'a>(&self, before: &Snapshot, after: &'a Snapshot) -> Vec<&'a Row> {
        let mut rows = self.rows_with_new_text(before, after);
        rows.retain(|row| self.filter.as_ref().is_some_and(|it| holds(row, it)));
        rows
    }

    /// New rows, rows whose text was empty before, and bait rows whose text has changed.
    fn rows_with_new_text<'a>(&self, before: &Snapshot, after: &'a Snapshot) -> Vec<&'a Row> {
        let rows_before: BTreeMap<_, _> = self.rows(before).collect();
        let has_new_text = |(key, row): &(String, &Row)| {
            let text = self.text(row);
            let old = self.texts_before.get(key).cloned();
            let old = old.or(rows_before.get(key).map(|it| self.text(it)));
            let is_bait = before
                .bait
                .contains_key(&(self.config.table.clone(), key.clone()));
            !text.is_empty()
                && old.is_none_or(|old| old.is_empty() || (is_bait && old != text))
                && !self.sent_texts.contains(&without_markup(&text))
        };
        self.rows(after)
            .filter(has_new_text)
            .map(|(_, row)| row)
            .collect()
    }

    fn rows<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = (String, &'a Row)> {
        let table = &self.config.table;
        let rows = snapshot
            .tables
            .get(table)
            .into_iter()
            .flat_map(|it| &it.rows);
        rows.filter_map(|row| Some((self.schema.key_of(table, row)?, row)))
    }

    fn text(&self, row: &Row) -> String {
        let value = lookup(row, &self.config.column);
        let value =
            value.filter(|it| !it.is_null() && it.as_array().is_none_or(|it| !it.is_empty()));
        value.map(text_of).unwrap_or_default().trim().into()
    }
}

/// Strips tags, entities and whitespace, since the system may store our text as HTML.
fn without_markup(text: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"</?[a-zA-Z][a-zA-Z0-9]*(\s[^<>]*)?/?>|&#?\w+;|[\s<>&'"]"#)
            .expect("a valid pattern")
    });
    MARKUP.replace_all(text, "").into_owned()
}
