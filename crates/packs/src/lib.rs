//! The packs: ready-made suites, each with its own connection, twin and tools.

pub mod example;
pub mod helpdesk;
mod pack;
pub mod stripe;
pub mod twin;

pub use pack::{InvalidSetting, OpenPack, OpenRequest, Pack, PackProfile, Token};

rigorrun_systems::registry! {
    /// A connection to a pack's system. Its key is also the name of the pack and of its project.
    PackConfig: Pack {
        "helpdesk" => Helpdesk(helpdesk::Config),
        "stripe" => Stripe(stripe::Config),
    }
}

/// The command that is suggested to a user who has no project.
pub const STARTER_COMMAND: &str = "rigorrun helpdesk init";
