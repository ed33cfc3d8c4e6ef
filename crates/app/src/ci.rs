//! What a CI job needs to gate a project.

use anyhow::Result;
use rigorrun_project::{AgentSpec, Project, repository_of};
use serde_json::Value;

pub struct Job {
    /// The project's id; or its path from the repository's root, where a job starts, if it is below that.
    project: String,
    agent: String,
    /// Each is a variable for rigorrun, and the name of a secret in the CI system.
    pub variables: Vec<(String, String)>,
    pub is_driven: bool,
}

impl Job {
    pub fn new(project: &Project, agent: &AgentSpec) -> Result<Self> {
        let secrets = project.secret_names(Some(&agent.name))?;
        let secrets = secrets.iter().map(|it| it.to_uppercase());
        let mut variables =
            Vec::from_iter(secrets.map(|name| (format!("RIGORRUN_SECRET__{name}"), name)));
        let is_driven = agent.kind.is_driven();
        if is_driven {
            variables.push(("RIGORRUN_DRIVE_KEY".into(), "RIGORRUN_DRIVE_KEY".into()));
        }
        let above = repository_of(project.root()).filter(|it| *it != project.root());
        let path = above.and_then(|it| project.folder.strip_prefix(it).ok());
        let with_slashes = |path: &std::path::Path| {
            Vec::from_iter(path.iter().map(|it| it.to_string_lossy())).join("/")
        };
        Ok(Self {
            project: path.map_or(project.id.clone(), with_slashes),
            agent: agent.name.clone(),
            variables,
            is_driven,
        })
    }

    /// `drive_port` is where a driven agent's loop asks for work.
    pub fn command(&self, drive_port: u16) -> Result<String> {
        let mut command = "rigorrun gate".to_owned();
        for (flag, value) in [("--project", &self.project), ("--agent", &self.agent)] {
            let between = if value.starts_with('-') { '=' } else { ' ' };
            command += &format!(" {flag}{between}{}", shlex::try_quote(value)?);
        }
        if self.is_driven {
            command += &format!(" --drive-port {drive_port}");
        }
        Ok(command + " --report report.html --junit junit.xml")
    }

    pub fn github_step(&self) -> String {
        // A JSON string is YAML too, and `${{` would start an expression.
        let quoted = |text: &str| Value::from(text.replace("${{", "${{ '${{' }}"));
        let mut step = format!(
            "- uses: OWNER/rigorrun@REF\n  with:\n    project: {}\n    agent: {}",
            quoted(&self.project),
            quoted(&self.agent)
        );
        if !self.variables.is_empty() {
            step += "\n  env:";
        }
        for (variable, secret) in &self.variables {
            step += &format!("\n    {variable}: ${{{{ secrets.{secret} }}}}");
        }
        step
    }
}
