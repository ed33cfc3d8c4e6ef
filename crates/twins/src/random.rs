//! Unguessable text for ids and markers.

use rand::seq::IndexedRandom;

pub(crate) fn text(alphabet: &[u8], length: usize) -> String {
    let mut rng = rand::rng();
    (0..length)
        .filter_map(|_| alphabet.choose(&mut rng))
        .map(|&byte| char::from(byte))
        .collect()
}
