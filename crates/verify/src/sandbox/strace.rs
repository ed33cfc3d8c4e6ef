//! The system calls that strace records, and its options.

pub const OPENS: &str = "open openat openat2 creat";
pub const WRITES: &str = "write writev pwrite64 pwritev pwritev2 sendfile copy_file_range splice";
pub const ALTERS_OPEN_FILE: &str = "ftruncate fallocate fchmod fchown fsetxattr fremovexattr";
pub const ALTERS_PATH: &str = "unlink unlinkat rmdir mkdir mkdirat mknod mknodat truncate chmod \
    fchmodat chown lchown fchownat utime utimes utimensat futimesat setxattr lsetxattr \
    removexattr lremovexattr rename renameat renameat2 link linkat symlink symlinkat";
pub const SENDS: &str = "connect sendto sendmsg sendmmsg";

pub fn options(log: &str) -> Vec<String> {
    let calls = [
        OPENS,
        WRITES,
        ALTERS_OPEN_FILE,
        ALTERS_PATH,
        SENDS,
        "chdir io_uring_setup",
    ];
    // `?` lets a call be missing on this processor.
    let calls: Vec<String> = (calls.iter().flat_map(|it| it.split_whitespace()))
        .map(|call| format!("?{call}"))
        .collect();
    // A status filter keeps each call on one line. io_uring would do I/O unseen.
    let fixed = "-f -y -qq -s128 --seccomp-bpf --signal=none --status=successful,failed \
                 --inject=io_uring_setup:error=ENOSYS";
    let rest = [
        format!("--trace={}", calls.join(",")),
        format!("--output={log}"),
    ];
    fixed
        .split_whitespace()
        .map(String::from)
        .chain(rest)
        .collect()
}
