//! Unpacks a response as it arrives. We ask for no compression, but some gateways force it.

use std::io::Write;

use flate2::write::MultiGzDecoder;
use reqwest::header::{CONTENT_ENCODING, HeaderMap};

pub struct Gunzip {
    decoder: MultiGzDecoder<Vec<u8>>,
    /// How much more may be unpacked.
    room: usize,
    has_input: bool,
    is_broken: bool,
}

impl Gunzip {
    /// `None` unless the body is in gzip alone.
    pub fn of(headers: &HeaderMap, max_bytes: usize) -> Option<Self> {
        let mut encodings = headers.get_all(CONTENT_ENCODING).iter();
        let first = encodings.next()?.to_str().ok()?.to_ascii_lowercase();
        (matches!(&*first, "gzip" | "x-gzip") && encodings.next().is_none()).then(|| Self {
            decoder: MultiGzDecoder::new(Vec::new()),
            room: max_bytes,
            has_input: false,
            is_broken: false,
        })
    }

    /// What these bytes add. It stops soon after the limit is passed.
    pub fn push(&mut self, mut packed: &[u8]) -> Vec<u8> {
        self.has_input |= !packed.is_empty();
        while !packed.is_empty() && !self.is_broken {
            match self.decoder.write(packed) {
                Ok(taken @ 1..) if self.decoder.get_ref().len() <= self.room => {
                    packed = &packed[taken..];
                }
                _ => self.is_broken = true,
            }
        }
        self.is_broken |= self.decoder.flush().is_err();
        let unpacked = std::mem::take(self.decoder.get_mut());
        self.room = self.room.saturating_sub(unpacked.len());
        unpacked
    }

    /// False if some of what has arrived could not be unpacked.
    pub fn is_readable(&self) -> bool {
        !self.is_broken
    }

    /// The data has ended, with the right checksum.
    pub fn is_whole(&mut self) -> bool {
        !self.is_broken && (!self.has_input || self.decoder.try_finish().is_ok())
    }
}

#[cfg(test)]
mod tests {
    use flate2::write::GzEncoder;

    use super::*;

    fn packed(text: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text).unwrap();
        encoder.finish().unwrap()
    }

    fn unpack(bytes: &[u8], chunk: usize) -> (Vec<u8>, bool) {
        let headers = HeaderMap::from_iter([(CONTENT_ENCODING, "GZIP".parse().unwrap())]);
        let mut gzip = Gunzip::of(&headers, 200_000).unwrap();
        let text = bytes.chunks(chunk).flat_map(|it| gzip.push(it)).collect();
        (text, gzip.is_whole())
    }

    #[test]
    fn any_chunks_give_the_text_and_a_cut_or_a_bomb_is_not_whole() {
        let text = b"one two ".repeat(10_000);
        let two = [packed(&text), packed(b"three")].concat();
        for chunk in [1, 7, usize::MAX] {
            assert!(unpack(&two, chunk) == ([&text[..], b"three"].concat(), true));
            for missing in [1, 8, 12, 22] {
                assert!(!unpack(&two[..two.len() - missing], chunk).1, "{missing}");
            }
            assert!(!unpack(b"plain text, mislabelled", chunk).1);
        }
        let (start, is_whole) = unpack(&packed(&[0; 100_000]).repeat(1000), usize::MAX);
        assert!(!is_whole && (200_001..400_000).contains(&start.len()));
    }
}
