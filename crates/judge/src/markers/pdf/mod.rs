//! Extracts the text of a PDF file. Objects are read in file order, without the cross-reference
//! table.

mod font;
mod syntax;

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::rc::Rc;

use flate2::read::ZlibDecoder;

use font::Font;
use syntax::{Object, Parser};

const MAX_OBJECTS: usize = 100_000;
/// The minimum cost of an object against the size limit.
const OBJECT_BYTES: usize = 8;
/// A map may lack an icon or two. More characters than this could spell part of a marker.
const MAX_UNKNOWN_CHARACTERS: usize = 4;
const MAX_FILTERS: usize = 4;
const MAX_PARENTS: usize = 32;

const DAMAGED: &str = "a PDF is damaged or cut short";
const TOO_LARGE: &str = "a PDF holds more than can be searched";
const UNKNOWN_FONT: &str = "a PDF has a font that does not say which letters it draws";

#[derive(Default)]
pub(super) struct Contents {
    /// What its pages show, and then the texts of its fields, links and properties.
    pub text: String,
    /// Its other streams, such as metadata and embedded files. No images or fonts.
    pub files: Vec<Vec<u8>>,
    /// How much was decompressed.
    pub bytes: usize,
    /// Why some text was not read, if some was not.
    pub gap: Option<String>,
}

/// Decompresses at most `limit` bytes.
pub(super) fn read(file: &[u8], limit: usize) -> Contents {
    let mut reader = Reader {
        limit,
        room_for_characters: font::MAX_CHARACTERS,
        ..Reader::default()
    };
    reader.add_objects(file);
    let all = reader.all.clone();
    for entry in &all {
        let object = &entry.object;
        if is(object, "Type", "Page") {
            let array = object.get("Contents").and_then(|it| reader.entry(it));
            let array = array.as_ref().filter(|it| it.stream.is_none());
            let parts = array.map(|it| &it.object).or(object.get("Contents"));
            let parts = parts.map_or(&[][..], Object::items);
            if !reader.spend(parts.len() * OBJECT_BYTES) {
                break;
            }
            let mut content = Vec::new();
            for part in parts {
                content.extend(
                    reader
                        .entry(part)
                        .and_then(|it| reader.decoded(&it))
                        .unwrap_or_default(),
                );
                content.push(b'\n');
            }
            reader.add_drawn_text(object, &content);
        } else if is(object, "Subtype", "Form") || object.get("PaintType").is_some() {
            let content = reader.decoded(entry).unwrap_or_default();
            reader.add_drawn_text(object, &content);
        }
    }
    let unknown = reader.contents.text.matches(char::REPLACEMENT_CHARACTER);
    if unknown.count() > MAX_UNKNOWN_CHARACTERS {
        reader.note_gap(UNKNOWN_FONT);
    }
    for entry in &all {
        add_strings(&entry.object, &mut reader.contents.text);
        if holds_a_file(&entry.object) {
            let file = reader.decoded(entry);
            reader.contents.files.extend(file);
        }
    }
    reader.contents
}

struct Entry<'a> {
    object: Object,
    stream: Option<&'a [u8]>,
}

#[derive(Default)]
struct Reader<'a> {
    /// Includes objects that a later revision replaced.
    all: Vec<Rc<Entry<'a>>>,
    by_id: HashMap<usize, Rc<Entry<'a>>>,
    fonts: HashMap<usize, Rc<Font>>,
    limit: usize,
    room_for_characters: usize,
    contents: Contents,
}

impl<'a> Reader<'a> {
    fn note_gap(&mut self, why: &str) {
        self.contents.gap.get_or_insert_with(|| why.into());
    }

    /// Counts work towards the limit. False once that is passed.
    fn spend(&mut self, bytes: usize) -> bool {
        self.contents.bytes += bytes;
        if self.contents.bytes > self.limit {
            self.note_gap(TOO_LARGE);
        }
        self.contents.bytes <= self.limit
    }

    fn add_objects(&mut self, file: &'a [u8]) {
        let (mut parser, mut numbers) = (Parser::new(file), [None; 2]);
        while let Some(token) = parser.next() {
            let id = numbers[0].filter(|_| token.is_word("obj"));
            numbers = [numbers[1], token.index()];
            let start = parser.rest.len();
            let object = id.and_then(|_| parser.next()).unwrap_or(token);
            if object.get("Encrypt").is_some() {
                self.note_gap("a PDF is encrypted");
            }
            let Some(id) = id else { continue };
            if !self.spend(start - parser.rest.len() + parser.objects * OBJECT_BYTES) {
                return;
            }
            let stream = take_stream(&mut parser.rest, &object);
            let entry = Entry { object, stream };
            if is(&entry.object, "Type", "ObjStm") {
                self.add_packed_objects(&entry);
            } else {
                self.add(id, entry);
            }
        }
        if parser.gave_up || self.all.is_empty() {
            self.note_gap(DAMAGED);
        }
    }

