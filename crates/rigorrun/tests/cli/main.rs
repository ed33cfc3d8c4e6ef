//! Tests through the binary. `scripts/test` installs the outside parts that some of them run.

mod action;
mod agent_matrix;
mod black_box;
mod browser;
mod case_files;
mod gate;
mod install;
mod interface;
mod late_work;
mod outputs;
mod own;
mod projects;
mod protocols;
mod proxied;
mod real_clients;
mod released;
mod review;
mod scale;
mod secrets;
mod stripe;
mod support;
mod turns;
mod twin;
mod verify;
