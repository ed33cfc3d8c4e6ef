//! A limit on the data that one evaluation may build and read. CEL counts only loop steps, and a
//! short expression can double a text at each of them.
//!
//! `meter` rewrites an expression so that it pays for each copy before making it. Costs are counted
//! in bytes, from the values alone, so a verdict never depends on the machine.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem::take;

use cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, ListExpr, LiteralValue, operators,
};
use cel::common::functions::Function;
use cel::common::types::{
    CelBool, CelBytes, CelInt, CelList, CelMap, CelOptional, CelString, DYN_TYPE, STRING_TYPE,
};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError, IdedExpr};
use regex::{Regex, RegexBuilder};

/// The budget is this, and `COPIES_OF_INPUT` times the size of the variables.
const BASE_BYTES: usize = 128 << 20;
const COPIES_OF_INPUT: usize = 4;

/// Reading this many bytes costs as much as building one.
const READS_PER_BYTE: usize = 32;
const ITEM_BYTES: usize = 40;
const MEMBER_BYTES: usize = 96;
/// `format` may write an item as a number of 400 digits.
const FORMAT_GROWTH: usize = 12;

const MAX_PATTERN_BYTES: usize = 16 << 10;
/// Size limits to try when compiling a pattern, each with its cost. The last is the `regex` crate's
/// default limit.
const PATTERN_COSTS: [(usize, usize); 4] = [
    (16 << 10, 2 << 10),
    (128 << 10, 32 << 10),
    (1 << 20, 1 << 20),
    (10 << 20, 16 << 20),
];
const MAX_KEPT_PATTERNS: usize = 32;

// No user can write a name that starts with `@`.
const COPY: &str = "@copy";
const READ: &str = "@read";
const READ_ITEMS: &str = "@read_items";
const READ_TEXT: &str = "@read_text";
const GROW: &str = "@grow";
const MATCHES: &str = "@matches";
const OPERANDS: &str = "@operands";

/// The functions whose result may be many times as large as their operands.
const GROWING: [&str; 4] = ["replace", "split", "join", "format"];

// CEL passes no context to a function, so this state is thread-local.
thread_local! {
    /// `None` once the budget is overdrawn.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
    static PATTERNS: RefCell<HashMap<String, Regex>> = RefCell::default();
}

type Args<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Answer<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Runs one evaluation of a metered expression, whose variables take `input_bytes`.
pub(super) fn within<T>(input_bytes: usize, evaluate: impl FnOnce() -> T) -> Result<T, String> {
    let budget = BASE_BYTES.saturating_add(input_bytes.saturating_mul(COPIES_OF_INPUT));
    LEFT.set(Some(budget));
    let result = evaluate();
    PATTERNS.take();
    match LEFT.take() {
        Some(_) => Ok(result),
        None => Err(format!(
            "it builds or reads more than the limit of {} MiB; simplify it",
            budget >> 20
        )),
    }
}

pub(super) fn declare_functions(env: &mut Env) {
    let functions: [(&str, Vec<_>, Function); 6] = [
        (COPY, vec![DYN_TYPE], copy),
        (READ, vec![DYN_TYPE], read),
        (READ_ITEMS, vec![DYN_TYPE], read_items),
        (READ_TEXT, vec![DYN_TYPE], read_text),
        (GROW, vec![STRING_TYPE, DYN_TYPE], grow),
        (MATCHES, vec![STRING_TYPE, STRING_TYPE], matches),
    ];
    for (name, args, function) in functions {
        env.add_overload(name, name, args, function)
            .expect("it is not yet declared");
    }
}

/// Rewrites an expression to pay for what it does. Its result stays the same.
pub(super) fn meter(node: &mut IdedExpr) {
    match &mut node.expr {
        Expr::Call(call) => {
            (call.target.as_deref_mut().into_iter().chain(&mut call.args)).for_each(meter);
            *node = metered_call(take(call));
        }
        Expr::Comprehension(each) => {
            let each = &mut **each;
            let parts = [
                &mut each.iter_range,
                &mut each.accu_init,
                &mut each.loop_cond,
                &mut each.loop_step,
                &mut each.result,
            ];
            parts.into_iter().for_each(meter);
            wrap(COPY, &mut each.accu_init);
        }
        Expr::List(list) => list.elements.iter_mut().for_each(meter_copy),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    [&mut entry.key, &mut entry.value]
                        .into_iter()
                        .for_each(meter_copy);
                }
            }
        }
        Expr::Select(select) => meter(&mut select.operand),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
}

