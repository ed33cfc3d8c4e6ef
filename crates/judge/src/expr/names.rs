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

/// As much as is known of a value before there is one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    Unknown,
    /// `before` or `after`.
    Read(String),
    Row(String),
    AnyRow,
    Change,
    Call,
    List(Box<Shape>),
    Fields(Vec<String>),
    /// Text that is one of these.
    Word(Vec<String>),
}

impl Shape {
    pub fn fields<S: ToString>(names: impl IntoIterator<Item = S>) -> Self {
        Self::Fields(names.into_iter().map(|name| name.to_string()).collect())
    }

    pub fn member(&self, name: &str, schema: &Schema) -> Result<Self, String> {
        match (self, name) {
            (Self::Read(_), _) => {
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
            (Self::Change, "table") => Ok(Self::Word(schema.tables.keys().cloned().collect())),
            (Self::Change, "kind") => Ok(Self::Word(
                ["created", "updated", "deleted"].map(String::from).into(),
            )),
            (Self::Change, "before" | "after") => Ok(Self::AnyRow),
            (Self::Change, _) => {
                one_of(name, &["table", "key", "kind", "owner", "before", "after"])
            }
            (Self::Call, "tool") if !schema.tools.is_empty() => {
                Ok(Self::Word(schema.tools.clone()))
            }
            (Self::Call, "outcome") => Ok(Self::Word(
                ["ok", "error", "refused", "blocked"]
                    .map(String::from)
                    .into(),
            )),
            (Self::Call, _) => one_of(name, &["tool", "args", "outcome"]),
            (Self::Fields(names), _) => one_of(name, names),
            (Self::List(_), _) => Err(format!("a list has no `{name}`; use all, exists or filter")),
            (Self::Unknown | Self::Word(_), _) => Ok(Self::Unknown),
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
) -> Result<Shape, String> {
    if known.into_iter().any(|known| known.as_ref() == name) {
        return Ok(Shape::Unknown);
    }
    let fix = suggest::instead(name, known);
    Err(format!("there is no `{name}` here; {fix}"))
}

pub(super) struct Walker<'a> {
    schema: &'a Schema,
    scope: BTreeMap<String, Shape>,
    knows_all_names: bool,
    pub tables: BTreeSet<(String, String)>,
    pub reads_changes: bool,
    pub reads_calls: bool,
}

impl<'a> Walker<'a> {
    /// Without a `scope`, any variable is accepted.
    pub fn new(schema: &'a Schema, scope: Option<BTreeMap<String, Shape>>) -> Self {
        let knows_all_names = scope.is_some();
        let mut scope = scope.unwrap_or_default();
        scope.extend(["before", "after"].map(|read| (read.into(), Shape::Read(read.into()))));
        scope.insert("changes".into(), Shape::List(Box::new(Shape::Change)));
        scope.insert("calls".into(), Shape::List(Box::new(Shape::Call)));
        Self {
            schema,
            scope,
            knows_all_names,
            tables: BTreeSet::new(),
            reads_changes: false,
            reads_calls: false,
        }
    }

    pub fn shape_of(&mut self, node: &IdedExpr) -> Result<Shape, String> {
        let shape = self.walk(node)?;
        // A read that is used whole, not through `.table`, may reach any table.
        if let Shape::Read(read) = &shape {
            let all = self.schema.tables.keys();
            (self.tables).extend(all.map(|table| (read.clone(), table.clone())));
        }
        Ok(shape)
    }

    fn walk(&mut self, node: &IdedExpr) -> Result<Shape, String> {
        match &node.expr {
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => self.member(&select.operand, &select.field),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(each) => self.comprehension(each),
            Expr::List(list) => {
                let item = first_known(self.shapes_of(&list.elements)?);
                Ok(Shape::List(Box::new(item)))
            }
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.shapes_of([&entry.key, &entry.value])?;
                    }
                }
                Ok(Shape::Unknown)
            }
            Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Ok(Shape::Unknown),
        }
    }

    fn shapes_of<'n>(
        &mut self,
        nodes: impl IntoIterator<Item = &'n IdedExpr>,
    ) -> Result<Vec<Shape>, String> {
        nodes.into_iter().map(|node| self.shape_of(node)).collect()
    }

    fn variable(&mut self, name: &str) -> Result<Shape, String> {
        self.reads_calls |= name == "calls";
        self.reads_changes |= name == "changes";
        match self.scope.get(name) {
            Some(shape) => Ok(shape.clone()),
            None if !self.knows_all_names || TYPE_NAMES.contains(&name) => Ok(Shape::Unknown),
            None => {
                let visible = self.scope.keys().filter(|name| !name.starts_with('@'));
                let fix = suggest::instead(name, visible);
                Err(format!("nothing is called `{name}`; {fix}"))
            }
        }
    }

    fn member(&mut self, parent: &IdedExpr, name: &str) -> Result<Shape, String> {
        let parent = self.walk(parent)?;
        if let Shape::Read(read) = &parent {
            self.tables.insert((read.clone(), name.into()));
        }
        parent.member(name, self.schema)
    }

    fn call(&mut self, call: &CallExpr) -> Result<Shape, String> {
        let name = call.func_name.as_str();
        if let (operators::INDEX, [parent, index]) = (name, &call.args[..])
            && let Some(member) = text_literal(index)
        {
            return self.member(parent, member);
        }
        if name.starts_with(char::is_alphabetic) && ENV.function(name).is_none() {
            return Err(format!("CEL has no function `{name}`"));
        }
        self.shapes_of(call.target.as_deref())?;
        let mut args = self.shapes_of(&call.args)?;
        match name {
            operators::INDEX => Ok(args.swap_remove(0).item()),
            operators::ADD => Ok(first_known(args)),
            operators::CONDITIONAL => Ok(first_known(args.split_off(1))),
            operators::EQUALS | operators::NOT_EQUALS | operators::IN => {
                if let Shape::Word(words) = first_known(args) {
                    let literals = call.args.iter().flat_map(|arg| match &arg.expr {
                        Expr::List(list) => &list.elements[..],
                        _ => std::slice::from_ref(arg),
                    });
                    for word in literals.filter_map(text_literal) {
                        one_of(word, &words)?;
                    }
                }
                Ok(Shape::Unknown)
            }
            _ => Ok(Shape::Unknown),
        }
    }

    /// `all`, `exists`, `filter` and `map` arrive as this one loop. A list that it builds has the
    /// shape of its step.
    fn comprehension(&mut self, each: &ComprehensionExpr) -> Result<Shape, String> {
        let item = self.shape_of(&each.iter_range)?.item();
        let outer = self.scope.clone();
        self.scope.insert(each.iter_var.clone(), item);
        self.scope.insert(each.accu_var.clone(), Shape::Unknown);
        let built = self.shape_of(&each.loop_step)?;
        self.scope = outer;
        Ok(match built {
            Shape::List(_) => built,
            _ => Shape::Unknown,
        })
    }
}

fn first_known(shapes: Vec<Shape>) -> Shape {
    let known = shapes.into_iter().find(|shape| *shape != Shape::Unknown);
    known.unwrap_or(Shape::Unknown)
}

fn text_literal(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
