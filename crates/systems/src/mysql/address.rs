//! A connection URL, as MySQL's own tools, hosted providers, ORMs and JDBC write it.

use std::time::Duration;

use mysql_async::{Conn, Error, OptsBuilder};

use super::connection::{MyConnection, QueryError, code};
use super::tls::Tls;
use crate::SystemError;
use crate::database_url::{self, Dialect, Parameters};

const CONNECT_WAIT: Duration = Duration::from_secs(15);

pub(super) const DIALECT: Dialect = Dialect {
    schemes: &["mysql", "mysql2", "mariadb", "trilogy"],
    default_port: "3306",
};

#[derive(Clone)]
pub struct Address {
    options: OptsBuilder,
    tls: Tls,
    /// Host, port and database.
    pub place: String,
    pub database: String,
    pub is_local: bool,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, SystemError> {
        let parameters = parameters(url).ok_or_else(|| DIALECT.malformed())?;
        let get = |name: &str| parameters.get(name).map(String::as_str);
        let host = get("host").unwrap_or("localhost");
        if host.contains(',') {
            return Err(SystemError::Refused(
                "the database URL names several hosts; name only the primary".into(),
            ));
        }
        let port = get("port").unwrap_or(DIALECT.default_port);
        let port: u16 = port.parse().map_err(|_| DIALECT.malformed())?;
        let database = get("dbname").ok_or_else(|| DIALECT.malformed())?;
        let socket = ["socket", "unixsocket", "socketpath", "localsocket"]
            .into_iter()
            .find_map(get)
            .or(Some(host).filter(|it| it.starts_with('/')))
            .map(|path| path.trim_matches(['(', ')']));
        let options = OptsBuilder::default()
            .ip_or_hostname(host)
            .tcp_port(port)
            .socket(socket)
            // Otherwise the driver moves to whatever socket file the server names.
            .prefer_socket(false)
            .tcp_keepalive(Some(Duration::from_secs(30)))
            .user(get("user"))
            .pass(get("password"))
            .db_name(Some(database))
            .connect_attribute("program_name", "rigorrun");
        Ok(Self {
            options,
            tls: match socket {
                Some(_) => Tls::disabled(),
                None => Tls::of(&parameters)?,
            },
            place: match socket {
                Some(path) => format!("{path}/{database}"),
                None => format!("{host}:{port}/{database}"),
            },
            database: database.into(),
            is_local: socket.is_some() || rigorrun_io::address::is_loopback(host),
        })
    }

    /// The same server and user, for a connection that must work while the database is dropped.
    pub fn without_database(&self) -> Self {
        Self {
            options: self.options.clone().db_name(None::<String>),
            ..self.clone()
        }
    }

    pub async fn connect(&self) -> Result<MyConnection, SystemError> {
        let connection = MyConnection::start(self.connect_driver().await?).await;
        connection.map_err(|error| self.unreachable(&error.to_string()))
    }

    pub async fn connect_driver(&self) -> Result<Conn, SystemError> {
        let connected = tokio::time::timeout(CONNECT_WAIT, self.tls.connect(&self.options)).await;
        let silent = || self.unreachable(&format!("no answer in {} s", CONNECT_WAIT.as_secs()));
        connected.map_err(|_| silent())?.map_err(|error| {
            let is_refusal = matches!(&error, Error::Server(it) if code::LOGIN.contains(&it.code));
            let why = QueryError::from(error);
            match is_refusal {
                true => SystemError::Refused(format!(
                    "MySQL at {} refused us: {why}; check the user, password and database in the \
                     URL, and that the user is granted SELECT on the database",
                    self.place
                )),
                false => self.unreachable(&why.to_string()),
            }
        })
    }

    fn unreachable(&self, why: &str) -> SystemError {
        SystemError::Unreachable(format!(
            "cannot connect to MySQL at {}: {why}; check that it is running, and the URL",
            self.place
        ))
    }
}

/// Drivers spell one option as `ssl-mode`, `ssl_mode` or `sslMode`, so names lose their case and
/// punctuation.
pub(super) fn parameters(url: &str) -> Option<Parameters> {
    let plain = |(name, value): (String, _)| (name.replace(['-', '_'], "").to_lowercase(), value);
    let parameters = database_url::parameters(url.trim(), &DIALECT)?;
    Some(parameters.into_iter().map(plain).collect())
}
