//! `secondsBetween(from, to)`, for times in the forms that systems store. CEL's own `timestamp`
//! reads only RFC 3339.

use cel::common::types::{CelInt, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError};
use serde_json::Value;

use crate::time;

const NAME: &str = "secondsBetween";

pub(super) fn declare_function(env: &mut Env) {
    env.add_overload(NAME, NAME, vec![DYN_TYPE, DYN_TYPE], seconds_between)
        .expect("it is not yet declared");
}

fn seconds_between<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let both = seconds(args[0].as_ref()).zip(seconds(args[1].as_ref()));
    let (from, to) =
        both.ok_or_else(|| ExecutionError::function_error(NAME, "a value is not a time"))?;
    Ok(CowVal::owned(CelInt::from(to - from)))
}

fn seconds(value: &dyn Val) -> Option<i64> {
    let value: Value = match value.downcast_ref::<CelString>() {
        Some(text) => text.inner().into(),
        None => (*value.downcast_ref::<CelInt>()?.inner()).into(),
    };
    time::seconds(&value)
}
