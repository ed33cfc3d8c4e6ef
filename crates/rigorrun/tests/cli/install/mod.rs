//! Getting rigorrun onto a machine, and into its shell and editor.

mod doctor;
mod offline;
mod packages;
mod schemas;

use crate::support::*;

#[test]
fn bash_completes_commands_and_options() {
    let sandbox = Sandbox::new();
    let script = sandbox.run(&["completions", "bash"]).exits(0).out;
    sandbox.write("completions.bash", script);
    let complete = |words: &str| {
        let script = format!(
            r#"source completions.bash; COMP_WORDS=(rigorrun {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _rigorrun rigorrun "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}""#
        );
        Ran::of(sandbox.program("bash").args(["-c", &script]))
            .exits(0)
            .out
    };
    assert_eq!(complete("helpd"), "helpdesk\n");
    assert_eq!(complete("gate --basel"), "--baseline\n");
    for shell in ["zsh", "fish", "PowerShell", "elvish"] {
        sandbox
            .run(&["completions", shell])
            .exits(0)
            .prints("baseline");
    }
    sandbox.run(&["completions", "csh"]).refuses(&["zsh"]);
}