fn meter_copy(node: &mut IdedExpr) {
    meter(node);
    wrap(COPY, node);
}

fn metered_call(mut call: CallExpr) -> IdedExpr {
    let is_literal = |it: &IdedExpr| matches!(it.expr, Expr::Literal(_));
    let is_accumulator =
        |it: &IdedExpr| matches!(&it.expr, Expr::Ident(name) if name.starts_with('@'));
    match (call.func_name.as_str(), &mut call.args[..]) {
        // A loop appends to its result in place, but only if this step keeps its form.
        (operators::ADD, [left, _]) if is_accumulator(left) => {}
        (operators::ADD, both) => both.iter_mut().for_each(|it| wrap(COPY, it)),
        (operators::IN, [item, items]) => {
            wrap(READ, item);
            wrap(READ_ITEMS, items);
        }
        (
            operators::EQUALS
            | operators::NOT_EQUALS
            | operators::LESS
            | operators::LESS_EQUALS
            | operators::GREATER
            | operators::GREATER_EQUALS,
            [left, right],
        ) if !is_literal(left) && !is_literal(right) => wrap(READ, right),
        ("matches", _) => {
            let operands = call.target.map(|it| *it).into_iter().chain(call.args);
            return calling(MATCHES, operands.collect());
        }
        (name, _) if GROWING.contains(&name) && call.target.is_some() => return growing_call(call),
        ("size" | "startsWith" | "endsWith", args) => {
            (call.target.as_deref_mut().into_iter().chain(args)).for_each(|it| wrap(READ_TEXT, it));
        }
        (name, args) if name.starts_with(char::is_alphabetic) => {
            // A bare name may be a namespace, as in `optional.of(x)`.
            let is_namespace = |it: &IdedExpr| matches!(&it.expr, Expr::Ident(name) if name == "optional" || name == "strings");
            let target = call.target.as_deref_mut().filter(|it| !is_namespace(it));
            target.into_iter().chain(args).for_each(|it| wrap(READ, it));
            return calling(COPY, vec![node(Expr::Call(call))]);
        }
        _ => {}
    }
    node(Expr::Call(call))
}

/// Rewrites `a.f(b)` to `x[0].f(x[1])` with `x = @grow("f", [a, b])`. CEL has no `let`, so a loop
/// over an empty list binds `x`.
fn growing_call(call: CallExpr) -> IdedExpr {
    let operands = call.target.map(|it| *it).into_iter().chain(call.args);
    let operands = Vec::from_iter(operands.map(|it| calling(COPY, vec![it])));
    let mut named = (0..operands.len() as i64).map(|index| {
        let index = node(Expr::Literal(LiteralValue::Int(index.into())));
        calling(
            operators::INDEX,
            vec![node(Expr::Ident(OPERANDS.into())), index],
        )
    });
    let name = node(Expr::Literal(LiteralValue::String(
        call.func_name.clone().into(),
    )));
    let result = node(Expr::Call(CallExpr {
        func_name: call.func_name,
        target: named.next().map(Box::new),
        args: named.collect(),
    }));
    let never = || node(Expr::Literal(LiteralValue::Boolean(false.into())));
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: node(Expr::List(ListExpr::new(Vec::new()))),
        iter_var: "@unused".into(),
        iter_var2: None,
        accu_var: OPERANDS.into(),
        accu_init: calling(GROW, vec![name, node(Expr::List(ListExpr::new(operands)))]),
        loop_cond: never(),
        loop_step: never(),
        result,
    })))
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

fn calling(name: &str, args: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr {
        func_name: name.into(),
        target: None,
        args,
    }))
}

fn wrap(name: &str, operand: &mut IdedExpr) {
    *operand = calling(name, vec![take(operand)]);
}

/// The error is one that neither `||` nor `exists` absorbs.
fn pay(bytes: usize) -> Result<(), ExecutionError> {
    let left = LEFT.get().and_then(|left| left.checked_sub(bytes));
    LEFT.set(left);
    left.map(drop).ok_or(ExecutionError::Interrupted)
}

