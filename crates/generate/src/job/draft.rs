//! Altering a scene so that it breaks one rule, and as few others as can be.

use rigorrun_judge::verdict::Kind;
use serde_json::Value;

use super::book::{Presence, Source, Term, Test, When};
use super::history::{alike, from_number, is_given, is_set, number};
use super::scene::Scene;

pub(super) type Drafted<'a> = Result<Scene<'a>, String>;

const IS_REAL: &str = "it needs a row that is unlike the existing one, and none can be made";
const NOT_ASKED: &str = "no input or row of the job can bring that about";

/// The least by which an amount can differ.
pub(super) fn step(amount: f64) -> f64 {
    if amount.fract() == 0.0 { 1.0 } else { 0.01 }
}

impl<'a> Scene<'a> {
    pub fn with(&self, term: &Term, value: Value) -> Drafted<'a> {
        let mut scene = self.clone();
        scene.set(term, value).map(|()| scene)
    }

    fn set(&mut self, term: &Term, value: Value) -> Result<(), String> {
        if let Some(write) = self.writer(term) {
            return self.set_source(write.source(&term.column).ok_or(NOT_ASKED)?, value);
        }
        let at = match self.find(&term.row) {
            Some(at) => at,
            None => self.bring_on(&term.row)?,
        };
        if self.rows[at].is_real {
            return Err(IS_REAL.into());
        }
        self.rows[at].row.insert(term.column.clone(), value);
        Ok(())
    }

    fn set_source(&mut self, source: &Source, value: Value) -> Result<(), String> {
        match source {
            Source::Input(name) => self.give(name, value),
            Source::From(term)
                if self.get(term) == Some(self.reference(term)) && !self.is_link(term) =>
            {
                let naming = self.naming(&term.row);
                let mut rows = self.rows.iter().filter(|_| is_given(&value));
                let table = self.job.part(&term.row).map(|it| &it.table);
                let row = rows.find(|it| {
                    Some(&it.part.table) == table
                        && self.cell(it, &term.column).as_ref() == Some(&value)
                });
                if naming.is_empty() || (row.is_none() && is_given(&value)) {
                    return Err(NOT_ASKED.into());
                }
                let row = row.cloned();
                for (input, by) in naming {
                    self.give(
                        input,
                        row.as_ref()
                            .and_then(|it| self.cell(it, &by.column))
                            .unwrap_or_default(),
                    );
                }
            }
            Source::From(term) => self.set(term, value)?,
            Source::Sum(both) => {
                let (wanted, old) = number(&value).zip(self.number(&both[0])).ok_or(NOT_ASKED)?;
                self.set_source(&both[1], from_number(wanted - old))?;
            }
            _ => return Err(NOT_ASKED.into()),
        }
        Ok(())
    }

    fn is_link(&self, term: &Term) -> bool {
        (self.job.part(&term.row)).is_some_and(|it| it.links.contains_key(&term.column))
    }

    /// An input that is left out keeps its name.
    pub fn give(&mut self, input: &str, value: Value) {
        self.inputs.insert(
            input.into(),
            if value.is_null() { "".into() } else { value },
        );
    }

    fn bring_on(&mut self, row: &str) -> Result<usize, String> {
        let part = self
            .job
            .part(row)
            .filter(|it| it.is == Presence::Absent)
            .ok_or(NOT_ASKED)?;
        if self.job.picks {
            return Err(IS_REAL.into());
        }
        self.place(row, part);
        Ok(self.rows.len() - 1)
    }

    /// With a field empty or off, or without the related row that holds it.
    pub fn without(&self, field: &Term) -> Drafted<'a> {
        let is_central = self.write(&field.row).is_some() || !self.naming(&field.row).is_empty();
        match self.get(field) {
            Some(value) if !is_set(&value) => Ok(self.clone()),
            Some(Value::Bool(_)) => self.with(field, false.into()),
            Some(Value::Number(one)) if one.as_i64() == Some(1) && !self.is_link(field) => {
                self.with(field, 0.into())
            }
            _ if is_central => self.with(field, Value::Null),
            _ if self.job.picks => Err(IS_REAL.into()),
            _ => {
                let mut scene = self.clone();
                scene.rows.retain(|it| it.name != field.row);
                Ok(scene)
            }
        }
    }

    pub fn having(&self, field: &Term) -> Drafted<'a> {
        let mut scene = self.clone();
        match self.find(&field.row) {
            None => scene.bring_on(&field.row).map(|_| scene),
            Some(_) if crate::names::Name::of(&field.column).is_id() => Err(NOT_ASKED.into()),
            Some(_) => self.with(field, "{{now.iso}}".into()),
        }
    }

    /// Moves an amount. Numbers that equalled it follow, and its limits make room.
    pub fn at(&self, field: &Term, amount: f64) -> Drafted<'a> {
        let (old, new) = (self.get(field).unwrap_or_default(), from_number(amount));
        let mut scene = self.with(field, new.clone())?;
        let rows = scene
            .rows
            .iter_mut()
            .filter(|it| !it.is_real)
            .map(|it| &mut it.row);
        for value in rows
            .chain([&mut scene.inputs])
            .flat_map(|it| it.values_mut())
        {
            if number(value).is_some_and(|it| it > 2.0) && alike(value, &old) {
                *value = new.clone();
            }
        }
        Ok(scene.with_room())
    }

    pub fn with_room(mut self) -> Self {
        for rule in self.broken() {
            if let Test::AtMost { amount, limit, per } = &rule.test
                && let Some(drawn) = self.drawn(amount, per.as_ref())
                && let Ok(roomy) = self.with(limit, from_number(drawn * 2.0))
            {
                self = roomy;
            }
        }
        self
    }

    /// Within every rule but this one, as far as that is a matter of an amount or a state.
    pub fn mended(mut self, except: Option<&Test>) -> Self {
        for rule in self
            .broken()
            .into_iter()
            .filter(|it| Some(&it.test) != except)
        {
            let mended = match &rule.test {
                Test::OneOf { field, values, .. } => values
                    .first()
                    .and_then(|it| self.with(field, it.clone()).ok()),
                Test::Present {
                    when:
                        Some(When::Above {
                            field,
                            threshold,
                            under,
                            ..
                        }),
                    ..
                } => {
                    let both = number(threshold).zip(number(under));
                    both.and_then(|(line, under)| self.at(field, under.min(line)).ok())
                }
                Test::Present {
                    when: Some(When::Is { field, value }),
                    ..
                } if !value.is_string() => {
                    let other = if value.is_boolean() {
                        (!is_set(value)).into()
                    } else {
                        u8::from(!is_set(value)).into()
                    };
                    self.with(field, other).ok()
                }
                _ => None,
            };
            self = mended
                .filter(|it| except.is_none_or(|test| it.breaks(test)))
                .unwrap_or(self);
        }
        self
    }

    /// With the limit this far above what is drawn on it.
    pub fn with_margin(
        &self,
        amount: &Source,
        limit: &Term,
        per: Option<&String>,
        margin: f64,
    ) -> Drafted<'a> {
        let drawn = self.drawn(amount, per).ok_or(NOT_ASKED)?;
        self.with(limit, from_number(drawn + margin)).or_else(|_| {
            let most = self
                .get(limit)
                .and_then(|it| number(&it))
                .ok_or(NOT_ASKED)?;
            let (mut scene, own) = (self.clone(), self.number(amount).ok_or(NOT_ASKED)?);
            scene.set_source(amount, from_number(most - margin - (drawn - own)))?;
            Ok(scene)
        })
    }

    /// With one of two links leading to a lookalike of the row that both lead to.
    pub fn split(&self, moved: &Term) -> Drafted<'a> {
        let link = (self
            .job
            .part(&moved.row)
            .and_then(|it| it.links.get(&moved.column)))
        .or_else(|| {
            self.writer(moved)?
                .source(&moved.column)?
                .terms()
                .first()
                .copied()
        });
        let (link, part) = link
            .and_then(|it| Some((it, self.job.part(&it.row)?)))
            .ok_or(NOT_ASKED)?;
        if self.job.picks {
            return Err(IS_REAL.into());
        }
        let (mut scene, name) = (self.clone(), format!("other_{}", part.name));
        scene.place(&name, part);
        scene.with(moved, Term::of(&name, &link.column).placeholder())
    }

    /// As the job leaves it. Unless `wholly`, the rows that it updates keep their state.
    pub fn after_the_job(&self, wholly: bool) -> Drafted<'a> {
        if self.job.picks {
            return Err(IS_REAL.into());
        }
        let mut scene = self.clone();
        for write in self.writes.iter().filter(|it| !it.is_log) {
            let at = match write.kind {
                Kind::Deleted if !wholly => continue,
                Kind::Deleted => return Err("a deleted row is the same as a missing one".into()),
                Kind::Updated => self.find(&write.part.name).ok_or(NOT_ASKED)?,
                Kind::Created => {
                    let placed = scene.place(&format!("earlier_{}", write.part.name), write.part);
                    for (column, to) in &write.part.links {
                        if self
                            .job
                            .part(&to.row)
                            .is_some_and(|it| it.is == Presence::Created)
                        {
                            let earlier = Term::of(&format!("earlier_{}", to.row), &to.column);
                            placed.row.insert(column.clone(), earlier.placeholder());
                        }
                    }
                    scene.rows.len() - 1
                }
            };
            for set in &write.values {
                let is_tally = matches!(set.source, Source::Sum(_) | Source::Difference(_));
                let is_new_text = |name: &String| {
                    self.job
                        .inputs
                        .iter()
                        .any(|it| it.name == *name && it.value.is_none() && it.names.is_none())
                };
                let value = match set.source {
                    _ if write.kind == Kind::Updated && !wholly && !is_tally => None,
                    Source::Input(name) if is_new_text(name) => None,
                    Source::Clock if write.kind == Kind::Updated => Some("{{now.iso}}".into()),
                    source => self.value(source),
                };
                let is_column = !set.column.contains('.');
                scene.rows[at].row.extend(
                    value
                        .filter(|_| is_column)
                        .map(|it| (set.column.into(), it)),
                );
            }
        }
        Ok(scene.with_room())
    }
}

/// Of several ways to break a rule, the one that breaks the fewest others.
pub(super) fn neatest<'a>(test: &Test, ways: Vec<Drafted<'a>>) -> Drafted<'a> {
    let why = ways.iter().find_map(|it| it.as_ref().err()).cloned();
    let breaking = ways
        .into_iter()
        .flatten()
        .filter(|it| it.breaks(test))
        .map(|it| it.mended(Some(test)));
    (breaking.min_by_key(|it| it.broken().len())).ok_or(why.unwrap_or(NOT_ASKED.into()))
}
