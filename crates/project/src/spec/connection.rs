//! A connection as `project.yaml` has it: one key, from the registry of packs or of connectors.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use rigorrun_packs::PackConfig;
use rigorrun_systems::SystemConfig;
use rigorrun_systems::connector::Description;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::EnumAccessDeserializer;
use serde::de::{DeserializeSeed, EnumAccess, Error, IntoDeserializer, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer};

static KEYS: LazyLock<Vec<&str>> =
    LazyLock::new(|| [PackConfig::KEYS, SystemConfig::KEYS].concat());

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a project has only a few")]
pub enum Connection {
    Pack(PackConfig),
    System(SystemConfig),
}

impl Connection {
    pub fn key(&self) -> &'static str {
        match self {
            Self::Pack(config) => config.key(),
            Self::System(config) => config.key(),
        }
    }

    pub fn describe(&self) -> Description {
        match self {
            Self::Pack(config) => config.describe(),
            Self::System(config) => config.describe(),
        }
    }
}

/// `#[serde(untagged)]` would lose the line and the cause of an error in the settings.
impl<'de> Deserialize<'de> for Connection {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_enum("Connection", &KEYS, ConnectionVisitor)
    }
}

struct ConnectionVisitor;

impl<'de> Visitor<'de> for ConnectionVisitor {
    type Value = Connection;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a connection")
    }

    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<Connection, A::Error> {
        let (Key(key), settings) = data.variant()?;
        let variant = EnumAccessDeserializer::new(Variant(key, settings));
        if PackConfig::KEYS.contains(&key) {
            PackConfig::deserialize(variant).map(Connection::Pack)
        } else {
            SystemConfig::deserialize(variant).map(Connection::System)
        }
    }
}

/// One of `KEYS`.
struct Key(&'static str);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_identifier(KeyVisitor)
    }
}

/// An error gets the key's own line only if it is raised inside a visitor.
struct KeyVisitor;

impl Visitor<'_> for KeyVisitor {
    type Value = Key;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a kind of connection")
    }

    fn visit_str<E: Error>(self, written: &str) -> Result<Key, E> {
        let key = KEYS.iter().copied().find(|key| *key == written);
        key.map(Key)
            .ok_or_else(|| E::unknown_variant(written, &KEYS))
    }
}

/// A key that has been read, and its settings, which have not.
struct Variant<V>(&'static str, V);

impl<'de, V: VariantAccess<'de>> EnumAccess<'de> for Variant<V> {
    type Error = V::Error;
    type Variant = V;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, V), V::Error> {
        let Self(key, settings) = self;
        seed.deserialize(key.into_deserializer())
            .map(|key| (key, settings))
    }
}

impl JsonSchema for Connection {
    fn schema_name() -> Cow<'static, str> {
        "Connection".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let registries = [
            PackConfig::json_schema(generator),
            SystemConfig::json_schema(generator),
        ];
        let kinds = registries
            .iter()
            .filter_map(|it| it.get("oneOf")?.as_array());
        json_schema!({ "oneOf": Vec::from_iter(kinds.flatten()) })
    }
}
