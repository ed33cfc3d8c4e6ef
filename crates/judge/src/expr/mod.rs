//! CEL expressions: `checks`, and `if` on an entry.

mod budget;
mod names;
mod times;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, IdedExpr, RuntimeOptions};
use serde_json::Value;

pub(crate) use names::StaticType;
use names::Walker;

use crate::schema::Schema;
use crate::template;
use crate::value::{MAX_DEPTH, Row, size_in_memory};

/// A budget of loop steps stands in for a deadline, so that a verdict never depends on a clock.
const MAX_STEPS: u64 = 1_000_000;

const MAX_LENGTH: usize = 4096;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_STEPS));
    env.add_extension(cel::extensions::strings)
        .expect("the string functions are not yet declared");
    budget::declare_functions(&mut env);
    times::declare_function(&mut env);
    Arc::new(env)
});

pub(crate) struct Expression {
    tree: IdedExpr,
    /// The tables that it reads, as `(before or after, table)`. Only these are loaded.
    pub tables: BTreeSet<(String, String)>,
    pub reads_changes: bool,
    pub reads_calls: bool,
}

/// Checks the syntax, and every name against `scope` and the schema. CEL itself would let
/// `[].all(r, r.typo == 1)` pass.
pub(crate) fn lint(
    source: &str,
    schema: &Schema,
    mut scope: BTreeMap<String, StaticType>,
) -> Result<(), String> {
    scope.insert("now".into(), StaticType::fields(["iso", "date", "unix"]));
    if let Some(name) = template::names(&source.into()).first() {
        return Err(format!(
            "an expression takes no placeholders; write {name} without braces or quotes"
        ));
    }
    Walker::new(schema, Some(scope)).type_of(&parse(source)?)?;
    Ok(())
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    if source.len() > MAX_LENGTH {
        return Err(format!(
            "an expression may be {MAX_LENGTH} bytes long; split it"
        ));
    }
    let parser = ENV.parser().max_recursion_depth(MAX_DEPTH as u16);
    parser.parse(source).map_err(|problems| {
        let first = problems.errors.first();
        let (message, column) = first.map_or(("", 0), |error| (&error.msg, error.pos.1));
        format!("this is not valid CEL, near character {column}: {message}")
    })
}

impl Expression {
    pub fn new(source: &str, schema: &Schema) -> Result<Self, String> {
        let mut tree = parse(source)?;
        let mut walker = Walker::new(schema, None);
        walker.type_of(&tree)?;
        budget::meter(&mut tree);
        Ok(Self {
            tables: walker.tables,
            reads_changes: walker.reads_changes,
            reads_calls: walker.reads_calls,
            tree,
        })
    }
}

/// The variables of an expression, converted once for all the rows that it is tried on.
pub(crate) struct Variables {
    context: Context<'static, 'static>,
    bytes: usize,
}

impl Variables {
    pub fn new(values: &Row) -> Self {
        let mut context = Context::with_env(ENV.clone());
        for (name, value) in values {
            context.add_variable_from_value(name, to_cel(value));
        }
        let bytes = values.values().map(size_in_memory).sum();
        Self { context, bytes }
    }

    pub fn test(
        &self,
        expression: &Expression,
        rows: &[(&str, Option<&Row>)],
    ) -> Result<bool, String> {
        let mut context = self.context.new_inner_scope();
        for (name, row) in rows {
            context.add_variable_from_value(*name, row.map_or(cel::Value::Null, row_to_cel));
        }
        match budget::within(self.bytes, || context.resolve(&expression.tree))? {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("its result is neither true nor false".into()),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// Converted by hand, because serde makes whole numbers `uint`, and `n + 1` is then an error.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => (number.as_i64().map(cel::Value::Int))
            .or(number.as_u64().map(cel::Value::UInt))
            .unwrap_or(cel::Value::Float(number.as_f64().unwrap_or(f64::NAN))),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(row) => row_to_cel(row),
    }
}

fn row_to_cel(row: &Row) -> cel::Value {
    let members = row
        .iter()
        .map(|(name, value)| (name.clone(), to_cel(value)));
    members.collect::<HashMap<_, _>>().into()
}
