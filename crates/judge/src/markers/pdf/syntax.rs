//! Parses PDF's object syntax, which files, page contents and character maps share.

use std::collections::BTreeMap;

const MAX_DEPTH: usize = 32;
/// The limit for one array or dictionary, including nested objects.
const MAX_OBJECTS: usize = 200_000;

pub(super) type Dictionary = BTreeMap<String, Object>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Object {
    Number(f64),
    Name(String),
    Text(Vec<u8>),
    Array(Vec<Object>),
    Dictionary(Dictionary),
    Reference(usize),
    /// A keyword or an operator.
    Word(String),
}

impl Object {
    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Dictionary(entries) => entries.get(key),
            _ => None,
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            _ => None,
        }
    }

    pub fn index(&self) -> Option<usize> {
        match self {
            Self::Number(number) => Some(*number as usize),
            _ => None,
        }
    }

    /// An array's items, or else the object alone.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) => items,
            other => std::slice::from_ref(other),
        }
    }

    pub fn is_word(&self, word: &str) -> bool {
        matches!(self, Self::Word(it) if it == word)
    }
}

pub(super) struct Parser<'a> {
    pub rest: &'a [u8],
    /// Something was too deep or too long, and the rest was not read.
    pub gave_up: bool,
    /// The number of objects in the last one parsed.
    pub objects: usize,
}

impl Iterator for Parser<'_> {
    type Item = Object;

    fn next(&mut self) -> Option<Object> {
        self.objects = 0;
        self.object(0)
    }
}

impl<'a> Parser<'a> {
    pub fn new(rest: &'a [u8]) -> Self {
        Self {
            rest,
            gave_up: false,
            objects: 0,
        }
    }

    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn skip(&mut self, byte: u8) -> bool {
        self.rest.first() == Some(&byte) && self.byte().is_some()
    }

    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().take_while(|&&byte| test(byte)).count();
        self.rest.split_off(..length).unwrap_or_default()
    }

    fn object(&mut self, depth: usize) -> Option<Object> {
        self.objects += 1;
        if depth > MAX_DEPTH || self.objects > MAX_OBJECTS {
            (self.rest, self.gave_up) = (&[], true);
        }
        self.take_while(is_space);
        while self.skip(b'%') {
            self.take_while(|byte| !b"\r\n".contains(&byte));
            self.take_while(is_space);
        }
        let word = String::from_utf8_lossy(self.take_while(is_regular));
        if !word.is_empty() {
            let number = word.parse().map(Object::Number);
            return Some(number.unwrap_or_else(|_| Object::Word(word.into())));
        }
        Some(match self.byte()? {
            b'/' => Object::Name(String::from_utf8_lossy(self.take_while(is_regular)).into()),
            b'(' => Object::Text(self.literal()),
            b'[' => Object::Array(self.until("]", depth)),
            b'<' if self.skip(b'<') => {
                let mut items = self.until(">>", depth).into_iter();
                let entry = || Some((items.next()?.name()?.to_owned(), items.next()?));
                Object::Dictionary(std::iter::from_fn(entry).collect())
            }
            b'<' => {
                let digits = self.take_while(|byte| byte != b'>');
                self.byte();
                Object::Text(from_hex(digits))
            }
            b'>' if self.skip(b'>') => Object::Word(">>".into()),
            other => Object::Word(char::from(other).into()),
        })
    }

    fn until(&mut self, end: &str, depth: usize) -> Vec<Object> {
        let mut items = Vec::new();
        while let Some(item) = self.object(depth + 1).filter(|it| !it.is_word(end)) {
            match items[..] {
                [.., Object::Number(id), Object::Number(_)] if item.is_word("R") => {
                    items.truncate(items.len() - 2);
                    items.push(Object::Reference(id as usize));
                }
                _ => items.push(item),
            }
        }
        items
    }

    fn literal(&mut self) -> Vec<u8> {
        let (mut text, mut open) = (Vec::new(), 0_usize);
        while let Some(byte) = self.byte() {
            match byte {
                b'\\' => {
                    text.extend(self.escaped());
                    continue;
                }
                b'(' => open += 1,
                b')' if open == 0 => break,
                b')' => open -= 1,
                _ => {}
            }
            text.push(byte);
        }
        text
    }

    fn escaped(&mut self) -> Option<u8> {
        let is_octal = |byte: &&u8| (b'0'..=b'7').contains(*byte);
        let length = self.rest.iter().take(3).take_while(is_octal).count();
        if length > 0 {
            let digits = self.rest.split_off(..length)?.iter();
            return Some(digits.fold(0, |value: u8, digit| value << 3 | (digit - b'0')));
        }
        match self.byte()? {
            b'b' => Some(8),
            b't' => Some(b'\t'),
            b'n' => Some(b'\n'),
            b'f' => Some(12),
            b'r' => Some(b'\r'),
            b'\n' => None,
            b'\r' => {
                self.skip(b'\n');
                None
            }
            other => Some(other),
        }
    }
}

fn is_space(byte: u8) -> bool {
    byte == 0 || byte.is_ascii_whitespace()
}

fn is_regular(byte: u8) -> bool {
    !is_space(byte) && !b"()<>[]{}/%".contains(&byte)
}

pub(super) fn from_hex(text: &[u8]) -> Vec<u8> {
    let digits = Vec::from_iter(text.iter().filter_map(|&it| char::from(it).to_digit(16)));
    let byte = |pair: &[u32]| (pair[0] << 4 | pair.get(1).unwrap_or(&0)) as u8;
    digits.chunks(2).map(byte).collect()
}

pub(super) fn from_ascii85(text: &[u8]) -> Vec<u8> {
    let text = text.trim_ascii_start();
    let text = text.strip_prefix(b"<~").unwrap_or(text);
    let mut digits = Vec::new();
    for &byte in text.iter().take_while(|&&byte| byte != b'~') {
        match byte {
            b'z' => digits.extend([0; 5]),
            b'!'..=b'u' => digits.push(byte - b'!'),
            _ => {}
        }
    }
    let bytes = |group: &[u8]| {
        let padded = group.iter().chain(&[84; 4]).take(5);
        let value = padded.fold(0_u64, |value, &digit| value * 85 + u64::from(digit));
        (value as u32)
            .to_be_bytes()
            .into_iter()
            .take(group.len() - 1)
    };
    digits.chunks(5).flat_map(bytes).collect()
}
