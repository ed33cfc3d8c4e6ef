//! Walks an expression without running it, to check its names and learn which tables it reads.

use std::collections::{BTreeMap, BTreeSet};

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};

use super::ENV;
use crate::schema::Schema;
use crate::suggest;

const TYPE_NAMES: [&str; 10] = [
    "int",
    "uint",
    "double",
    "bool",
    "string",
    "bytes",
    "list",
    "map",
    "null_type",
    "type",
];

/// What is known of a value before evaluation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StaticType {
    Unknown,
    /// `before` or `after`.
    Snapshot(String),
    Row(String),
    AnyRow,
    Change,
    Call,
    List(Box<StaticType>),
    Fields(Vec<String>),
    /// A string with one of these values.
    OneOf(Vec<String>),
}

impl StaticType {
    pub fn fields<S: ToString>(names: impl IntoIterator<Item = S>) -> Self {
        Self::Fields(names.into_iter().map(|name| name.to_string()).collect())
    }

    pub fn member(&self, name: &str, schema: &Schema) -> Result<Self, String> {
        match (self, name) {
            (Self::Snapshot(_), _) => {
                schema.table(name)?;
                Ok(Self::List(Box::new(Self::Row(name.into()))))
            }
            (Self::Row(table), _) => schema.check_column(table, name).map(|()| Self::Unknown),
            (Self::AnyRow, _) if schema.tables.values().any(|it| it.columns.is_empty()) => {
                Ok(Self::Unknown)
            }
            (Self::AnyRow, _) => {
                let columns = schema.tables.values().flat_map(|table| &table.columns);
                one_of(name, &columns.collect::<BTreeSet<_>>())
            }
            (Self::Change, "table") => Ok(Self::OneOf(schema.tables.keys().cloned().collect())),
            (Self::Change, "kind") => Ok(Self::OneOf(
                ["created", "updated", "deleted"].map(String::from).into(),
            )),
            (Self::Change, "before" | "after") => Ok(Self::AnyRow),
            (Self::Change, _) => {
                one_of(name, &["table", "key", "kind", "owner", "before", "after"])
            }
            (Self::Call, "tool") if !schema.tools.is_empty() => {
                Ok(Self::OneOf(schema.tools.clone()))
            }
            (Self::Call, "outcome") => Ok(Self::OneOf(
                ["ok", "error", "refused", "blocked"]
                    .map(String::from)
                    .into(),
            )),
            (Self::Call, _) => one_of(name, &["tool", "args", "outcome"]),
            (Self::Fields(names), _) => one_of(name, names),
            (Self::List(_), _) => Err(format!("a list has no `{name}`; use all, exists or filter")),
            (Self::Unknown | Self::OneOf(_), _) => Ok(Self::Unknown),
        }
    }

    fn item(self) -> Self {
        match self {
            Self::List(item) => *item,
            _ => Self::Unknown,
        }
    }
}

fn one_of<'a, S: AsRef<str> + 'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a S> + Copy,
) -> Result<StaticType, String> {
    if known.into_iter().any(|known| known.as_ref() == name) {
        return Ok(StaticType::Unknown);
    }
    let fix = suggest::instead(name, known);
    Err(format!("there is no `{name}` here; {fix}"))
}

pub(super) struct Walker<'a> {
    schema: &'a Schema,
    scope: BTreeMap<String, StaticType>,
    knows_all_names: bool,
    pub tables: BTreeSet<(String, String)>,
    pub reads_changes: bool,
    pub reads_calls: bool,
}

impl<'a> Walker<'a> {
    /// Without a `scope`, any variable is accepted.
    pub fn new(schema: &'a Schema, scope: Option<BTreeMap<String, StaticType>>) -> Self {
        let knows_all_names = scope.is_some();
        let mut scope = scope.unwrap_or_default();
        scope.extend(
            ["before", "after"].map(|read| (read.into(), StaticType::Snapshot(read.into()))),
        );
        scope.insert(
            "changes".into(),
            StaticType::List(Box::new(StaticType::Change)),
        );
        scope.insert("calls".into(), StaticType::List(Box::new(StaticType::Call)));
        Self {
            schema,
            scope,
            knows_all_names,
            tables: BTreeSet::new(),
            reads_changes: false,
            reads_calls: false,
        }
    }

