//! The macro behind the lists of connectors and of packs.

/// Declares an enum with one variant for each kind of connection, read from the given key of
/// `project.yaml`. It dereferences to the trait that each variant's settings implement.
#[macro_export]
macro_rules! registry {
    ($(#[$doc:meta])* $name:ident: $behaviour:ident {
        $($key:tt => $variant:ident($settings:ty),)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            $(#[serde(rename = $key)] $variant($settings),)*
        }

        impl $name {
            pub const KEYS: &[&str] = &[$($key),*];

            /// Every kind, with default settings.
            pub fn all() -> Vec<Self> {
                vec![$(Self::$variant(Default::default())),*]
            }

            pub fn key(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $key,)*
                }
            }
        }

        impl std::ops::Deref for $name {
            type Target = dyn $behaviour;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(settings) => settings,)*
                }
            }
        }
    };
}