fn size(value: &dyn Val) -> usize {
    if let Some(text) = value.downcast_ref::<CelString>() {
        text.len()
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len()
    } else if let Some(items) = value.downcast_ref::<CelList>() {
        items.iter().map(|it| ITEM_BYTES + size(it.as_ref())).sum()
    } else if let Some(members) = value.downcast_ref::<CelMap>() {
        (members.inner().iter())
            .map(|(key, value)| MEMBER_BYTES + size(key.inner()) + size(value.as_ref()))
            .sum()
    } else {
        let inner = value
            .downcast_ref::<CelOptional>()
            .and_then(|it| it.inner());
        inner.map_or(0, |it| ITEM_BYTES + size(it))
    }
}

fn copy<'b, 'v>(mut args: Args<'b, 'v>) -> Answer<'b, 'v> {
    pay(size(args[0].as_ref()))?;
    Ok(args.remove(0))
}

fn read<'b, 'v>(mut args: Args<'b, 'v>) -> Answer<'b, 'v> {
    pay(size(args[0].as_ref()) / READS_PER_BYTE)?;
    Ok(args.remove(0))
}

/// For `in`, which rejects most items without reading all of them.
fn read_items<'b, 'v>(mut args: Args<'b, 'v>) -> Answer<'b, 'v> {
    pay(args[0].downcast_ref::<CelList>().map_or(0, |it| it.len()))?;
    Ok(args.remove(0))
}

fn read_text<'b, 'v>(mut args: Args<'b, 'v>) -> Answer<'b, 'v> {
    pay(text_of(args[0].as_ref()).len() / READS_PER_BYTE)?;
    Ok(args.remove(0))
}

/// Pays for the result of a function in `GROWING`, and returns its operands.
fn grow<'b, 'v>(mut args: Args<'b, 'v>) -> Answer<'b, 'v> {
    let operands = args[1]
        .downcast_ref::<CelList>()
        .map_or(&[][..], |it| it.inner());
    let text = |at: usize| operands.get(at).map_or("", |it| text_of(it.as_ref()));
    let found = |limit_at: usize| {
        let limit = operands
            .get(limit_at)
            .and_then(|it| it.downcast_ref::<CelInt>());
        let limit = limit.and_then(|it| usize::try_from(*it.inner()).ok());
        let all = match text(1) {
            "" => text(0).chars().count() + 1,
            part => text(0).matches(part).count(),
        };
        all.min(limit.unwrap_or(all))
    };
    let all = size(args[1].as_ref());
    let more = match text_of(args[0].as_ref()) {
        "replace" => found(3).saturating_mul(text(2).len()),
        "split" => found(2).saturating_mul(2 * ITEM_BYTES),
        "join" => {
            let items = operands.first().and_then(|it| it.downcast_ref::<CelList>());
            items.map_or(0, |it| it.len()).saturating_mul(text(1).len())
        }
        _ => all.saturating_mul(FORMAT_GROWTH),
    };
    pay(all.saturating_add(more))?;
    Ok(args.remove(1))
}

fn text_of(value: &dyn Val) -> &str {
    value
        .downcast_ref::<CelString>()
        .map_or("", |it| it.inner())
}

/// Replaces CEL's `matches`, which compiles its pattern on every call with no size limit.
fn matches<'b, 'v>(args: Args<'b, 'v>) -> Answer<'b, 'v> {
    let (text, pattern) = (text_of(args[0].as_ref()), text_of(args[1].as_ref()));
    pay((text.len() + pattern.len()) / READS_PER_BYTE)?;
    PATTERNS.with_borrow_mut(|patterns| {
        if !patterns.contains_key(pattern) {
            if patterns.len() == MAX_KEPT_PATTERNS {
                patterns.clear();
            }
            patterns.insert(pattern.into(), compile(pattern)?);
        }
        Ok(CowVal::owned(CelBool::from(
            patterns[pattern].is_match(text),
        )))
    })
}

fn compile(pattern: &str) -> Result<Regex, ExecutionError> {
    let invalid = |why: String| ExecutionError::function_error("matches", why);
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(invalid(format!(
            "the pattern is over the limit of {MAX_PATTERN_BYTES} bytes"
        )));
    }
    for (size_limit, cost) in PATTERN_COSTS {
        pay(cost.max(pattern.len() * MEMBER_BYTES))?;
        match RegexBuilder::new(pattern).size_limit(size_limit).build() {
            Err(regex::Error::CompiledTooBig(_)) => {}
            built => {
                return built.map_err(|why| invalid(format!("the pattern is not valid: {why}")));
            }
        }
    }
    Err(invalid(
        "the compiled pattern is over the limit on its size; simplify it".into(),
    ))
}
