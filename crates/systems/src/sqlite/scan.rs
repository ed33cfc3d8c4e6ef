//! Makes one file equal to another, and says in which pages they differed.

use std::fs::File;
use std::ops::Range;
use std::{io, thread};

use super::bytes::{ReadAt, write_at};

/// A multiple of every page size, and small enough that two stay in the processor's cache.
const CHUNK_BYTES: u64 = 128 << 10;

const MIN_CHUNKS_PER_THREAD: u64 = 128;
const MAX_THREADS: u64 = 4;

/// Covers the first `length` bytes, and does not shorten `target`.
pub fn copy_differences(
    source: &File,
    target: &File,
    length: u64,
    page_size: usize,
) -> io::Result<Vec<u32>> {
    let chunks = length.div_ceil(CHUNK_BYTES);
    if chunks <= MIN_CHUNKS_PER_THREAD {
        return copy_chunks(source, target, 0..length, page_size);
    }
    let cores = thread::available_parallelism().map_or(1, |it| it.get() as u64);
    let share = chunks.div_ceil(cores.min(MAX_THREADS)) * CHUNK_BYTES;
    thread::scope(|scope| {
        let parts = (0..length).step_by(share as usize).map(|start| {
            let bytes = start..length.min(start + share);
            scope.spawn(move || copy_chunks(source, target, bytes, page_size))
        });
        let mut pages = Vec::new();
        for part in Vec::from_iter(parts) {
            pages.extend(part.join().expect("copying does not panic")?);
        }
        Ok(pages)
    })
}

fn copy_chunks(
    source: &File,
    target: &File,
    bytes: Range<u64>,
    page_size: usize,
) -> io::Result<Vec<u32>> {
    let size = CHUNK_BYTES.min(bytes.end - bytes.start) as usize;
    let (mut new, mut old, mut pages) = (vec![0; size], vec![0; size], Vec::new());
    for offset in bytes.step_by(CHUNK_BYTES as usize) {
        let new_length = source.fill(&mut new, offset)?;
        let old_length = target.fill(&mut old[..new_length], offset)?;
        let (new, old) = (&new[..new_length], &old[..old_length]);
        if new != old {
            write_at(target, new, offset)?;
            let (first, mut old) = (
                (offset / page_size as u64) as u32 + 1,
                old.chunks(page_size),
            );
            let numbered = (first..).zip(new.chunks(page_size));
            pages.extend(
                numbered
                    .filter(|it| Some(it.1) != old.next())
                    .map(|it| it.0),
            );
        }
    }
    Ok(pages)
}
