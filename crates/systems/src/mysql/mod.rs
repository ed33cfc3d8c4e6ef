//! MySQL and MariaDB, read through two connections: one holds the current snapshot, and the other
//! takes the next. A third may follow the binary log.

mod address;
mod catalog;
mod checksum;
mod column;
mod connection;
mod connector;
mod delete;
mod diff;
mod follow;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod lock;
mod log;
mod objects;
mod reader;
mod scan;
mod schema;
mod select;
mod snapshot;
mod spelling;
mod table;
mod tls;
mod triggers;
mod write;

use async_trait::async_trait;
pub use connector::Config;
use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::value::Row;
use rigorrun_record::NotRead;
use secrecy::{ExposeSecret, SecretString};

use self::address::Address;
use self::catalog::catalog_error;
use self::connection::{MyConnection, QueryError};
use self::lock::Lock;
use self::reader::Reader;
use self::table::Table;
use self::write::Transaction;
use crate::SystemError;
use crate::batch::Statements;
use crate::deletion::{DeleteError, DeleteFailure, Deletion, MAX_DELETE_TRIES};
use crate::selection::TableSelection;
use crate::server::{self, Downtime};
use crate::source::{
    BeforeCommit, Changes, Cleanable, Filter, Sequences, Source, Transactional, Writable,
};

pub struct MySql {
    address: Address,
    reader: Reader,
    /// An idle connection. Each call takes ownership of it, so a cancelled call closes it.
    spare: Option<MyConnection>,
    lock: Option<Lock>,
    downtime: Downtime,
}

impl MySql {
    pub async fn connect(
        url: &SecretString,
        selection: &TableSelection,
    ) -> Result<Self, SystemError> {
        Self::open(Address::parse(url.expose_secret())?, selection, None).await
    }

    /// Like `connect`, but first waits until no other run has the database, and then keeps other
    /// runs waiting. `on_wait` is called if there is a wait.
    async fn connect_alone(
        url: &SecretString,
        selection: &TableSelection,
        holder: i32,
        on_wait: impl FnOnce(),
    ) -> Result<Self, SystemError> {
        let address = Address::parse(url.expose_secret())?;
        let lock = server::wait_for_lock(|| Lock::try_take(&address, holder), on_wait).await?;
        Self::open(address, selection, lock).await
    }

    async fn open(
        address: Address,
        selection: &TableSelection,
        lock: Option<Lock>,
    ) -> Result<Self, SystemError> {
        let reader = Reader::start(open(&address).await?, &address, selection).await?;
        reader.current.schema.check(selection)?;
        Ok(Self {
            address,
            reader,
            spare: None,
            lock,
            downtime: Downtime::default(),
        })
    }

    pub fn not_read(&self) -> NotRead {
        self.reader.current.schema.not_read()
    }

    /// A working idle connection.
    async fn take_spare(&mut self) -> Result<MyConnection, SystemError> {
        let connection = match self.spare.take() {
            Some(connection) if connection.is_alive().await => connection,
            _ => self.downtime.outlast(|| open(&self.address)).await?,
        };
        if let Some(lock) = &mut self.lock {
            lock.renew(&self.address).await?;
        }
        Ok(connection)
    }

    async fn begin_write(&mut self) -> Result<MyConnection, SystemError> {
        let connection = self.take_spare().await?;
        let begun = connection.begin_write().await;
        begun.map_err(|error| error.during("begin a write"))?;
        Ok(connection)
    }

    async fn end_write(
        &mut self,
        connection: MyConnection,
        commits: bool,
    ) -> Result<(), QueryError> {
        connection
            .execute(if commits { "COMMIT" } else { "ROLLBACK" })
            .await?;
        self.spare = Some(connection);
        Ok(())
    }

    fn transaction<'a>(&'a self, connection: &'a MyConnection) -> Transaction<'a> {
        Transaction {
            connection,
            snapshot: &self.reader.current,
        }
    }
}

async fn open(address: &Address) -> Result<MyConnection, SystemError> {
    let connection = address.connect().await?;
    let rows = connection.query("SELECT @@read_only + 0").await;
    let is_read_only = rows
        .map_err(catalog_error)?
        .iter()
        .any(|it| it.text(0) != "0");
    let oldest = if connection.is_mariadb {
        (10, 5, 0)
    } else {
        (8, 0, 16)
    };
    let why = match () {
        () if connection.version < oldest => "is too old; MySQL 8.0.16 or MariaDB 10.5 is needed",
        () if is_read_only => {
            "is read-only like a replica, which can lag behind a write; use the primary's URL"
        }
        () => return Ok(connection),
    };
    Err(SystemError::Refused(format!(
        "the server at {} {why}",
        address.place
    )))
}

