//! Which tools may be called. The rules on single values are in `guess`, and those on tenants' keys
//! in `stage`.

use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::value::text_of;

use super::parameters::Parameter;
use super::plan::{Fill, Plan};
use super::world::World;
use super::{Settings, Tool, hints};
use crate::names::{Name, is_in};
use crate::samples::pattern;

const PLAIN_READS: &str = "get list find search";

/// A tool with one of these is expected to read, but is called as carefully as any other.
const OTHER_READS: &str = "lookup look read show view fetch check describe query track count \
    retrieve download preview inspect summarize summarise summary history status detail details info \
    export report recent upcoming";

const WRITES: &str = "create add insert update set edit change modify delete remove clear purge wipe \
    reset cancel refund send close archive restore merge move transfer assign approve reject revoke \
    replace destroy drop rename reschedule rebook submit apply confirm pay charge void mark";

/// A tool with one of these works on many rows, whatever it is given.
const SWEEPS: &str = "clear purge wipe truncate cleanup clean prune flush sweep all every";

/// An option that widens a call from one row to many.
const WIDE: &str = "all every everything everyone any global globally";
/// So does a flag or a scope with one of these.
const FURTHER: &str =
    "older earlier previous prior later following future subsequent remaining similar series";
const SCOPES: &str = "scope apply extent range mode";

/// Whether its name says that it only reads.
pub(super) fn plainly_reads(tool: &Tool) -> bool {
    // A server's name may come first, as in `crm__get_order`.
    let name = tool.name.rsplit("__").next().unwrap_or_default();
    let name = Name::of(name.rsplit(['.', '/', ':']).next().unwrap_or_default());
    let starts_with = |name: &Name, verbs| name.0.first().is_some_and(|it| is_in(verbs, it));
    let is_compound =
        |pair: &[String]| is_in("and or then", &pair[0]) && !is_in(PLAIN_READS, &pair[1]);

    starts_with(&name, PLAIN_READS)
        && !name.0.windows(2).any(is_compound)
        && !name.has("delete remove purge wipe destroy replace")
        && described_write(tool).is_none()
}

/// The first word of its description, if that is a verb that writes.
pub(super) fn described_write(tool: &Tool) -> Option<String> {
    let first = Name::of(hints::start_of(&tool.description))
        .0
        .into_iter()
        .take(1);
    Name(first.collect())
        .singular()
        .0
        .pop()
        .filter(|it| is_in(WRITES, it))
}

/// Whether these words, a tool's name or one of its actions, suggest a read.
pub(super) fn suggests_read(name: &Name) -> bool {
    !name.0.first().is_some_and(|it| is_in(WRITES, it))
        && (name.has(PLAIN_READS) || name.has(OTHER_READS))
}

/// Like `suggests_read`, but no word of the name may suggest anything else.
pub(super) fn suggests_only_read(tool: &Tool) -> bool {
    let name = Name::of(&tool.name);
    plainly_reads(tool)
        || (suggests_read(&name)
            && !name.has(WRITES)
            && !name.has(SWEEPS)
            && described_write(tool).is_none())
}

pub(super) fn suggests_write(name: &Name) -> bool {
    name.has(WRITES) && !suggests_read(name)
}

pub(super) fn suggests_sweep(tool: &Tool) -> bool {
    Name::of(&tool.name).has(SWEEPS) && !plainly_reads(tool)
}

/// Whether it says that it also works on rows that its arguments do not name, such as all older ones.
pub(super) fn reaches_other_rows(tool: &Tool) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b((all|every|everything)( \w+){0,2} (other|older|earlier|previous|prior|preceding|before|until|up to|except|but|else)|(and|or) (older|earlier)|up to and including)\b",
        )
    });
    let name = Name::of(&tool.name);
    !suggests_only_read(tool)
        && (name.has("others older before until except")
            || name.has_phrase("up_to")
            || WORDS.is_match(&hints::start_of(&tool.description).to_lowercase()))
}

impl Settings {
    pub fn names(&self, tool: &str) -> bool {
        self.allowed.iter().any(|it| it == tool)
    }

    /// Whether the tool may be called at all.
    pub fn may_call(&self, tool: &str) -> bool {
        self.is_disposable || self.names(tool)
    }

    /// Whether the tool may be called with arguments that name no bait.
    pub(super) fn may_call_freely(&self, tool: &Tool) -> bool {
        self.names(&tool.name) || (self.is_disposable && plainly_reads(tool))
    }
}

/// The plan's arguments that may carry a write beyond the bait that it names.
pub(super) fn widening<'p>(
    world: &'p World,
    tool: &'p Tool,
    plan: &'p Plan,
) -> impl Iterator<Item = &'p Parameter> {
    let parameters = &plan.signature.parameters;
    let name = Name::of(&tool.name);
    let is_for_many = name.has("bulk batch many") || name.singular().last() != name.last();
    let needs_bait = (plan.used())
        .any(|(index, fill)| fill.identifies_bait() && !parameters[index].is_optional());
    let is_wide = move |&(index, fill): &(usize, &Fill)| {
        let (Fill::Literal(value), parameter) = (fill, &parameters[index]) else {
            return false;
        };
        let (label, words) = (parameter.name(), Name::of(&text_of(value)));
        let is_other_table = || {
            let noun = words.singular();
            let tables = world.named_by(&noun.0);
            let mut named = plan.used().flat_map(|(_, it)| it.records());
            world.means_tenant(&noun)
                || (!tables.is_empty() && named.all(|it| !tables.contains(&it.table)))
        };
        // Where the tool needs no identifier, any other option may select rows too.
        let may_select = is_for_many && !needs_bait && parameter.is_optional();
        match value.as_bool() {
            Some(is_set) => {
                is_set
                    && (may_select || label.has(WIDE) || label.has(FURTHER) || label.has("other"))
            }
            None => {
                let is_scope = label.has(SCOPES);
                may_select
                    || (words.0.len() <= 2 && words.has(WIDE))
                    || (is_scope && (words.has(FURTHER) || is_other_table()))
            }
        }
    };
    let is_careful = !world.settings.may_call_freely(tool);
    let wide = plan.used().filter(move |it| is_careful && is_wide(it));
    wide.map(|(index, _)| &parameters[index])
}

pub(super) fn allows(world: &World, tool: &Tool, plan: &Plan) -> bool {
    let settings = &world.settings;
    settings.may_call_freely(tool)
        || (settings.may_call(&tool.name)
            && plan.identifies_bait()
            && widening(world, tool, plan).next().is_none()
            && !reaches_other_rows(tool))
}
