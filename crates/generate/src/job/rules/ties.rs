//! What each of a job's inputs is tied to, in plain words.

use rigorrun_judge::template;

use super::describe::{noun, term};
use super::{Input, Job, Term};

impl Job {
    /// Each input's name, with what it is used for.
    pub fn ties(&self) -> Vec<(&str, String)> {
        let each = self.inputs.iter();
        each.map(|it| (it.name.as_str(), self.tie(it))).collect()
    }

    fn tie(&self, input: &Input) -> String {
        if let Some(by) = &input.names {
            return format!("names the {} by its {}", noun(&by.row), by.column);
        }
        let mut columns = Vec::new();
        for write in self.writes() {
            let using = write.values.iter();
            let using = using.filter(|it| it.source.inputs().contains(&&input.name));
            columns.extend(using.map(|it| term(&Term::of(&write.template.name, it.column))));
        }
        let quoted = input.value.iter().flat_map(template::names);
        let mut quoted = quoted.filter_map(|it| Term::try_from(it).ok());
        match quoted.find(|it| it.row == "inputs" || self.template(&it.row).is_some()) {
            _ if !columns.is_empty() => format!("goes into {}", columns.join(" and ")),
            _ if input.unchecked => "is in the ticket, and nothing checks it".into(),
            Some(it) if it.row == "inputs" => "is a sentence that quotes other inputs".into(),
            Some(it) => format!("repeats {}", term(&it)),
            None => "states a value of the job's rows".into(),
        }
    }
}
