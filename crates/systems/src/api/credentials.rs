//! Recognises read-only calls that `init` must not try, because many APIs create a token the first
//! time they are asked for one.

use std::collections::HashSet;

use rigorrun_judge::sensitive::{is_credential, may_give_credential};

use super::caller::Operation;
use super::document::{Document, Node};
use crate::lists::names::{is_one_of, words};

/// How many wrapper objects may enclose a credential in an answer.
const MAX_WRAPPERS: usize = 1;

const RETURNING_VERBS: &str = "get gets return returns retrieve retrieves fetch fetches obtain obtains \
    create creates generate generates issue issues mint mints request requests";
/// These words end the verb's object.
const ENDS_OF_OBJECT: &str = "for with using by of to that which from in on if about associated";

pub(super) fn may_be_given_by(operation: &Operation) -> bool {
    let description = operation.listing["description"]
        .as_str()
        .unwrap_or_default();
    // A link to a customer's portal signs them in.
    let gives_link = [&operation.name, &operation.label].iter().any(|it| {
        words(it)
            .last()
            .is_some_and(|last| is_one_of(last, "url link"))
    });
    operation.answers_credential
        || gives_link
        || may_give_credential(&operation.name)
        || may_give_credential(&operation.label)
        || description
            .split(['.', '\n'])
            .take(2)
            .any(promises_credential)
}

/// True for "Returns a new API key", and false for "Lists the orders that this token may see".
fn promises_credential(sentence: &str) -> bool {
    let words = words(sentence).into_iter();
    let object = (words
        .skip_while(|it| !is_one_of(it, RETURNING_VERBS))
        .skip(1))
    .take_while(|it| !is_one_of(it, ENDS_OF_OBJECT));
    is_credential(&Vec::from_iter(object).join("_"))
}

/// Whether an answer is one object with a credential in it. Lists are not searched: a secret in each
/// row of a list of orders is masked, like any other.
pub(super) fn is_in_answer(document: &mut Document, schema: Node) -> bool {
    let (mut pending, mut visited) = (vec![(schema, 0)], HashSet::new());
    while let Some((schema, depth)) = pending.pop() {
        let Some(schema) = document
            .resolve(schema)
            .ok()
            .filter(|it| visited.insert(it.place()))
        else {
            continue;
        };
        for (name, member) in schema.get("properties").children() {
            let kind = &member.value()["type"];
            if is_credential(&name) && !["boolean", "integer", "number"].iter().any(|it| kind == it)
            {
                return true;
            }
            pending.extend((depth < MAX_WRAPPERS).then_some((member, depth + 1)));
        }
        let parts = ["allOf", "oneOf", "anyOf"].map(|word| schema.get(word).children());
        pending.extend(parts.into_iter().flatten().map(|(_, part)| (part, depth)));
    }
    false
}
