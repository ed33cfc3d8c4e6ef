//! Local stand-ins for the systems that the packs test on. They know nothing of cases.

mod control;
pub mod helpdesk;
mod random;
pub mod stripe;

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
