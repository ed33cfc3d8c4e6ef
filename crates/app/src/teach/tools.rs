//! Doing a job by hand, with the tools that an agent would be offered.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use rigorrun_engine::OfferedTools;
use rigorrun_engine::Watcher;
use rigorrun_engine::connect::refuse_production;
use rigorrun_engine::redact::Redactor;
use rigorrun_judge::suggest;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_project::Project;
use rigorrun_systems::tools::Access;
use serde_json::Value;

use super::read;
use super::saved::{OpenDemonstration, RecordedCall};

pub struct Tool {
    pub name: String,
    pub description: String,
    pub only_reads: bool,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub name: String,
    pub description: String,
    pub is_required: bool,
    pub shape: Shape,
}

pub enum Shape {
    Text,
    Integer,
    Number,
    OneOf(Vec<Value>),
    Json,
}

pub struct Answer {
    pub is_error: bool,
    pub text: String,
}

pub async fn list(project: &Project, watcher: &Watcher) -> Result<Vec<Tool>> {
    let keeper = OpenDemonstration::open(project)?.0.keeper(project).await?;
    let offer = read::open(project, keeper.as_ref(), true, watcher)
        .await?
        .offer(project);
    Ok(offer.iter().flat_map(offered).collect())
}

fn offered(offer: &OfferedTools) -> Vec<Tool> {
    let tools = offer.listed().into_iter().map(|tool| {
        let schema = Value::from((*tool.input_schema).clone());
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        let properties = schema["properties"].as_object().into_iter().flatten();
        let parameters = properties.map(|(name, property)| Parameter {
            name: name.clone(),
            description: property["description"].as_str().unwrap_or_default().into(),
            is_required: required.iter().any(|it| it == name),
            shape: shape(property, &schema),
        });
        Tool {
            name: tool.name.to_string(),
            description: tool.description.as_deref().unwrap_or_default().into(),
            only_reads: tool.annotations.and_then(|it| it.read_only_hint) == Some(true),
            parameters: parameters.collect(),
        }
    });
    tools.collect()
}

/// Sees through "or null" and one local `$ref`, as generated schemas write optional values.
fn shape(property: &Value, root: &Value) -> Shape {
    fn only(list: &Value) -> Option<&Value> {
        let items = list.as_array()?.iter();
        let mut real = items.filter(|it| *it != "null" && it["type"] != "null");
        real.next().filter(|_| real.next().is_none())
    }
    let property = only(&property["anyOf"]).unwrap_or(property);
    let pointer = property["$ref"]
        .as_str()
        .and_then(|it| it.strip_prefix('#'));
    let property = pointer.and_then(|it| root.pointer(it)).unwrap_or(property);
    if let Some(values) = property["enum"].as_array() {
        return Shape::OneOf(values.clone());
    }
    match only(&property["type"])
        .unwrap_or(&property["type"])
        .as_str()
    {
        Some("string") => Shape::Text,
        Some("integer") => Shape::Integer,
        Some("number") => Shape::Number,
        Some("boolean") => Shape::OneOf(vec![true.into(), false.into()]),
        _ => Shape::Json,
    }
}

impl Parameter {
    fn value(&self, typed: &str) -> Result<Value> {
        let parsed = typed.parse::<Value>().ok();
        let (value, wanted) = match &self.shape {
            Shape::Text => (Some(typed.into()), "text"),
            Shape::Integer => (
                parsed.filter(|it| it.is_i64() || it.is_u64()),
                "a whole number",
            ),
            Shape::Number => (parsed.filter(Value::is_number), "a number"),
            Shape::OneOf(values) => (
                values.iter().find(|it| text_of(it) == typed).cloned(),
                "one of its listed values",
            ),
            Shape::Json => (parsed, r#"JSON, such as "text", [1, 2] or {"a": 1}"#),
        };
        value.with_context(|| format!("`{}` takes {wanted}", self.name))
    }
}

/// Calls a tool once, as a step of the open demonstration. `typed` has each argument as text, and
/// one that is empty is left out.
pub async fn call(
    project: &Project,
    name: &str,
    typed: &BTreeMap<String, String>,
    watcher: &Watcher,
) -> Result<Answer> {
    refuse_production(project)?;
    let (started, _) = OpenDemonstration::open(project)?;
    let keeper = started.keeper(project).await?;
    let opened = read::open(project, keeper.as_ref(), true, watcher).await?;
    let offer = opened.offer(project).context("the project has no tools")?;
    let tools = offered(&offer);
    let Some(tool) = tools.iter().find(|it| it.name == name) else {
        let fix = suggest::instead(name, tools.iter().map(|it| &it.name));
        bail!("the system has no tool `{name}`; {fix}");
    };
    let known = || tool.parameters.iter().map(|it| &it.name);
    if let Some(unknown) = typed.keys().find(|name| !known().any(|it| it == *name)) {
        bail!(
            "`{name}` takes no `{unknown}`; {}",
            suggest::instead(unknown, known())
        );
    }
    let mut args = Row::new();
    for parameter in &tool.parameters {
        match typed.get(&parameter.name).map_or("", String::as_str) {
            "" if parameter.is_required => bail!("`{}` is needed", parameter.name),
            "" => {}
            text => drop(args.insert(parameter.name.clone(), parameter.value(text)?)),
        }
    }
    let redactor = Redactor::new(opened.secrets()).salted(&started.salt);
    let result = offer.tools.call(name, &args, &Access::default()).await;
    let mut answer = match result {
        Ok(result) => answer(&result, &redactor),
        Err(error) => Answer {
            is_error: true,
            text: error.to_string(),
        },
    };
    redactor.text(&mut answer.text);
    if !answer.is_error {
        let (tool, writes) = (tool.name.clone(), !tool.only_reads);
        OpenDemonstration::record_call(project, &RecordedCall { tool, writes })?;
    }
    Ok(answer)
}

fn answer(result: &Value, redactor: &Redactor) -> Answer {
    let blocks = result["content"].as_array().into_iter().flatten();
    let texts = blocks.filter_map(|it| it["text"].as_str()).map(|text| {
        let Ok(json) = text.parse::<Value>() else {
            return text.to_owned();
        };
        let mut holder = [Row::from_iter([(String::new(), json)])];
        redactor.rows("", &mut holder, &mut Row::new());
        format!("{:#}", holder[0][""])
    });
    Answer {
        is_error: result["isError"] == true,
        text: Vec::from_iter(texts).join("\n"),
    }
}
