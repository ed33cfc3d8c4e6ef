//! The project's `tenancy` as the texts of a form, and back.

use anyhow::Result;
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use crate::project::Project;
use crate::yaml::{SourceFile, flow};

#[derive(Clone, Default)]
pub struct TenancyForm {
    pub tenants: String,
    pub parent: String,
    pub default_tenant: String,
    pub users: String,
    pub memberships: Vec<String>,
    pub joins: Vec<String>,
    pub logs: Vec<String>,
    /// YAML, with a line for each link.
    pub links: String,
    /// YAML, with a line for each entry.
    pub public: String,
}

impl Project {
    pub fn tenancy_form(&self) -> Result<TenancyForm> {
        let project: Value = self.source.single()?;
        let tenancy = &project["tenancy"];
        let text = |key: &str| names(&tenancy[key]).concat();
        let links = tenancy["links"].as_object().into_iter().flatten();
        let links =
            links.map(|(from, to)| format!("{}: {}\n", flow(&from.as_str().into()), flow(to)));
        let public = tenancy["public"].as_array().into_iter().flatten();
        Ok(TenancyForm {
            tenants: text("tenants"),
            parent: text("parent"),
            default_tenant: text("defaultTenant"),
            users: text("users"),
            memberships: names(&tenancy["memberships"]),
            joins: names(&tenancy["joins"]),
            logs: names(&tenancy["logs"]),
            links: links.collect(),
            public: public.map(|it| format!("- {}\n", flow(it))).collect(),
        })
    }

    /// `tenancy` as it would be with these values. Its other keys stay as they are.
    pub fn tenancy_with(&self, form: &TenancyForm) -> Result<Value> {
        let name = |text: &String| Vec::from_iter(Some(text.clone()).filter(|it| !it.is_empty()));
        let project: Value = self.source.single()?;
        let mut keys = project["tenancy"].as_object().cloned().unwrap_or_default();
        let mut set = |key: &str, value: Option<Value>| match value {
            Some(value) => drop(keys.insert(key.into(), value)),
            None => drop(keys.shift_remove(key)),
        };
        for (key, typed, is_list) in [
            ("tenants", name(&form.tenants), false),
            ("parent", name(&form.parent), false),
            ("defaultTenant", name(&form.default_tenant), false),
            ("users", name(&form.users), false),
            ("memberships", form.memberships.clone(), true),
            ("joins", form.joins.clone(), true),
            ("logs", form.logs.clone(), true),
        ] {
            if typed != names(&project["tenancy"][key]) {
                let first = typed.first().cloned();
                set(
                    key,
                    first.map(|it| if is_list { typed.into() } else { it.into() }),
                );
            }
        }
        let source = |label: &str, text: &String| SourceFile {
            path: label.into(),
            text: text.clone(),
        };
        let links = source("Links", &form.links)
            .documents::<Row>()?
            .into_iter()
            .flatten();
        let links = Some(Row::from_iter(links)).filter(|it| !it.is_empty());
        set("links", links.map(Value::from));
        let public = source("Public rows", &form.public).documents::<Vec<Value>>()?;
        set(
            "public",
            Some(public.concat())
                .filter(|it| !it.is_empty())
                .map(Value::from),
        );
        Ok(Some(keys).filter(|it| !it.is_empty()).into())
    }
}

/// One name or a list of them.
fn names(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(text_of).collect(),
        one => vec![text_of(one)],
    }
}
