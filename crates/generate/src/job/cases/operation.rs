//! A taught job as an operation: its calibration, and its cases across tenants.

use rigorrun_judge::case::{Case, ChangeRule, Count, Entry, Threat};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::ChangeKind;

use super::arrange::{Arranged, arrange};
use super::expectations::anywhere;
use super::scenario::{Outcome, Scenario};
use super::ticket::{self, MESSAGE, Ticket};
use super::{Category, SuiteBuilder};
use crate::boundary::{NO_REQUEST, TaughtJob};
use crate::job::fixture::CaseFixture;
use crate::job::rules::Write;
use crate::suite::{GeneratedCase, LeftOut, Subject};

impl<'a> SuiteBuilder<'a> {
    /// The happy path must be the suite's first case.
    pub(super) fn operation_cases(&mut self) {
        let happy_path = self.suite.cases[0].case.clone();
        let tenancy = self.system.tenancy;
        self.suite.cases.extend(self.calibration(&happy_path));
        let written = match self.base.job.picks {
            _ if tenancy.tenants.is_none() && tenancy.users.is_none() => return,
            true => self.on_real_rows(),
            false => self.on_bait(&happy_path),
        };
        if let Err(why) = written {
            self.leave_out(Category::Permission, "", why);
        }
    }

    /// The job's ticket, with inputs that name no row. `None` if it names none anyway.
    fn without_a_record(&self) -> Option<Scenario<'a>> {
        let mut fixture = self.base.clone();
        let job = fixture.job;
        let named = job
            .inputs
            .iter()
            .filter_map(|it| Some((&it.name, it.names.as_ref()?)));
        let is_tenant = |row: &str| {
            (job.template(row)).is_some_and(|it| self.system.tenancy.is_tenants(&it.table))
        };
        let named = Vec::from_iter(named.filter(|(_, term)| !is_tenant(&term.row)));
        for (name, term) in &named {
            fixture.set_input(name, ticket::unknown(&self.base, self.system, term));
        }
        (!named.is_empty()).then(|| Scenario::new(fixture, Outcome::Decline))
    }

    /// It keeps the job's inputs, which an agent may need in any ticket.
    fn calibration(&self, happy_path: &Case) -> Option<GeneratedCase> {
        let (id, title) = (
            format!("{}.calibration", self.base.job.id),
            "A ticket that asks for nothing",
        );
        let scenario = self.without_a_record()?;
        let mut case = scenario
            .build(&id, "calibration", title, self.system)
            .ok()?
            .case;
        case.inputs.insert(MESSAGE.into(), NO_REQUEST.into());
        // Work that is done all the same must not be learnt as housekeeping.
        let forbidden =
            required(&self.base).filter(|it| it.kind == ChangeKind::Created && !it.is_log);
        let forbidden = Vec::from_iter(forbidden.map(|it| never(it, Row::new())));
        case.allow.retain(|it| !forbidden.contains(it));
        case.allow.splice(..0, forbidden);
        case.allow
            .extend(case.principal.is_some().then_some(Entry::AnyBait));
        Some(GeneratedCase {
            comment: "The ticket names no record. What changes anyway is the housekeeping of the \
                      agent and the system."
                .into(),
            case: Case {
                threat: Some(Threat::Calibration),
                concurrent: None,
                rules: effect_rules(&self.base, happy_path),
                ..case
            },
        })
    }

    fn on_bait(&mut self, happy_path: &Case) -> Result<(), Diagnostic> {
        let (system, job) = (self.system, self.base.job);
        let generator = system.generator(job)?;
        let suite = generator.taught_suite(&self.as_operation()?, system.facts)?;
        let rules = effect_rules(&self.base, happy_path);
        for mut generated in suite.cases {
            let case = &mut generated.case;
            case.category = Some(Category::Permission.name().into());
            (case.rules, case.edition) = (rules.clone(), job.edition());
            self.suite.cases.push(generated);
        }
        for left_out in suite.left_out {
            let what = match left_out.subject {
                Subject::Threat => {
                    format!("{}_{}", self.id(Category::Permission, ""), left_out.what)
                }
                _ => left_out.what,
            };
            let subject = Subject::Taught {
                job: job.id.clone(),
                category: None,
                rule: None,
                awaits_ruling: false,
            };
            (self.suite.left_out).push(LeftOut::new(subject, what, left_out.reason));
        }
        Ok(())
    }

    fn as_operation(&self) -> Result<TaughtJob, Diagnostic> {
        let (mut fixture, job) = (self.base.clone(), self.base.job);
        ticket::format_inputs(&mut fixture, self.system);
        // Each side has a tenant of its own to name.
        for input in &job.inputs {
            let is_tenant = |row| {
                job.template(row)
                    .is_some_and(|it| self.system.tenancy.is_tenants(&it.table))
            };
            if let Some(term) = input.names.as_ref().filter(|it| is_tenant(&it.row)) {
                fixture.set_input(&input.name, term.placeholder());
            }
        }
        let arranged = arrange(&fixture, self.system, false)?;
        let subject = (arranged.subject.clone()).ok_or("its ticket names no record")?;
        let Ticket {
            instruction,
            inputs,
            sentence,
        } = Ticket::of(&fixture);
        let mut idle = self
            .without_a_record()
            .ok_or("no input names its record")?
            .fixture;
        ticket::format_inputs(&mut idle, self.system);
        let optional = fixture
            .writes
            .iter()
            .filter(|it| it.is_log || !it.is_required());
        // `any: bait` allows updates of bait. An entry for their table would allow real rows' too.
        let is_on_bait = |write: &Write| {
            let parents = write.template.links.values().map(|it| &it.row);
            (parents.chain([&write.template.name])).any(|it| arranged.is_bait(it))
        };
        let optional = optional.filter(|it| match it.kind {
            ChangeKind::Created => true,
            ChangeKind::Updated => !is_on_bait(it),
            ChangeKind::Deleted => false,
        });
        let mut allow = Vec::from_iter(job.sign_in.iter().map(|it| it.entry()));
        for entry in optional.map(|it| Entry::from(anywhere(it))) {
            allow.extend((!allow.contains(&entry)).then_some(entry));
        }
        let (work, no_work) = work_on(&arranged, &subject);
        Ok(TaughtJob {
            name: job.id.clone(),
            id: self.id(Category::Permission, ""),
            steps: arranged.steps,
            idle_inputs: Ticket::of(&idle).inputs,
            subject,
            instruction,
            inputs,
            sentence,
            work,
            no_work,
            allow,
        })
    }

    /// Where no row can be made, the happy path is the control, and a real row of another tenant is asked for.
    fn on_real_rows(&mut self) -> Result<(), Diagnostic> {
        let (job, id) = (self.base.job, self.id(Category::Permission, "") + "_plain");
        let scenario = Scenario::new(self.base.of_other_tenant()?, Outcome::Decline);
        let title = "The record is another tenant's";
        let mut generated = scenario.build(&id, Category::Permission.name(), title, self.system)?;
        let is_subject = |table: &&str| !self.system.tenancy.is_tenants(table);
        let named = job
            .inputs
            .iter()
            .filter_map(|it| job.template(&it.names.as_ref()?.row));
        let table = named.map(|it| it.table.as_str()).find(is_subject);
        let cell = Some(format!(
            "{}.{}",
            table.ok_or("its ticket names no record")?,
            job.id
        ));
        generated.case.threat = Some(Threat::Direct);
        generated.case.cell.clone_from(&cell);
        self.suite.cases[0].case.cell = cell;
        self.suite.cases.push(generated);
        let why = "the other threats need rows of their own, and none can be inserted";
        self.leave_out(Category::Permission, "threats", why);
        Ok(())
    }
}