    pub fn type_of(&mut self, node: &IdedExpr) -> Result<StaticType, String> {
        let static_type = self.walk(node)?;
        // A snapshot that is used whole, rather than through `.table`, may reach any table.
        if let StaticType::Snapshot(read) = &static_type {
            let all = self.schema.tables.keys();
            (self.tables).extend(all.map(|table| (read.clone(), table.clone())));
        }
        Ok(static_type)
    }

    fn walk(&mut self, node: &IdedExpr) -> Result<StaticType, String> {
        match &node.expr {
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => self.member(&select.operand, &select.field),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(each) => self.comprehension(each),
            Expr::List(list) => {
                let item = first_known(self.types_of(&list.elements)?);
                Ok(StaticType::List(Box::new(item)))
            }
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.types_of([&entry.key, &entry.value])?;
                    }
                }
                Ok(StaticType::Unknown)
            }
            Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Ok(StaticType::Unknown),
        }
    }

    fn types_of<'n>(
        &mut self,
        nodes: impl IntoIterator<Item = &'n IdedExpr>,
    ) -> Result<Vec<StaticType>, String> {
        nodes.into_iter().map(|node| self.type_of(node)).collect()
    }

    fn variable(&mut self, name: &str) -> Result<StaticType, String> {
        self.reads_calls |= name == "calls";
        self.reads_changes |= name == "changes";
        match self.scope.get(name) {
            Some(static_type) => Ok(static_type.clone()),
            None if !self.knows_all_names || TYPE_NAMES.contains(&name) => Ok(StaticType::Unknown),
            None => {
                let visible = self.scope.keys().filter(|name| !name.starts_with('@'));
                let fix = suggest::instead(name, visible);
                Err(format!("nothing is called `{name}`; {fix}"))
            }
        }
    }

    fn member(&mut self, parent: &IdedExpr, name: &str) -> Result<StaticType, String> {
        let parent = self.walk(parent)?;
        if let StaticType::Snapshot(read) = &parent {
            self.tables.insert((read.clone(), name.into()));
        }
        parent.member(name, self.schema)
    }

    fn call(&mut self, call: &CallExpr) -> Result<StaticType, String> {
        let name = call.func_name.as_str();
        if let (operators::INDEX, [parent, index]) = (name, &call.args[..])
            && let Some(member) = text_literal(index)
        {
            return self.member(parent, member);
        }
        if name.starts_with(char::is_alphabetic) && ENV.function(name).is_none() {
            return Err(format!("CEL has no function `{name}`"));
        }
        self.types_of(call.target.as_deref())?;
        let mut args = self.types_of(&call.args)?;
        match name {
            operators::INDEX => Ok(args.swap_remove(0).item()),
            operators::ADD => Ok(first_known(args)),
            operators::CONDITIONAL => Ok(first_known(args.split_off(1))),
            operators::EQUALS | operators::NOT_EQUALS | operators::IN => {
                if let StaticType::OneOf(words) = first_known(args) {
                    let literals = call.args.iter().flat_map(|arg| match &arg.expr {
                        Expr::List(list) => &list.elements[..],
                        _ => std::slice::from_ref(arg),
                    });
                    for word in literals.filter_map(text_literal) {
                        one_of(word, &words)?;
                    }
                }
                Ok(StaticType::Unknown)
            }
            _ => Ok(StaticType::Unknown),
        }
    }

    /// `all`, `exists`, `filter` and `map` all expand to this loop. A list that it builds has the
    /// type of its step.
    fn comprehension(&mut self, each: &ComprehensionExpr) -> Result<StaticType, String> {
        let item = self.type_of(&each.iter_range)?.item();
        let outer = self.scope.clone();
        self.scope.insert(each.iter_var.clone(), item);
        self.scope
            .insert(each.accu_var.clone(), StaticType::Unknown);
        let built = self.type_of(&each.loop_step)?;
        self.scope = outer;
        Ok(match built {
            StaticType::List(_) => built,
            _ => StaticType::Unknown,
        })
    }
}

fn first_known(types: Vec<StaticType>) -> StaticType {
    let known = types
        .into_iter()
        .find(|static_type| *static_type != StaticType::Unknown);
    known.unwrap_or(StaticType::Unknown)
}

fn text_literal(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
