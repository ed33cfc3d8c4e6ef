//! Takes the keys out of a row event.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use mysql_async::Value as Logged;
use mysql_async::binlog::events::{RowsEventData, TableMapEvent};
use mysql_async::binlog::row::BinlogRow;
use mysql_async::binlog::value::BinlogValue;
use serde_json::Value;

use super::Suspects;
use crate::mysql::catalog::table_name;
use crate::mysql::column::{Storage, StoredColumn, uuid_text};
use crate::mysql::schema::Schema;
use crate::mysql::table::Table;

/// The logged values of a row, by position. The server may be set to log only some.
type Image = BTreeMap<usize, BinlogValue<'static>>;

/// Where the keys cannot be told, or `rows` could not be read, the whole table becomes suspect.
pub fn take(
    suspects: &mut Suspects,
    schema: &Schema,
    map: &TableMapEvent<'_>,
    rows: Option<&RowsEventData<'_>>,
) {
    let name = table_name(
        &schema.databases[0],
        &map.database_name(),
        &map.table_name(),
    );
    // A server that ignores the case of names may log them in lower case.
    let in_any_case = || {
        schema.all_tables().find(|it| {
            it.location.0.eq_ignore_ascii_case(&map.database_name())
                && it.location.1.eq_ignore_ascii_case(&map.table_name())
        })
    };
    let known = schema.tables.get(&name).or(schema.unread.get(&name));
    match known.or_else(in_any_case) {
        Some(table) => {
            if rows
                .and_then(|rows| take_keys(suspects, table, map, rows))
                .is_none()
            {
                suspects.add_table(&table.name);
            }
        }
        None => {
            let mut keys = schema.all_tables().flat_map(|it| &it.info.foreign_keys);
            if keys.any(|it| it.target == name) {
                suspects.add_table(&name);
            }
        }
    }
}

fn take_keys(
    suspects: &mut Suspects,
    table: &Table,
    map: &TableMapEvent<'_>,
    rows: &RowsEventData<'_>,
) -> Option<()> {
    // Hidden columns come last.
    let has_columns = rows.num_columns() >= table.columns.len() as u64;
    if table.info.key.is_empty() || !table.has_snapshots() || !has_columns {
        return None;
    }
    let positions = [rows.columns_before_image(), rows.columns_after_image()]
        .map(|present| Vec::from_iter(present.into_iter().flat_map(|it| it.iter_ones())));
    let image = |row: Option<BinlogRow>, side: usize| {
        Some(Image::from_iter(
            positions[side].iter().copied().zip(row?.unwrap()),
        ))
    };
    for pair in rows.rows(map) {
        let (before, after) = pair.ok()?;
        let (before, after) = (image(before, 0), image(after, 1));
        let old_key = match &before {
            Some(before) => Some(key(table, before, None)?),
            None => None,
        };
        let new_key = match &after {
            Some(after) => Some(key(table, after, before.as_ref())?),
            None => None,
        };
        let (old, new) = (before.as_ref().map(hash), after.as_ref().map(hash));
        let mut add = |key: Option<Vec<Value>>, images, updated: &[usize]| {
            key.is_none_or(|key| suspects.add_row(&table.name, key, images, updated))
        };
        let fits = match before.zip(after).filter(|_| old_key == new_key) {
            Some((before, after)) => {
                let updated = after
                    .iter()
                    .filter(|(at, value)| before.get(at) != Some(value));
                add(
                    old_key,
                    [old, new],
                    &Vec::from_iter(updated.map(|it| *it.0)),
                )
            }
            None => add(old_key, [old, None], &[]) && add(new_key, [None, new], &[]),
        };
        fits.then_some(())?;
    }
    Some(())
}

/// An update may log only the columns that it sets, and the rest of the key is then in `before`.
fn key(table: &Table, image: &Image, before: Option<&Image>) -> Option<Vec<Value>> {
    let part = |name: &String| {
        let at = table.position(name)?;
        match image.get(&at).or_else(|| before?.get(&at))? {
            BinlogValue::Value(logged) => decode(&table.columns[at], logged),
            _ => None,
        }
    };
    table.info.key.iter().map(part).collect()
}

/// The value as a query would give it, for the types that keys usually have.
fn decode(column: &StoredColumn, logged: &Logged) -> Option<Value> {
    // The log leaves out the zeros at the end of a value of a fixed width.
    let padded = |bytes: &[u8], width| {
        Vec::from_iter(
            bytes
                .iter()
                .copied()
                .chain(std::iter::repeat(0))
                .take(width),
        )
    };
    let text = match (&column.storage, logged) {
        // The log does not always say whether a column is unsigned.
        (&Storage::Integer { bits, is_unsigned }, &Logged::Int(number)) => {
            let (unused, number) = (64 - bits, number << (64 - bits));
            match is_unsigned {
                true => (number.cast_unsigned() >> unused).to_string().into_bytes(),
                false => (number >> unused).to_string().into_bytes(),
            }
        }
        (Storage::Integer { .. }, Logged::UInt(number)) => number.to_string().into_bytes(),
        (Storage::Text { charset, .. }, Logged::Bytes(bytes)) => {
            let is_wide = ["ucs2", "utf16", "utf32"]
                .iter()
                .any(|it| charset.starts_with(it));
            (charset.starts_with("utf8") || (bytes.is_ascii() && !is_wide))
                .then(|| bytes.clone())?
        }
        (Storage::BinaryUuid, Logged::Bytes(bytes)) => padded(bytes, 16),
        (Storage::Uuid, Logged::Bytes(bytes)) => return Some(uuid_text(&padded(bytes, 16)).into()),
        (Storage::Bytes(Some(width)), Logged::Bytes(bytes)) => padded(bytes, *width),
        (Storage::Bytes(None) | Storage::Decimal, Logged::Bytes(bytes)) => bytes.clone(),
        (
            Storage::Date | Storage::DateTime,
            Logged::Date(year, month, day, hour, minute, second, micros),
        ) => {
            let mut text = format!("{year:04}-{month:02}-{day:02}");
            if column.storage == Storage::DateTime {
                text += &format!(" {hour:02}:{minute:02}:{second:02}.{micros:06}");
            }
            text.into_bytes()
        }
        _ => return None,
    };
    Some(column.decode(&text))
}

fn hash(image: &Image) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (at, value) in image {
        match value {
            // Their `Debug` form is cut short.
            BinlogValue::Value(Logged::Bytes(bytes)) => (at, bytes).hash(&mut hasher),
            other => (at, format!("{other:?}")).hash(&mut hasher),
        }
    }
    hasher.finish()
}