#[async_trait]
impl Source for MySql {
    fn name(&self) -> String {
        let is_mariadb = self.reader.current.connection.is_mariadb;
        format!(
            "{} at {}",
            if is_mariadb { "MariaDB" } else { "MySQL" },
            self.address.place
        )
    }

    fn catalog(&self) -> &Catalog {
        &self.reader.catalog
    }

    async fn advance(&mut self) -> Result<Changes, SystemError> {
        let connection = self.take_spare().await?;
        let (changes, left) = self.reader.advance(connection, &self.address).await?;
        self.spare = Some(left);
        Ok(changes)
    }

    async fn glance(&mut self) -> Result<Changes, SystemError> {
        match self.reader.is_quiet().await {
            true => Ok(Changes::default()),
            false => self.advance().await,
        }
    }

    async fn audit(&mut self) -> Result<(), SystemError> {
        self.reader.audit().await
    }

    async fn release(&mut self) {
        self.reader.release().await;
    }

    async fn rebase(&mut self) -> Result<(), SystemError> {
        // A connection loses its database when that is dropped.
        self.spare = None;
        let connection = self.take_spare().await?;
        self.reader.restart(connection, &self.address).await
    }

    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        self.reader.current.select(table, filter, limit).await
    }

    fn as_writable(&mut self) -> Option<&mut dyn Writable> {
        Some(self)
    }

    fn as_transactional(&mut self) -> Option<&mut dyn Transactional> {
        Some(self)
    }

    fn as_cleanable(&mut self) -> Option<&mut dyn Cleanable> {
        Some(self)
    }
}

#[async_trait]
impl Writable for MySql {
    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let connection = self.begin_write().await?;
        let stored = self.transaction(&connection).insert(table, row).await;
        let ended = self.end_write(connection, stored.is_ok()).await;
        let stored = stored?;
        ended.map_err(|error| error.during(&format!("write to `{table}`")))?;
        Ok(stored)
    }
}

#[async_trait]
impl Transactional for MySql {
    async fn insert_all(
        &mut self,
        rows: Vec<PlannedRow>,
        before_commit: BeforeCommit,
    ) -> Result<Vec<Row>, SystemError> {
        let connection = self.begin_write().await?;
        let stored = self.transaction(&connection).insert_all(&rows).await;
        let decided = stored.and_then(|stored| Ok((before_commit(&stored)?, stored)));
        let ended = self
            .end_write(connection, matches!(decided, Ok((true, _))))
            .await;
        let (_, stored) = decided?;
        ended.map_err(|error| error.during("commit the new rows"))?;
        Ok(stored)
    }

    async fn range(
        &mut self,
        table: &str,
        column: &str,
        scope: &Row,
    ) -> Result<Option<(i64, i64)>, SystemError> {
        let snapshot = &self.reader.current;
        select::range(&snapshot.connection, snapshot.table(table)?, column, scope).await
    }
}

#[async_trait]
impl Cleanable for MySql {
    async fn delete(&mut self, deletion: &Deletion) -> Result<(), DeleteError> {
        self.reader.current.find_outside_tables().await?;
        let mut tries = 1;
        loop {
            let connection = self.begin_write().await?;
            let deleted = delete::delete(&connection, &self.reader.current, deletion).await;
            let ended = self.end_write(connection, deleted.is_ok()).await;
            match deleted.and_then(|()| Ok(ended?)) {
                Ok(()) => return Ok(()),
                Err(DeleteFailure::Conflict(_)) if tries < MAX_DELETE_TRIES => tries += 1,
                Err(DeleteFailure::Conflict(error)) => return Err(error.into()),
                Err(DeleteFailure::Failed(error)) => return Err(error),
            }
        }
    }

    async fn whole_catalog(&mut self) -> Result<Catalog, SystemError> {
        self.reader.current.find_outside_tables().await?;
        let described = |table: &Table| (table.name.clone(), table.info.clone());
        Ok(self.reader.current.all_tables().map(described).collect())
    }

    fn reuses_keys(&self, _table: &str) -> bool {
        false
    }

    async fn sequences(&mut self) -> Result<Sequences, SystemError> {
        let sql = "SELECT table_name, auto_increment FROM information_schema.tables WHERE table_schema = ?";
        let (snapshot, mut sequences) = (&self.reader.current, Sequences::new());
        let databases = &snapshot.schema.databases;
        for database in databases {
            for row in catalog::about(&snapshot.connection, sql, database).await? {
                let name = catalog::table_name(&databases[0], database, &row.text(0));
                if let Some(column) = snapshot.table(&name).ok().and_then(Table::auto_increment) {
                    let last = row.number::<i64>(1).map_or(0, |next| next - 1);
                    sequences.insert(format!("{name}.{}", column.name), Some(last));
                }
            }
        }
        Ok(sequences)
    }
}
