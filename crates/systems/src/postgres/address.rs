//! A connection URL, as libpq, hosted providers and ORMs write it.

use std::net::IpAddr;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::Host;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};
use tokio_postgres::error::SqlState;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::PgConnection;
use super::connection::reason;
use super::tls;
use crate::SystemError;
use crate::database_url::{Dialect, parameters};

const CONNECT_WAIT: Duration = Duration::from_secs(15);

pub const DIALECT: Dialect = Dialect {
    schemes: &["postgres", "postgresql", "postgis"],
    default_port: "5432",
};

#[derive(Clone)]
pub struct Address {
    config: Config,
    /// With or without TLS, in the order to try.
    modes: &'static [SslMode],
    tls: MakeRustlsConnect,
    /// Host, port and database.
    pub place: String,
    pub database: String,
    /// Prisma's `?schema=`: the schema whose tables are named without a prefix.
    pub schema: Option<String>,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, SystemError> {
        let malformed = || DIALECT.malformed();
        let parameters = parameters(url.trim(), &DIALECT).ok_or_else(malformed)?;
        let get = |name: &str| parameters.get(name).map(String::as_str);
        let mut config = Config::new();
        config.application_name(get("application_name").unwrap_or("rigorrun"));
        config.keepalives_idle(Duration::from_secs(30));
        let (hosts, ports) = (
            get("host").unwrap_or("localhost"),
            get("port").unwrap_or(DIALECT.default_port),
        );
        for host in hosts.split(',') {
            config.host(host);
        }
        for port in ports.split(',') {
            config.port(port.parse().map_err(|_| malformed())?);
        }
        for (name, value) in &parameters {
            match (name.as_str(), value.as_str()) {
                ("user", _) => config.user(value),
                ("password", _) => config.password(value),
                ("dbname", _) => config.dbname(value),
                ("options", _) => config.options(value),
                ("hostaddr", _) => config.hostaddr(value.parse().map_err(|_| malformed())?),
                ("channel_binding", "require") => config.channel_binding(ChannelBinding::Require),
                ("channel_binding", "disable") => config.channel_binding(ChannelBinding::Disable),
                ("sslnegotiation", "direct") => config.ssl_negotiation(SslNegotiation::Direct),
                // The rest are for TLS, or for an ORM's own pool.
                _ => continue,
            };
        }
        let (modes, tls) = tls::settings(&parameters)?;
        let database = get("dbname").or(get("user")).unwrap_or_default();
        Ok(Self {
            config,
            modes,
            tls: MakeRustlsConnect::new(tls),
            place: format!("{hosts}:{ports}/{database}"),
            database: database.into(),
            schema: get("schema").map(Into::into),
        })
    }

    /// The same server and role. `None` if that is this database.
    pub fn of_another_database(&self, name: &str) -> Option<Self> {
        let mut other = self.clone();
        other.config.dbname(name);
        (self.database != name).then_some(other)
    }

    pub fn is_local(&self) -> bool {
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => rigorrun_io::address::is_loopback(name),
            #[cfg(unix)]
            Host::Unix(_) => true,
        };
        self.config.get_hosts().iter().all(is_local)
            && self.config.get_hostaddrs().iter().all(IpAddr::is_loopback)
    }

    pub async fn connect(&self) -> Result<PgConnection, SystemError> {
        let why = match tokio::time::timeout(CONNECT_WAIT, self.try_each_mode()).await {
            Ok(Ok(client)) => return Ok(client),
            Ok(Err(error)) => error,
            Err(_) => self.unreachable(&format!("no answer in {} s", CONNECT_WAIT.as_secs())),
        };
        Err(why)
    }

    async fn try_each_mode(&self) -> Result<PgConnection, SystemError> {
        let mut failures = Vec::new();
        for &mode in self.modes {
            let mut config = self.config.clone();
            match config.ssl_mode(mode).connect(self.tls.clone()).await {
                Ok((client, connection)) => {
                    return Ok(PgConnection {
                        client,
                        task: tokio::spawn(connection).abort_handle(),
                    });
                }
                Err(error) => match error.code() {
                    Some(&SqlState::INVALID_PASSWORD | &SqlState::INVALID_CATALOG_NAME) => {
                        return Err(SystemError::Refused(format!(
                            "Postgres at {} refused us: {}; check the user, password and database \
                             in the URL",
                            self.place,
                            reason(&error)
                        )));
                    }
                    _ => failures.push(reason(&error)),
                },
            }
        }
        failures.dedup();
        Err(self.unreachable(&failures.join("; then ")))
    }

    fn unreachable(&self, why: &str) -> SystemError {
        SystemError::Unreachable(format!(
            "cannot connect to Postgres at {}: {why}; check that it is running, and the URL",
            self.place
        ))
    }
}