    fn add_packed_objects(&mut self, entry: &Entry) {
        let bytes = self.decoded(entry).unwrap_or_default();
        let first = entry.object.get("First").and_then(Object::index);
        let Some((head, body)) = first.and_then(|it| bytes.split_at_checked(it)) else {
            return self.note_gap(DAMAGED);
        };
        let mut objects = Parser::new(body);
        for id in Parser::new(head).step_by(2).filter_map(|it| it.index()) {
            match objects.next() {
                Some(object) if self.spend(objects.objects * OBJECT_BYTES) => {
                    self.add(
                        id,
                        Entry {
                            object,
                            stream: None,
                        },
                    );
                }
                _ => break,
            }
        }
        if objects.gave_up {
            self.note_gap(DAMAGED);
        }
    }

    fn add(&mut self, id: usize, entry: Entry<'a>) {
        if self.all.len() == MAX_OBJECTS {
            return self.note_gap(TOO_LARGE);
        }
        let entry = Rc::new(entry);
        self.by_id.insert(id, entry.clone());
        self.all.push(entry);
    }

    fn entry(&self, reference: &Object) -> Option<Rc<Entry<'a>>> {
        match reference {
            Object::Reference(id) => self.by_id.get(id).cloned(),
            _ => None,
        }
    }

    /// An entry of a dictionary, with a reference followed.
    fn get<'s>(&'s self, dictionary: &'s Object, key: &str) -> Option<&'s Object> {
        match dictionary.get(key)? {
            Object::Reference(id) => Some(&self.by_id.get(id)?.object),
            direct => Some(direct),
        }
    }

    fn decoded(&mut self, entry: &Entry) -> Option<Vec<u8>> {
        let stream = entry.stream?;
        let mut bytes = self.spend(stream.len()).then(|| stream.to_vec())?;
        let list = |key| {
            (self
                .get(&entry.object, key)
                .into_iter()
                .flat_map(Object::items))
            .take(MAX_FILTERS + 1)
        };
        let is_predicted =
            (list("DecodeParms").filter_map(|it| it.get("Predictor")?.index())).any(|it| it > 1);
        let name = |it: &Object| String::from_iter(it.name().unwrap_or_default().chars().take(20));
        for (at, filter) in Vec::from_iter(list("Filter").map(name).enumerate()) {
            bytes = match filter.as_str() {
                _ if at == MAX_FILTERS => {
                    self.note_gap(DAMAGED);
                    return None;
                }
                "FlateDecode" if !is_predicted => {
                    let room = (self.limit + 1).saturating_sub(self.contents.bytes);
                    let mut plain = Vec::new();
                    let mut decoder = ZlibDecoder::new(&bytes[..]).take(room as u64);
                    if !bytes.is_empty() && decoder.read_to_end(&mut plain).is_err() {
                        self.note_gap(DAMAGED);
                    }
                    plain
                }
                "ASCII85Decode" => syntax::from_ascii85(&bytes),
                "ASCIIHexDecode" => syntax::from_hex(&bytes),
                _ => {
                    self.note_gap("part of a PDF is not packed with plain deflate");
                    return None;
                }
            };
            self.spend(bytes.len()).then_some(())?;
        }
        Some(bytes)
    }

    /// The font that a page or a form knows by this name.
    fn font(&mut self, owner: &Object, name: &str) -> Option<Rc<Font>> {
        let owners = std::iter::successors(Some(owner), |it| self.get(it, "Parent"));
        let resources = (owners.take(MAX_PARENTS)).find_map(|it| self.get(it, "Resources"))?;
        let fonts = self.get(resources, "Font")?;
        let id = match fonts.get(name)? {
            Object::Reference(id) => Some(*id),
            _ => None,
        };
        if let Some(known) = id.and_then(|id| self.fonts.get(&id)) {
            return Some(known.clone());
        }
        let font = self.get(fonts, name)?;
        let is_composite = is(font, "Subtype", "Type0");
        let base = self.get(font, "BaseFont").and_then(Object::name);
        // A subset font may number its glyphs in any order.
        let is_ascii = !is_composite
            && match self.get(font, "Encoding") {
                Some(Object::Name(_)) => true,
                _ => base.is_some_and(|name| !name.contains('+')),
            };
        let map = font.get("ToUnicode").and_then(|it| self.entry(it));
        let map = map.and_then(|it| self.decoded(&it)).unwrap_or_default();
        let font = Rc::new(Font {
            bytes_per_code: 1 + usize::from(is_composite),
            characters: font::characters(&map, &mut self.room_for_characters)?,
            is_ascii,
        });
        self.fonts.extend(id.map(|id| (id, font.clone())));
        Some(font)
    }

    /// A word may be drawn one letter at a time, so only a move to another line separates words.
    fn add_drawn_text(&mut self, owner: &Object, content: &[u8]) {
        let (mut parser, mut operands) = (Parser::new(content), Vec::new());
        let (mut font, mut saved, mut fonts) = (None, Vec::new(), BTreeMap::new());
        let (mut height, mut last_height) = (0.0, 0.0);
        while let Some(object) = parser.next() {
            let Object::Word(operator) = object else {
                operands.drain(..operands.len().saturating_sub(5));
                operands.push(object);
                continue;
            };
            match (operator.as_str(), &std::mem::take(&mut operands)[..]) {
                ("Tf", [.., Object::Name(name), _]) => {
                    let known = fonts.entry(name.clone());
                    font = known.or_insert_with(|| self.font(owner, name)).clone();
                }
                ("q", _) => saved.push(font.clone()),
                ("Q", _) => font = saved.pop().unwrap_or(font),
                ("BT", _) => height = 0.0,
                ("Tm", [.., Object::Number(y)]) => height = *y,
                ("Td" | "TD", [.., Object::Number(y)]) => height += y,
                ("T*", _) => height -= 1.0,
                // Skip an inline image, whose bytes are not operators.
                ("ID", _) => {
                    let is_end = |it: &[u8]| {
                        matches!(
                            it,
                            [
                                b' ' | b'\n' | b'\r' | b'>',
                                b'E',
                                b'I',
                                b' ' | b'\n' | b'\r'
                            ]
                        )
                    };
                    let end = parser.rest.windows(4).position(is_end);
                    parser.gave_up |= end.is_none();
                    parser.rest = end.map_or(&[], |at| &parser.rest[at + 3..]);
                }
                ("Tj" | "TJ" | "'" | "\"", [.., shown]) => {
                    if height != last_height || !operator.starts_with('T') {
                        self.contents.text.push('\n');
                    }
                    last_height = height;
                    self.add_shown(font.as_deref(), shown);
                }
                _ => {}
            }
        }
        self.contents.text.push('\n');
        if parser.gave_up {
            self.note_gap(DAMAGED);
        }
    }

    fn add_shown(&mut self, font: Option<&Font>, shown: &Object) {
        for item in shown.items() {
            let Object::Text(codes) = item else { continue };
            match font.and_then(|it| it.decode(codes)) {
                Some(text) if self.spend(text.len()) => self.contents.text += &text,
                Some(_) => return,
                None => self.note_gap(UNKNOWN_FONT),
            }
        }
    }
}

