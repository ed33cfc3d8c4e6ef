//! Holds the code to `ARCHITECTURE.md`: the crates' dependencies, the paths that it names, and no
//! import cycle inside a crate.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use regex::Regex;
use walkdir::WalkDir;

use crate::support::repository;

type Graph = BTreeMap<String, BTreeSet<String>>;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// Each pattern is used on hundreds of files, so it is compiled once.
fn compiled(pattern: &str) -> Arc<Regex> {
    static KNOWN: Mutex<BTreeMap<String, Arc<Regex>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap();
    let entry = known.entry(pattern.into());
    (entry.or_insert_with(|| Regex::new(pattern).unwrap().into())).clone()
}

/// The first group of each match.
fn captures(pattern: &str, text: &str) -> Vec<String> {
    let pattern = compiled(pattern);
    pattern.captures_iter(text).map(|it| it[1].into()).collect()
}

fn without(pattern: &str, text: &str) -> String {
    compiled(pattern).replace_all(text, "").into()
}

fn crates() -> Vec<(String, PathBuf)> {
    let folders = fs::read_dir(repository().join("crates")).unwrap();
    (folders.map(Result::unwrap))
        .map(|it| (it.file_name().into_string().unwrap(), it.path()))
        .collect()
}

#[test]
fn each_crate_uses_exactly_the_crates_that_the_map_lists() {
    let map = read("ARCHITECTURE.md");
    let table = map.split("\n## ").find(|it| it.starts_with("Crates"));
    let rows = table.unwrap().lines().filter(|it| it.starts_with("| `"));
    let listed: Vec<(String, BTreeSet<String>)> = rows
        .map(|row| {
            let cells: Vec<&str> = row.split('|').collect();
            let names = |cell: usize| captures(r"`(\w+)`", cells[cell]);
            (names(1).remove(0), names(3).into_iter().collect())
        })
        .collect();
    for (index, (name, uses)) in listed.iter().enumerate() {
        let mut above = listed[..index].iter().map(|(name, _)| name);
        assert_eq!(above.find(|it| uses.contains(*it)), None, "{name} uses it");
    }

    let actual = crates().into_iter().map(|(name, folder)| {
        let manifest = read(folder.join("Cargo.toml"));
        let shipped = without(r"\[dev-dependencies\]\n(.+\n)*", &manifest);
        let uses = captures(r"(?m)^rigorrun-(\w+)", &shipped);
        (name, uses.into_iter().collect())
    });
    assert_eq!(Graph::from_iter(actual), Graph::from_iter(listed));
}

#[test]
fn every_path_in_the_map_exists() {
    let paths = captures(
        r"`((?:crates|scripts|examples)/[^` ]*)",
        &read("ARCHITECTURE.md"),
    );
    assert!(!paths.is_empty());
    let missing = paths.iter().filter(|it| !repository().join(it).exists());
    assert_eq!(Vec::from_iter(missing), Vec::<&String>::new());
}

#[test]
fn no_crate_has_an_import_cycle_between_its_top_level_modules() {
    for (name, folder) in crates() {
        let source = folder.join("src");
        let files = WalkDir::new(&source).into_iter().map(Result::unwrap);
        let files = files.filter_map(|it| {
            let path = it.path().strip_prefix(&source).ok()?.to_str()?;
            Some((path.strip_suffix(".rs")?.to_owned(), read(it.path())))
        });
        let graph = imports(files.collect());
        let found = on_a_cycle(&graph);
        assert!(found.is_empty(), "in {name}: {found:?}");
    }
}

#[test]
fn a_cycle_is_found_through_a_re_export_a_group_and_super() {
    let files = [
        ("lib", "mod a; mod b; mod c; mod d; pub use b::{B, Other};"),
        ("a", "use crate::{B, d::{self, c}};"),
        ("b/mod", "mod inner; // crate::a"),
        (
            "b/inner",
            "use super::Local; fn f() { super::super::c::g() }",
        ),
        ("c", "use super::a::A;"),
        ("d", ""),
    ];
    let graph = imports(files.map(|(path, text)| (path.into(), text.into())).into());
    assert_eq!(on_a_cycle(&graph), ["a", "b", "c"]);
}

/// Which top-level modules each one names, outside comments and inline tests. What the crate's
/// root defines itself counts as the module `root`.
fn imports(mut files: BTreeMap<String, String>) -> Graph {
    for text in files.values_mut() {
        *text = without(r"//.*|(?s:#\[cfg\(test\)\]\nmod tests \{.*)", text);
    }
    let root = files.remove("lib").or(files.remove("main")).unwrap();
    let modules = captures(r"\bmod (\w+);", &root);
    let re_export = r"pub(?:\(crate\))? use (?:crate::)?([^;]*);";
    let mut homes = BTreeMap::new();
    for path in captures(re_export, &root) {
        let names = captures(r"(\w+)", &path);
        homes.extend(names.iter().map(|it| (it.clone(), names[0].clone())));
    }
    homes.extend(modules.iter().map(|it| (it.clone(), it.clone())));

    let named_by_root = captures(
        r"(?:^|[^:\w])(?:crate::)?(\w+)::",
        &without(re_export, &root),
    );
    let named_by_root = named_by_root.into_iter().filter(|it| modules.contains(it));
    let mut graph = Graph::from([("root".into(), named_by_root.collect())]);
    for (path, text) in &files {
        let steps: Vec<&str> = path.split('/').filter(|it| *it != "mod").collect();
        let up = "super::".repeat(steps.len());
        let from_root = format!(r"[^:\w](?:crate::|{up})(\w+|\{{[^;]*\}})");
        let names = captures(&from_root, &format!(" {text}"))
            .into_iter()
            .flat_map(|it| captures(r"(?:^\{?|,)\s*(\w+)", &without(r"::\{[^{}]*\}", &it)));
        let targets = names.map(|name| homes.get(&name).cloned().unwrap_or("root".into()));
        graph.entry(steps[0].into()).or_default().extend(targets);
    }
    graph
}

/// The modules that lead back to themselves through another.
fn on_a_cycle(graph: &Graph) -> Vec<&String> {
    let imported = |by: &String| Vec::from_iter(graph.get(by).into_iter().flatten());
    let leads_back = |start: &&String| {
        let (mut seen, mut next) = (BTreeSet::new(), imported(start));
        next.retain(|it| it != start);
        while let Some(module) = next.pop() {
            if seen.insert(module) {
                next.extend(imported(module));
            }
        }
        seen.contains(start)
    };
    graph.keys().filter(leads_back).collect()
}
