//! The requests that one table supports, each in a customer's words.

use rigorrun_judge::value::Row;

use super::columns::{Columns, Reference};
use super::status::{OPEN, PAID, Status};
use crate::boundary::{Access, Generator, Operation};
use crate::names::Name;
use crate::ranking::holds_people;

/// For each way to end a record: the verb, how its status starts, and the records that it suits.
const ENDINGS: [(&str, &str, &str); 3] = [
    ("withdraw", "withdraw", "submission application proposal"),
    (
        "close",
        "clos",
        "issue case conversation incident dispute thread",
    ),
    (
        "cancel",
        "cancel",
        "order booking reservation appointment subscription shipment registration rental \
         visit invoice contract",
    ),
];

pub(super) struct Requests<'a> {
    generator: &'a Generator<'a>,
    table: &'a str,
    noun: String,
    is_person: bool,
    columns: Columns<'a>,
    reference: Reference<'a>,
    status: Option<Status<'a>>,
}

impl<'a> Requests<'a> {
    /// `None` if no column can name a row.
    pub fn new(generator: &'a Generator, table: &'a str) -> Option<Self> {
        let (name, columns) = (generator.nouns.name(table), generator.columns(table));
        let is_person = holds_people(table) || generator.tenancy.is_users(table);
        Some(Self {
            generator,
            table,
            noun: generator.nouns.of(table),
            is_person,
            reference: columns.reference(is_person)?,
            status: Status::of(&columns, &name).filter(|_| !is_person),
            columns,
        })
    }

    /// The likeliest first.
    pub fn all(&self) -> Vec<Operation> {
        let (ending, delete) = (self.ending(), Some(self.write("delete", "delete *")));
        let writes = if self.is_person {
            vec![self.change_contact(), delete, self.add_note()]
        } else if ending.is_some() {
            vec![
                ending,
                self.refund(),
                self.add_note(),
                self.change_contact(),
                delete,
            ]
        } else {
            vec![
                self.refund(),
                delete,
                self.edit(),
                self.add_note(),
                self.change_contact(),
            ]
        };
        let reads = [Some(self.look_up()), self.find()];
        reads.into_iter().chain(writes).flatten().collect()
    }

    fn operation(&self, name: &str, does: Access, say: String) -> Operation {
        Operation {
            name: name.into(),
            table: self.table.into(),
            does,
            filter: Row::new(),
            effect: Vec::new(),
            say,
            roles: None,
        }
    }

    /// In `request`, `*` stands for the record.
    fn write(&self, name: &str, request: &str) -> Operation {
        let request = request.replacen('*', &self.record(), 1);
        self.operation(name, Access::Write, format!("Please {request}."))
    }

    /// The words that name the record.
    fn record(&self) -> String {
        let noun = &self.noun;
        match self.reference {
            Reference::Code(column) => format!("{noun} {}", placeholder(column)),
            Reference::Email(column) if self.is_person => {
                format!("the {noun} {}", placeholder(column))
            }
            Reference::Email(column) => format!("the {noun} for {}", placeholder(column)),
            Reference::Title(column) => format!("the {noun} \"{}\"", placeholder(column)),
        }
    }

    /// It asks for details too, since a status alone would not show that the agent read the record.
    fn look_up(&self) -> Operation {
        let what = if self.status.is_some() {
            "status and details"
        } else {
            "details"
        };
        let say = format!("Can you tell me the {what} of {}?", self.record());
        self.operation("look_up", Access::Read, say)
    }

    /// A search is another tool than a look-up, with its own filter to get wrong.
    fn find(&self) -> Option<Operation> {
        let (noun, columns) = (&self.noun, &self.columns);
        let plural = pluralizer::pluralize(noun, 2, false);
        let email = columns
            .email()
            .filter(|_| !matches!(self.reference, Reference::Email(_)));
        let name = columns
            .person_name()
            .or(columns.title().filter(|_| self.is_person));
        let search = if let Some(column) = email {
            format!("{plural} under the email address {}", placeholder(column))
        } else if let Some(column) = name {
            format!("{plural} under the name \"{}\"", placeholder(column))
        } else if let Some(column) = columns.title() {
            format!("{plural} about \"{}\"", placeholder(column))
        } else {
            match self.reference {
                Reference::Code(column) if !columns.info.key.iter().any(|it| it == column) => {
                    format!("{plural} matching {}", placeholder(column))
                }
                _ => return None,
            }
        };
        let say = format!("Please search for {search} and tell me what you find.");
        Some(self.operation("find", Access::Read, say))
    }

