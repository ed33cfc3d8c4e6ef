//! Whether a connection that delivered nothing may have had mail to send.

use super::tls::{Policy, Tls};

pub(super) const REFUSED_CERTIFICATE: &str = "a mailer gave up during the TLS handshake, so its mail \
    was not seen; have it trust the certificate that `rigorrun mail-certificate` prints, or set \
    `tls: none` beside `smtp.port` if it can do without TLS";
pub(super) const STARTED_WITH_TLS: &str = "a mailer started its connection with TLS, so its mail \
    was not seen; set `tls: implicit` beside `smtp.port`";
pub(super) const UNFINISHED: &str = "a mailer began a message and did not finish it";
pub(super) const UNKNOWN_COMMAND: &str =
    "a mailer sent nothing after a command that the sink refused";
const ONLY_GREETED: &str = "a mailer connected and sent no mail, as one that insists on TLS does; \
    set `tls: starttls` beside `smtp.port`, and if it checks certificates, have it trust the one \
    that `rigorrun mail-certificate` prints";
const LEFT: &str = "a mailer connected, and sent neither mail nor QUIT";

#[derive(Default)]
pub(super) struct Progress {
    /// What went wrong, or is under way, since the last message.
    pub pending: Option<&'static str>,
    pub has_sent_command: bool,
    /// It logged in or delivered, so it did not reject the sink.
    pub is_satisfied: bool,
    /// It said NOOP since its greeting, as a health check or a pool does.
    pub has_pinged: bool,
    pub has_quit: bool,
    pub has_hung_up: bool,
}

impl Progress {
    /// Why mail may be missing, if the connection goes no further.
    pub fn doubt(&self, policy: &Policy) -> Option<&'static str> {
        if self.pending.is_some() || self.is_satisfied || !self.has_sent_command {
            return self.pending;
        }
        let is_tls_offered = matches!(policy.setting, Some(Tls::Starttls | Tls::Implicit));
        let is_health_check = self.has_pinged && (self.has_quit || !self.has_hung_up);
        match is_tls_offered {
            true => (!is_health_check && !self.has_quit).then_some(LEFT),
            false if policy.was_refused() => Some(REFUSED_CERTIFICATE),
            false => (!is_health_check).then_some(ONLY_GREETED),
        }
    }
}
