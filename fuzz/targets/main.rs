//! Every fuzz target, in one program that `scripts/fuzz` builds and runs. A target for a private
//! parser is beside that parser, behind its crate's `fuzzing` feature.

#![no_main]

mod judge;
mod record;
mod secrets;
mod servers;

use std::sync::LazyLock;

fn chosen() -> fn(&[u8]) {
    match std::env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
        "cel" => |data| judge::cel(&text(data)),
        "events" => rigorrun_agents::black_box::fuzz::events,
        "http-sink" => rigorrun_systems::http_sink::fuzz::request,
        "markers" => |data| judge::markers(&text(data)),
        "models" => |data| rigorrun_engine::model_port::fuzz::requests(&text(data)),
        "mysql" => |data| rigorrun_systems::mysql::fuzz::texts(&text(data)),
        "paging" => |data| rigorrun_systems::api::fuzz::paging(&text(data)),
        "postgres" => |data| rigorrun_systems::postgres::fuzz::address(&text(data)),
        "record" => record::lines,
        "secrets" => |data| secrets::masking(&text(data)),
        "smtp" => servers::smtp,
        "sqlite" => rigorrun_systems::sqlite::fuzz::files,
        "strace" => |data| rigorrun_verify::fuzz::lines(&text(data)),
        "stripe" => |data| servers::stripe(&text(data)),
        "template" => |data| judge::template(&text(data)),
        "yaml" => |data| rigorrun_project::fuzz::edit(&text(data)),
        other => panic!("there is no target `{other}`"),
    }
}

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(chosen);

fn text(data: &[u8]) -> String {
    String::from_utf8_lossy(data).into()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| TARGET(data));
