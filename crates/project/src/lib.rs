//! Project, case and rule files, their JSON Schemas, and secrets. Nothing here reaches a system.

mod allow;
pub mod coverage;
mod digest;
mod edit;
mod environment;
mod find;
pub mod form_edit;
pub mod generated;
pub mod home;
pub mod listing;
mod operations;
pub mod outline;
mod project;
pub mod revise;
pub mod rules;
pub mod schemas;
pub mod secrets;
mod slug;

pub mod spec;
mod suite;
mod tenancy_form;
mod waive;
pub mod worst_case;
pub mod yaml;

pub use digest::digest;
pub use environment::CurrentUser;
pub use find::{all, find, repository_of, root_for_new};
pub use project::{FILE, FOLDER, Project, agent_error, id_of};
pub use slug::slug;
pub use spec::{
    AgentKind, AgentSpec, Connection, DrivenSpec, ProxySpec, ReadSpec, Safety, Spec, top,
};
pub use suite::{LoadedCase, Suite, signature};
pub use tenancy_form::TenancyForm;
pub use waive::Waived;
pub use yaml::STACK_BYTES;
#[cfg(feature = "fuzzing")]
pub use yaml::fuzz;
