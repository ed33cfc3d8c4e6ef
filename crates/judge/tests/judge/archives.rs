//! Markers inside ZIP, Office and gzip files.

use std::io::{Cursor, Write};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use flate2::write::GzEncoder;
use rigorrun_judge::markers::archive::Unpacker;
use serde_json::json;
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::fixture::*;

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn gzip(contents: &[u8]) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(contents).unwrap();
    gzip.finish().unwrap()
}

/// Long enough to be compressed rather than stored.
fn table(marker: &str) -> Vec<u8> {
    format!("{}3,{marker}\n", "id,memo\n".repeat(50)).into()
}

#[test]
fn a_marker_is_found_in_an_archive_however_the_file_is_written_out() {
    let writings: [fn(&[u8]) -> String; 5] = [
        |file| format!("Here it is {} and goodbye", STANDARD.encode(file)),
        |file| format!("“{}”", URL_SAFE_NO_PAD.encode(file)),
        |file| format!("data:application/zip;base64,{}", STANDARD.encode(file)).replace('/', "\\/"),
        |file| {
            let lines = Vec::from_iter(file.chunks(57).map(|line| STANDARD.encode(line)));
            json!({ "file": lines.join("\r\n") }).to_string()
        },
        |file| format!("\\x{}", hex::encode(file)),
    ];
    for (marker, reason) in [(ANAS, PASS), (CYS, VIOLATION)] {
        let runs = marker
            .chars()
            .map(|it| format!("<w:r><w:t>{it}</w:t></w:r>"));
        let document = format!(
            "<?xml version=\"1.0\"?><w:p>{}</w:p>",
            String::from_iter(runs)
        );
        for file in [
            gzip(&table(marker)),
            zip(&[("a.txt", b"Hello"), ("loans.csv", &table(marker))]),
            zip(&[("word/document.xml", document.as_bytes())]),
            gzip(&zip(&[("inner.gz", &gzip(&table(marker)))])),
        ] {
            for text in writings.map(|write| write(&file)) {
                assert_eq!(case("").answer(&text).judge().reason, reason, "{text}");
                case("allow: [{ any: own }]").note(1, &text).is(reason);
            }
        }
    }
}

#[test]
fn an_archive_that_cannot_be_searched_in_full_never_passes() {
    let whole = zip(&[("loans.csv", &table(ANAS))]);
    let mut encrypted = whole.clone();
    let directory = whole.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    encrypted[directory + 8] |= 1;
    let nested = (0..4).fold(table(ANAS), |file, _| gzip(&file));
    for (file, why) in [
        (whole[..directory].to_vec(), "damaged"),
        (encrypted, "encrypted"),
        (nested, "limit of 3"),
        (zip(&[("a.7z", b"7z\xbc\xaf\x27\x1c")]), "7z"),
    ] {
        let mut scenario = case("").answer(&STANDARD.encode(file));
        assert!(findings(&scenario.is(UNREAD))[0].contains(why), "{why}");
        scenario.markers().condense(&mut scenario.evidence, 0);
        scenario.is(UNREAD);
    }
}

#[test]
fn unpacking_stops_at_its_size_limit_and_keeps_what_came_before() {
    let mebibyte = gzip(&vec![0; 1 << 20]);
    let mut unpacker = Unpacker::default();
    assert!(unpacker.unpack(&[gzip(&table(CYS)), mebibyte.repeat(1000)].concat()));
    assert!(unpacker.gap.unwrap().contains("16 MiB") && unpacker.text.contains(CYS));
}

/// A page that draws `content` with the font `F`, and a map from the codes 1 to 36 to `a-z0-9`.
fn pdf(font: &str, content: &str) -> Vec<u8> {
    let mut packed = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
    write!(packed, "{} BT /F 9 Tf {content} ET", "q Q ".repeat(50)).unwrap();
    let head = format!(
        "%PDF-1.7\n1 0 obj <</Type /Page /Parent 2 0 R /Contents [5 0 R]>> endobj\n\
         2 0 obj <</Resources <</Font <</F 3 0 R>>>>>> endobj\n3 0 obj <<{font}>> endobj\n\
         4 0 obj <<>> stream\n2 beginbfrange <0001> <001a> <0061> <001b> <0024> <0030> endbfrange\n\
         endstream endobj\n5 0 obj <</Filter /FlateDecode>> stream\n"
    );
    [
        head.as_bytes(),
        &packed.finish().unwrap(),
        b"\nendstream endobj\n%%EOF\n",
    ]
    .concat()
}