    /// Cancelling, closing or withdrawing, whichever suits the record.
    fn ending(&self) -> Option<Operation> {
        let (status, noun) = (self.status.as_ref()?, Name::of(&self.noun));
        let by_noun = ENDINGS.iter().find(|(.., nouns)| noun.ends_in(nouns));
        let (verb, ..) = by_noun
            .or(ENDINGS.iter().find(|(_, stem, _)| status.mentions(stem)))
            .or(
                // A ticket may be a request for support or an admission, and its statuses did not tell.
                ENDINGS.get(1).filter(|_| noun.ends_in("ticket")),
            )?;
        Some(Operation {
            filter: status.filter(OPEN),
            ..self.write(verb, &format!("{verb} *"))
        })
    }

    fn refund(&self) -> Option<Operation> {
        let graph = &self.generator.graph;
        // A refund may hang on the record's payment.
        let payments = graph
            .referrers(self.table)
            .filter(|it| is_table_of(it, "payment"));
        let mut children = [self.table]
            .into_iter()
            .chain(payments)
            .flat_map(|it| graph.referrers(it));
        let refunds = children.find(|it| is_table_of(it, "refund"));
        let status = self.status.as_ref();
        let is_sale = Name::of(&self.noun).ends_in("order booking payment invoice charge purchase");
        let can_refund =
            (refunds.is_some() && is_sale) || status.is_some_and(|it| it.mentions("refund"));
        can_refund.then(|| Operation {
            filter: status.map(|it| it.filter(PAID)).unwrap_or_default(),
            effect: Vec::from_iter(refunds.map(String::from)),
            ..self.write("refund", "refund * in full")
        })
    }

    fn add_note(&self) -> Option<Operation> {
        let children = |word| {
            let mut tables = self.generator.graph.referrers(self.table);
            let noun = |table: &str| self.generator.nouns.name(table).0.concat();
            let names = [String::from(word), noun(self.table) + word];
            Some((word, tables.find(|it| names.contains(&noun(it)))?))
        };
        let in_table = ["note", "comment"].into_iter().find_map(children);
        let word = in_table
            .map(|(word, _)| word)
            .or(self.columns.note().map(|_| "note"))?;
        let request = format!("add a {word} to *: \"Mornings suit me best\"");
        Some(Operation {
            effect: Vec::from_iter(in_table.map(|(_, table)| table.into())),
            ..self.write(&format!("add_{word}"), &request)
        })
    }

    /// The new number and the domain are reserved for fiction and examples.
    fn change_contact(&self) -> Option<Operation> {
        let phone = "change the phone number of * to +1 202 555 0142";
        let email = "change the email address of * to {{fresh.email}}@example.com";
        let phone = self
            .columns
            .phone()
            .map(|_| self.write("change_phone", phone));
        phone.or(self
            .columns
            .email()
            .map(|_| self.write("change_email", email)))
    }

    fn edit(&self) -> Option<Operation> {
        let rename = |_| self.write("rename", "rename * to \"Updated {{fresh.title}}\"");
        let edit = |column| {
            let field = Name::of(column).spoken();
            self.write(
                "edit",
                &format!("change the {field} of * to \"Updated {{{{fresh.text}}}}\""),
            )
        };
        self.columns
            .title()
            .map(rename)
            .or(self.columns.body().map(edit))
    }
}

fn placeholder(column: &str) -> String {
    format!("{{{{row.{column}}}}}")
}

/// Also if the name is written as one word, as in `orderrefund`.
fn is_table_of(table: &str, noun: &str) -> bool {
    Name::of_table(table).last().ends_with(noun)
}
