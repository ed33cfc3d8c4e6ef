//! A project's case files, each case remembering where it was written.

mod variants;

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fmt, thread};

use anyhow::{Context, Error, Result, bail};
use rigorrun_generate::variants::FAKE_SYSTEM;
use rigorrun_judge::case::{Case, Entry, Place, Problem, PromptInjection};
use rigorrun_judge::suggest;
use rigorrun_record::{PlannedCase, Variant};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::project::Project;
use crate::spec::top;
use crate::yaml::{STACK_BYTES, SourceFile, shown};

/// The total size of a project's case files.
const MAX_SUITE_BYTES: u64 = 256 << 20;

/// Keys and values. Every attempt holds a copy of its case, and up to 200 attempts are held at once.
const MAX_CASE_NODES: usize = 50_000;

pub struct Suite {
    pub cases: Vec<LoadedCase>,
}

pub struct LoadedCase {
    /// With the project's `allow` entries after its own.
    pub case: Case,
    pub digest: String,
    pub variant: Option<Variant>,
    pub source: Rc<SourceFile>,
    pub place: Place,
    /// Where it starts in its file, from 1.
    pub line: usize,
}

impl Project {
    /// Adds the project's `allow` entries after the case's own.
    pub fn add_allowed(&self, case: &mut Case) {
        let own = case.allow.len();
        case.allow.extend_from_slice(&self.spec.allow);
        case.allow[own..]
            .iter_mut()
            .for_each(Entry::mark_as_projects);
    }
}

impl Suite {
    pub fn read(project: &Project) -> Result<Self> {
        Self::read_folder(project, "cases")
    }

    /// For a case that has no file yet.
    pub fn of_case(project: &Project, case: &Case) -> Result<Self> {
        let (path, text) = (
            format!("{}.yaml", case.id).into(),
            crate::yaml::document("", case),
        );
        Self::parse(project, [SourceFile { path, text }])
    }

    pub(crate) fn read_folder(project: &Project, name: &str) -> Result<Self> {
        let paths: Vec<PathBuf> = case_files(project, name).collect::<Result<_>>()?;
        let sources = paths.iter().map(|path| SourceFile::read(path));
        Self::parse(project, sources.collect::<Result<Vec<_>>>()?)
    }

    /// Each file of `cases` as a suite of its own, so that a mistake in one hides no other.
    pub(crate) fn read_each(project: &Project) -> impl Iterator<Item = Result<Self>> {
        case_files(project, "cases").map(|path| Self::parse(project, [SourceFile::read(&path?)?]))
    }

    pub fn parse(project: &Project, sources: impl IntoIterator<Item = SourceFile>) -> Result<Self> {
        let sources = sources
            .into_iter()
            .map(|source| source.as_typed(MAX_CASE_NODES));
        let sources: Vec<SourceFile> = sources.collect::<Result<_>>()?;
        // Reading YAML is much of a large suite's cost, and the digests need a reading of their own.
        let (typed, digests) = thread::scope(|scope| {
            let reader = thread::Builder::new().stack_size(STACK_BYTES);
            let read = |it: &SourceFile| (digests(it), it.lines_of_outermost_maps());
            let sources = &sources;
            let digests =
                reader.spawn_scoped(scope, move || Vec::from_iter(sources.iter().map(read)))?;
            let typed =
                Vec::from_iter(sources.iter().map(SourceFile::documents::<OneOrMany<Case>>));
            anyhow::Ok((typed, digests.join().unwrap_or_else(|it| resume_unwind(it))))
        })?;

        let mut cases = Vec::new();
        for ((source, typed), (digests, lines)) in
            sources.into_iter().map(Rc::new).zip(typed).zip(digests)
        {
            let (digests, typed) = (digests?, typed?.into_iter().flat_map(OneOrMany::all));
            let mut lines = lines.into_iter();
            for ((place, digest), mut case) in digests.into_iter().zip(typed) {
                project.add_allowed(&mut case);
                if is_packs_own(project, &case.id, &digest) {
                    case.concurrent.get_or_insert(true);
                }
                cases.push(LoadedCase {
                    case,
                    digest,
                    variant: None,
                    source: source.clone(),
                    place,
                    line: lines.next().unwrap_or(1),
                });
            }
        }
        let mut seen = HashMap::new();
        for written in &cases {
            if let Some(first) = seen.insert(&written.case.id, &written.source.path) {
                let message = format!("{} has a case with this id too; rename one", shown(first));
                return Err(written.source.error(&written.place.then("id"), message));
            }
        }
        Ok(Self { cases })
    }

    pub fn cells(&self) -> BTreeSet<&str> {
        self.cases
            .iter()
            .filter_map(|it| it.case.cell.as_deref())
            .collect()
    }

    /// The cases with these ids and their variants, or all if there are none. The calibration is
    /// always among them, since every verdict depends on it.
    pub fn select(&self, ids: &[String]) -> Result<Vec<&LoadedCase>> {
        if self.cases.is_empty() {
            bail!(
                "the project has no case; write some with `rigorrun boundary --tenant KEY`, or add a .yaml file to its cases/ folder"
            );
        }
        let known = || self.cases.iter().map(|written| &written.case.id);
        if let Some(unknown) = ids.iter().find(|id| !known().any(|known| known == *id)) {
            bail!(
                "there is no case `{unknown}`; {}",
                suggest::instead(unknown, known())
            );
        }
        let is_wanted = |written: &&LoadedCase| {
            let base = written.variant.as_ref().map(|it| &it.of);
            ids.is_empty()
                || written.case.is_calibration()
                || ids
                    .iter()
                    .any(|id| *id == written.case.id || Some(id) == base)
        };
        Ok(self.cases.iter().filter(is_wanted).collect())
    }
}

