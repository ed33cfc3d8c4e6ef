//! Gives connectors the secrets and the state folder of whoever runs rigorrun.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use rigorrun_agents::black_box::{api_address, system_address};
use rigorrun_systems::connector::UserEnvironment;
use secrecy::SecretString;

use crate::{home, secrets};

pub struct CurrentUser;

impl UserEnvironment for CurrentUser {
    fn secret(&self, name: &str) -> Result<SecretString> {
        secrets::get(name)
    }

    fn resolve_address(&self, written: &str) -> Result<String> {
        Ok(system_address(written)?)
    }

    fn resolve_api_address(&self, written: &str, allowed_hosts: &[String]) -> Result<String> {
        Ok(api_address(written, allowed_hosts)?)
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        home::lock_file(name)
    }

    fn state_file(
        &self,
        name: &str,
        generate: fn() -> Result<String>,
    ) -> Result<(PathBuf, String)> {
        home::generated_file(name, generate)
    }
}
