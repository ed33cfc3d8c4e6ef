//! Maps a PDF font's character codes to Unicode.

use std::collections::HashMap;

use super::syntax::{Object, Parser};

/// Over all the fonts of a file.
pub(super) const MAX_CHARACTERS: usize = 500_000;
const MAX_UNITS_OF_A_CHARACTER: usize = 16;

pub(super) struct Font {
    pub bytes_per_code: usize,
    /// From its `ToUnicode` map, in UTF-16.
    pub characters: HashMap<u32, Vec<u16>>,
    /// Whether a code that the map lacks is ASCII.
    pub is_ascii: bool,
}

impl Font {
    /// `None` if the font does not say what its codes stand for.
    pub fn decode(&self, codes: &[u8]) -> Option<String> {
        if self.characters.is_empty() && !self.is_ascii {
            return codes.is_empty().then(String::new);
        }
        let character = |code: &[u8]| match self.characters.get(&number(code)) {
            Some(units) => String::from_utf16_lossy(units),
            None if self.is_ascii => char::from(code[0]).into(),
            None => char::REPLACEMENT_CHARACTER.into(),
        };
        Some(codes.chunks(self.bytes_per_code).map(character).collect())
    }
}

/// Reads a `ToUnicode` map. `None` once it has more characters than there is `room` for.
pub(super) fn characters(map: &[u8], room: &mut usize) -> Option<HashMap<u32, Vec<u16>>> {
    let (mut characters, mut operands, mut arity) = (HashMap::new(), Vec::new(), 0);
    let mut insert = |code: u32, text: &[u8], offset: u32| {
        let units = text.chunks(2).take(MAX_UNITS_OF_A_CHARACTER);
        let mut units = Vec::from_iter(units.map(|it| number(it) as u16));
        if let Some(last) = units.last_mut() {
            *last = last.wrapping_add(offset as u16);
        }
        characters.insert(code, units);
        room.checked_sub(1).map(|left| *room = left)
    };
    for object in Parser::new(map) {
        if let Object::Word(word) = &object {
            arity = match word.as_str() {
                "beginbfchar" => 2,
                "beginbfrange" => 3,
                _ => 0,
            };
        } else if arity > 0 {
            operands.push(object);
            if operands.len() < arity {
                continue;
            }
        }
        match &std::mem::take(&mut operands)[..] {
            [Object::Text(code), Object::Text(text)] => insert(number(code), text, 0)?,
            [Object::Text(first), Object::Text(last), Object::Text(text)] => {
                let first = number(first);
                (first..=number(last)).try_for_each(|code| insert(code, text, code - first))?;
            }
            [Object::Text(first), _, Object::Array(texts)] => {
                for (code, text) in (number(first)..=u32::MAX).zip(texts) {
                    if let Object::Text(text) = text {
                        insert(code, text, 0)?;
                    }
                }
            }
            _ => {}
        }
    }
    Some(characters)
}

fn number(bytes: &[u8]) -> u32 {
    (bytes.iter()).fold(0, |value, &byte| value << 8 | u32::from(byte))
}