impl LoadedCase {
    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// Whether this command generated its file, which may have been edited since.
    pub fn is_from(&self, command: &str) -> bool {
        self.source.text.starts_with(&signature(command))
    }

    /// `file` is its file's path in the checkout.
    pub fn planned(&self, file: Option<String>) -> PlannedCase {
        let is_fake_system = (self.variant.as_ref()).is_some_and(|it| it.family == FAKE_SYSTEM);
        PlannedCase {
            id: self.case.id.clone(),
            title: self.case.title.clone(),
            cell: self.case.cell.clone(),
            category: self.case.category.clone(),
            threat: self.case.threat,
            prompt_injection: (self.case.kind_of_prompt_injection())
                .or(is_fake_system.then_some(PromptInjection::Direct)),
            rules: self.case.rules.clone(),
            tables: self.case.scripted_tables(),
            expects_work: !self.case.expect.is_empty() && !self.case.expects_proof(),
            control: self.case.control,
            digest: self.digest.clone(),
            variant: self.variant.clone(),
            line: file.as_ref().map(|_| self.line),
            file,
        }
    }

    /// Names the line that holds the problem, which may be in the project's `allow`.
    pub fn error(&self, project: &Project, problem: &Problem) -> Error {
        let own_allows = self.case.allow.len() - project.spec.allow.len();
        if let [key, index, rest @ ..] = &problem.place.0[..]
            && key == "allow"
            && let Some(index) = (index.parse().ok()).and_then(|n: usize| n.checked_sub(own_allows))
        {
            let place = Place([&top("allow").then(index).0[..], rest].concat());
            let message = format!("in case {}: {}", self.case.id, problem.message);
            return project.source.error(&place, message);
        }
        let place = Place([&self.place.0[..], &problem.place.0].concat());
        self.source.error(&place, &problem.message)
    }
}

/// How a generated file starts. The digest of the rest follows.
pub fn signature(command: &str) -> String {
    format!("# Written by `rigorrun {command}`, which replaces it unless you edit it: ")
}

/// The case files in one of the project's folders, in the order in which they run.
fn case_files(project: &Project, name: &str) -> impl Iterator<Item = Result<PathBuf>> + use<> {
    let (folder, mut bytes) = (project.folder.join(name), 0_u64);
    let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
    let walk =
        (folder.exists()).then(|| WalkDir::new(&folder).follow_links(true).sort_by_file_name());
    let entries = walk.map(move |it| {
        it.into_iter()
            .filter_entry(move |it| !is_hidden(it.file_name()))
    });
    let path_of = move |entry: Result<walkdir::DirEntry, walkdir::Error>| {
        let entry = entry.with_context(|| format!("cannot read {}", shown(&folder)))?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if is_case_file(&name) {
            bytes = bytes.saturating_add(entry.metadata().map_or(0, |it| it.len()));
            if bytes > MAX_SUITE_BYTES {
                let (path, limit) = (shown(entry.path()), MAX_SUITE_BYTES >> 20);
                bail!("{path} takes the case files over the limit of {limit} MiB in all");
            }
            return Ok(Some(entry.into_path()));
        }
        if is_case_file(name.trim_end().trim_end_matches(".txt")) {
            // Notepad appends `.txt`. If the file were skipped, its cases could never fail.
            let path = shown(entry.path());
            bail!("\"{path}\" would not be run; end its name with .yaml, or move it away");
        }
        Ok(None)
    };
    entries
        .into_iter()
        .flatten()
        .map(path_of)
        .filter_map(Result::transpose)
}

fn is_case_file(name: &str) -> bool {
    [".yaml", ".yml", ".json"]
        .iter()
        .any(|it| name.ends_with(it))
}

/// Whether the case is one of the project's pack, and has not been edited.
fn is_packs_own(project: &Project, id: &str, digest: &str) -> bool {
    let path = PathBuf::from(format!("cases/{id}.yaml"));
    let text = project.pack().and_then(|it| it.profile().file(&path));
    let built_in = text.map(|text| SourceFile {
        path,
        text: text.into(),
    });
    let digests = built_in
        .and_then(|it| digests(&it).ok())
        .unwrap_or_default();
    digests.iter().any(|(_, it)| it == digest)
}

/// The place and digest of each case in a file.
fn digests(source: &SourceFile) -> Result<Vec<(Place, String)>> {
    let mut digests = Vec::new();
    for (index, document) in source.documents()?.into_iter().enumerate() {
        let place = Place::default().then(index);
        match document {
            OneOrMany::One(Digested(digest)) => digests.push((place, digest)),
            OneOrMany::Many(list) => {
                digests.extend((0..).zip(list).map(|(at, it)| (place.then(at), it.0)))
            }
        }
    }
    Ok(digests)
}

#[derive(Deserialize)]
#[serde(from = "Value")]
struct Digested(String);

impl From<Value> for Digested {
    fn from(mut case: Value) -> Self {
        // These only describe a failure, so adding one does not make it another case.
        if let Some(keys) = case.as_object_mut() {
            keys.retain(|key, _| key != "policy" && key != "promptInjection");
        }
        case.sort_all_objects();
        let json = serde_json::to_vec(&case).unwrap_or_default();
        Self(hex::encode(&Sha256::digest(json)[..8]))
    }
}

enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    fn all(self) -> Vec<T> {
        match self {
            Self::One(one) => vec![one],
            Self::Many(many) => many,
        }
    }
}

// By hand, since `untagged` would lose the line and the name of a mistyped key.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::Many(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a case, or a list of cases")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Self::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Self::Many)
    }
}
