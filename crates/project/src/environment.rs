//! Gives connectors the secrets and the state folder of whoever runs rigorrun.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use rigorrun_agents::black_box::{api_address, system_address};
use rigorrun_io::mcp::oauth::LoginStore;
use rigorrun_systems::connector::UserEnvironment;
use secrecy::SecretString;

use crate::secrets::Store;
use crate::{home, secrets};

pub struct CurrentUser;

impl UserEnvironment for CurrentUser {
    fn secret(&self, name: &str) -> Result<SecretString> {
        secrets::get(name)
    }

    fn login_store(&self, name: &str) -> Box<dyn LoginStore> {
        Box::new(StoredLogin(name.into()))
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

/// The name of its secret.
struct StoredLogin(String);

impl LoginStore for StoredLogin {
    fn name(&self) -> &str {
        &self.0
    }

    fn read(&self) -> Result<SecretString, String> {
        secrets::get(&self.0).map_err(|error| match secrets::store_of(&self.0) {
            Ok(None) => {
                "no login is stored under that name; sign in with `rigorrun login --mcp URL NAME`"
                    .into()
            }
            _ => format!("{error:#}"),
        })
    }

    /// A login that comes from a variable is not copied to this machine.
    fn write(&self, login: &SecretString) -> Result<(), String> {
        let written = secrets::store_of(&self.0).and_then(|store| match store {
            Some(Store::Environment) => Ok(()),
            _ => secrets::set(&self.0, login).map(drop),
        });
        written.map_err(|error| format!("{error:#}"))
    }
}