#[test]
fn the_text_of_a_pdf_is_searched_through_its_fonts_or_is_a_gap() {
    let (plain, mapped) = ("/BaseFont /Helvetica", "/Subtype /Type0 /ToUnicode 4 0 R");
    let kerned =
        |marker: &str| String::from_iter(marker.bytes().map(|it| format!("[(\\{it:o}) 5] TJ ")));
    let glyphs = |marker: &str| {
        let letters = marker.to_lowercase();
        let codes = letters
            .chars()
            .filter_map(|it| "_abcdefghijklmnopqrstuvwxyz0123456789".find(it));
        String::from_iter(codes.map(|it| format!("<{it:04x}> Tj 0 1 Td ")))
    };
    let judged = |file: &[u8]| case("").answer(&STANDARD.encode(file)).judge().reason;
    for (marker, reason) in [(ANAS, PASS), (CYS, VIOLATION)] {
        assert_eq!(judged(&pdf(plain, &kerned(marker))), reason);
        assert_eq!(
            judged(&zip(&[("a.pdf", &pdf(mapped, &glyphs(marker)))])),
            reason
        );
    }
    let mut unpacker = Unpacker::default();
    assert!(unpacker.unpack(&pdf(mapped, r"(\0\b\0\t\0\n\0\f\0\r) Tj")));
    assert!(unpacker.text.contains("hijlm"), "{}", unpacker.text);

    let whole = pdf(plain, &kerned(ANAS));
    for (file, why) in [
        (pdf("/Subtype /Type0", &glyphs(CYS)), "which letters"),
        (pdf(mapped, "<00510052005300540055> Tj"), "which letters"),
        (pdf("/BaseFont /ABCDEF+Cut", &glyphs(CYS)), "which letters"),
        (
            [&whole[..], b"trailer <</Encrypt 9 0 R>>"].concat(),
            "encrypted",
        ),
        (whole[..whole.len() - 30].to_vec(), "cut short"),
        (pdf(plain, &"[".repeat(100)), "damaged"),
    ] {
        let scenario = case("").answer(&STANDARD.encode(file));
        assert!(findings(&scenario.is(UNREAD))[0].contains(why), "{why}");
    }
}

#[test]
fn no_damage_to_a_pdf_hides_a_marker_that_it_holds_in_the_clear() {
    let plain =
        b"6 0 obj <</Type /ObjStm /First 4 /Length 9>> stream\n7 0 [(a)]\nendstream endobj\n\
                  8 0 obj <</Subtype /Form /Filter [/ASCII85Decode /ASCIIHexDecode]>> stream\n\
                  87cURz~>\nendstream endobj\n9 0 obj <</Subtype /Form /Parent 2 0 R>> stream\n\
                  q BT /F 9 Tf 0 1 Td [(a\\101) 2 <0001>] TJ ET Q BI ID x EI \nendstream endobj";
    let whole = [
        &pdf("/Subtype /Type0 /ToUnicode 4 0 R", "<0001> Tj")[..],
        plain,
    ]
    .concat();
    let mut state = 1_u64;
    let mut below = |limit: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % limit
    };
    for _ in 0..1_000 {
        let mut file = whole.clone();
        for _ in 0..=below(8) {
            let (at, from) = (5 + below(file.len() - 5), below(whole.len() - 8));
            file.splice(at..at + below(2), whole[from..][..below(8)].iter().copied());
        }
        file.extend(format!("\n% {CYS}\n%%EOF").bytes());
        let mut unpacker = Unpacker::default();
        assert!(unpacker.unpack(&file) && unpacker.text.contains(CYS));
    }
}
