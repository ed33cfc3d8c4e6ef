//! Local stand-ins for the systems that the packs test on. They know nothing of cases.

pub mod helpdesk;
mod listen;
mod random;
pub mod stripe;

pub use listen::{ListenError, Running, serve};

#[derive(Clone, Copy)]
pub enum TwinKind {
    Helpdesk,
    Stripe,
}

impl TwinKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Helpdesk => "helpdesk",
            Self::Stripe => "stripe",
        }
    }

    pub fn default_port(self) -> u16 {
        match self {
            Self::Helpdesk => helpdesk::DEFAULT_PORT,
            Self::Stripe => stripe::DEFAULT_PORT,
        }
    }
}
