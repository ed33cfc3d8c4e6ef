//! A marker's owners, which most markers of a long run have in common with others.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ownership::Owners;

/// Clones share their memory until one is changed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Owners", into = "Owners")]
pub(crate) struct SharedOwners(Arc<Owners>);

impl From<Owners> for SharedOwners {
    fn from(owners: Owners) -> Self {
        Self(Arc::new(owners))
    }
}

impl From<SharedOwners> for Owners {
    fn from(shared: SharedOwners) -> Self {
        Arc::unwrap_or_clone(shared.0)
    }
}

impl Deref for SharedOwners {
    type Target = Owners;

    fn deref(&self) -> &Owners {
        &self.0
    }
}

impl DerefMut for SharedOwners {
    fn deref_mut(&mut self) -> &mut Owners {
        Arc::make_mut(&mut self.0)
    }
}