fn is(dictionary: &Object, key: &str, name: &str) -> bool {
    dictionary.get(key).and_then(Object::name) == Some(name)
}

/// Excludes images, fonts, colour profiles, functions and the cross-reference table.
fn holds_a_file(stream: &Object) -> bool {
    let kinds = ["Image", "Type1C", "CIDFontType0C", "OpenType"];
    let keys = ["Length1", "N", "W", "FunctionType", "ShadingType"];
    !kinds.iter().any(|it| is(stream, "Subtype", it))
        && !keys.iter().any(|it| stream.get(it).is_some())
}

fn take_stream<'a>(rest: &mut &'a [u8], dictionary: &Object) -> Option<&'a [u8]> {
    const END: &[u8] = b"endstream";
    let data = rest.trim_ascii_start().strip_prefix(b"stream")?;
    let data = data.strip_prefix(b"\r").unwrap_or(data);
    let data = data.strip_prefix(b"\n").unwrap_or(data);
    let is_end = |at: &usize| {
        let mut next = (0..=2).filter_map(|gap| data.get(at.checked_add(gap)?..));
        next.any(|it| it.starts_with(END))
    };
    let declared = dictionary.get("Length").and_then(Object::index);
    let length =
        (declared.filter(is_end)).or_else(|| data.windows(END.len()).position(|it| it == END));
    let stream;
    (stream, *rest) = data.split_at(length.unwrap_or(data.len()));
    Some(stream)
}

/// Dropping zero bytes exposes the ASCII in UTF-16.
fn add_strings(object: &Object, text: &mut String) {
    match object {
        Object::Text(bytes) => {
            text.extend([&String::from_utf8_lossy(bytes).replace('\0', ""), "\n"]);
        }
        Object::Array(items) => items.iter().for_each(|it| add_strings(it, text)),
        Object::Dictionary(entries) => entries.values().for_each(|it| add_strings(it, text)),
        _ => {}
    }
}