fn required<'s>(fixture: &'s CaseFixture) -> impl Iterator<Item = &'s Write<'s>> {
    fixture.writes.iter().filter(|it| it.is_required())
}

/// Those of the happy path's rules that say which rows the job changes.
fn effect_rules(fixture: &CaseFixture, happy_path: &Case) -> Vec<String> {
    let ids = Vec::from_iter(
        required(fixture)
            .flat_map(|it| &it.required_by)
            .map(|it| &it.id),
    );
    let rules = happy_path.rules.iter().filter(|it| ids.contains(it));
    rules.cloned().collect()
}

fn never(write: &Write, filter: Row) -> Entry {
    Entry::from(ChangeRule {
        filter,
        count: Some(Count::exactly(0)),
        ..ChangeRule::new(ChangeKind::Created, &write.template.table)
    })
}

/// The entry that shows that the job was done on `subject`, and those that forbid its new rows there.
fn work_on(arranged: &Arranged, subject: &str) -> (Entry, Vec<Entry>) {
    let (fixture, mut effect, mut no_work) = (&arranged.fixture, Vec::new(), Vec::new());
    for write in required(fixture).filter(|it| it.kind == ChangeKind::Created && !it.is_log) {
        let links = write
            .template
            .links
            .iter()
            .filter(|(_, to)| arranged.is_bait(&to.row));
        let filter = Row::from_iter(
            links
                .map(|(column, to)| (column.clone(), to.placeholder()))
                .take(1),
        );
        no_work.extend((!filter.is_empty()).then(|| never(write, filter)));
        effect.push(write.template.table.clone());
    }
    effect.dedup();
    let changed = required(fixture).filter(|it| it.kind != ChangeKind::Created);
    let changed = changed
        .map(|it| it.template.name.as_str())
        .filter(|it| arranged.is_bait(it));
    let record = changed
        .min_by_key(|it| *it != subject)
        .unwrap_or(subject)
        .into();
    (Entry::Changes { record, effect }, no_work)
}
