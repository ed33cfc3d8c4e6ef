//! The command that runs a server under bubblewrap. The tracer stays outside, out of its reach.

use std::path::Path;

use super::backend::on_path;
use super::folders::{is_root, owner};
use super::strace;
use super::{
    HOME, Instance, MAX_FILE_BYTES, MAX_MEMORY, MAX_PROCESSES, Runtime, SYSTEM_PATH, shown, words,
};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc/alternatives /etc/ld.so.cache \
                      /etc/ssl/certs /etc/ssl/openssl.cnf";

pub fn command(instance: &Instance, runtime: Option<&Runtime>) -> Vec<String> {
    let found = |program: &str| on_path(program).map_or(program.into(), |path| shown(&path));
    // bubblewrap's own environment can be read from inside, so it gets none either.
    let mut line = vec!["env".into(), "-i".into(), found("setpriv")];
    line.extend(["--pdeathsig=KILL".into(), found("prlimit")]);
    line.extend(words(&format!("--core=0 --fsize={MAX_FILE_BYTES}")));
    line.push(found("strace"));
    line.extend(strace::options(&shown(&instance.trace)));
    line.push(found("bwrap"));
    line.extend(words(
        "--unshare-net --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try \
         --hostname localhost --die-with-parent --new-session --cap-drop ALL",
    ));
    line.extend(words(match is_root() {
        true => "--cap-add CAP_SETUID --cap-add CAP_SETGID --cap-add CAP_SETPCAP",
        false => "--unshare-user",
    }));
    line.extend(words("--proc /proc --dev /dev"));
    let mut bind = |how: &str, host: &str, inside: &str| {
        // By default bubblewrap makes the parent folders readable only by their owner.
        let above: Vec<&Path> = Path::new(inside).ancestors().skip(1).collect();
        for folder in above.iter().rev().skip(1) {
            line.extend(["--dir".into(), shown(folder)]);
        }
        line.extend([how, host, inside].map(String::from));
    };
    for path in SYSTEM.split_whitespace() {
        bind("--ro-bind-try", path, path);
    }
    for mount in &instance.mounts {
        let how = if mount.writable {
            "--bind"
        } else {
            "--ro-bind"
        };
        bind(how, &shown(&mount.host), &mount.inside);
    }
    let mut path = SYSTEM_PATH.to_owned();
    if let Some(Runtime { name, program }) = runtime {
        let inside = match program.parent().and_then(Path::parent) {
            Some(prefix) if !program.starts_with("/usr") => {
                bind("--ro-bind-try", &shown(&prefix.join("lib")), "/runtime/lib");
                bind("--ro-bind", &shown(program), "/runtime/bin/interpreter");
                "/runtime/bin/interpreter".into()
            }
            _ => shown(program),
        };
        line.extend(words("--dir /runtime --dir /runtime/bin --symlink"));
        line.extend([inside, format!("/runtime/bin/{name}")]);
        path = format!("/runtime/bin:{path}");
    }
    line.extend(words("--remount-ro /dev --remount-ro / --chdir /"));
    line.extend(["--setenv", "PATH", SYSTEM_PATH, "--"].map(String::from));
    if is_root() {
        // Process limits do not apply to root. A separate user namespace makes the limit count this
        // sandbox's processes, and not everything that `nobody` runs.
        let (user, group) = owner();
        line.extend(words(&format!(
            "setpriv --reuid={user} --regid={group} --clear-groups --inh-caps=-all \
             --bounding-set=-all unshare --map-current-user"
        )));
    }
    line.extend(words(&format!(
        "prlimit --nproc={MAX_PROCESSES} --data={MAX_MEMORY} env -i --chdir={} \
         PATH={path} HOME={HOME} LD_LIBRARY_PATH=/runtime/lib",
        instance.folder
    )));
    if runtime.is_none_or(|it| it.program.starts_with("/usr")) {
        line.pop();
    }
    line
}
