use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// Links are written `child>parent`. A name that starts with `bait` is ours, and one that starts
/// with `new` had its links from the start. `org`, `plan` and `user` have the roles that they say.
fn graph(links: &str) -> (Graph, Vec<&str>) {
    let pairs = links
        .split_whitespace()
        .map(|it| it.split_once('>').unwrap());
    let names = BTreeSet::from_iter(pairs.clone().flat_map(|(a, b)| [a, b]));
    let names = Vec::from_iter(names);
    let node = |name: &&str| Node {
        origin: if name.starts_with("bait") {
            Origin::Bait
        } else {
            Origin::Other
        },
        is_owner: name.contains("org") || name.contains("user"),
        ..Node::default()
    };
    let edge = |(child, parent): (&str, &str)| Edge {
        child: names.binary_search(&child).unwrap(),
        parent: names.binary_search(&parent).unwrap(),
        role: match parent {
            "org" | "plan" => Role::Context,
            _ if parent.contains("user") => Role::Author,
            "owner" | "bait_previous" => Role::Associate,
            _ => Role::Subject,
        },
        is_original: child.starts_with("new"),
        is_nullable: !child.ends_with('!'),
    };
    let (nodes, edges) = (names.iter().map(node).collect(), pairs.map(edge).collect());
    (Graph { nodes, edges }, names)
}

fn deleted(plan: &Plan) -> BTreeSet<usize> {
    plan.delete
        .iter()
        .flat_map(|unit| unit.rows.clone())
        .collect()
}

#[track_caller]
fn check(links: &str, force: bool, goes: &str) {
    let (graph, names) = graph(links);
    let found = Vec::from_iter(
        deleted(&plan(&graph, force))
            .into_iter()
            .map(|it| names[it]),
    );
    assert_eq!(found.join(" "), goes, "{links}");
}

#[test]
fn a_row_goes_only_if_it_exists_for_bait_alone() {
    for (links, goes) in [
        (
            "bait>org new_note>bait new_note>org new_note>user new_note>plan",
            "bait new_note",
        ),
        (
            "bait>event new_note>bait new_note>event new_file>new_note",
            "bait new_file new_note",
        ),
        ("bait>new_note new_note>bait", "bait new_note"),
        (
            "bait_line>bait bait_line>product new_entry>bait new_entry>product",
            "bait bait_line new_entry",
        ),
        (
            "bait_line>bait bait_line>product new_entry>bait new_entry>other",
            "bait_line",
        ),
        (
            "bait_user>org new_visit>bait_user new_visit>org",
            "bait_user new_visit",
        ),
        (
            "bait>bait_parent bait_line>bait new_note>bait old>bait",
            "bait_line new_note",
        ),
        ("new_merge>bait new_merge>order", ""),
        (
            "new_invoice>bait new_line>new_invoice new_line>order new_payment>new_invoice",
            "",
        ),
        (
            "new_invoice>bait order>new_invoice new_payment>new_invoice",
            "",
        ),
        (
            "bait_a>event bait_b>org new_note>bait_b new_note>event",
            "bait_a",
        ),
        ("new_ticket>bait_user new_ticket>user", ""),
        ("new_invoice>bait new_invoice>owner", ""),
        ("new_order>bait_previous new_order>user", ""),
        ("bait>owner new_note>bait new_note>owner", "bait new_note"),
    ] {
        check(links, false, goes);
    }
}

#[test]
fn a_row_that_a_real_parent_identifies_is_that_parents() {
    let (mut graph, names) = graph("bait>org new_totals>bait new_totals>org");
    assert_eq!(names, ["bait", "new_totals", "org"]);
    graph.nodes[1].identified_by = vec![vec![0, 2]];
    assert_eq!(deleted(&plan(&graph, false)), [0, 1].into());
    graph.nodes[1].identified_by = vec![vec![2]];
    assert_eq!(plan(&graph, false).held, [(0, Some(1))]);
}

#[test]
fn force_takes_what_hangs_on_bait_but_no_real_row_with_a_life_of_its_own() {
    for (links, goes) in [
        ("old>bait", "bait old"),
        (
            "new_invoice>bait new_line>new_invoice new_line>order",
            "bait new_invoice new_line",
        ),
        ("new_invoice>bait order>new_invoice", "bait new_invoice"),
        ("customer>bait order>customer", "bait"),
        ("thread!>bait post!>thread!", "bait post! thread!"),
        ("user>bait", "bait"),
        ("user!>bait", ""),
    ] {
        check(links, true, goes);
    }
}

fn random_graph(random: &mut StdRng) -> Graph {
    let size = random.random_range(1..12);
    let origins = [
        Origin::Bait,
        Origin::Bait,
        Origin::SideEffect,
        Origin::Other,
        Origin::Other,
        Origin::Other,
    ];
    let node = |_| Node {
        origin: origins[random.random_range(0..origins.len())],
        is_owner: random.random_bool(0.1),
        is_pinned: random.random_bool(0.03),
        identified_by: Vec::new(),
    };
    let nodes = (0..size).map(node).collect();
    let edges = 0..random.random_range(0..2 * size);
    let edge = |_| Edge {
        child: random.random_range(0..size),
        parent: random.random_range(0..size),
        role: [Role::Subject, Role::Author, Role::Associate, Role::Context]
            [random.random_range(0..4)],
        is_original: random.random_bool(0.7),
        is_nullable: random.random_bool(0.5),
    };
    Graph {
        nodes,
        edges: edges.map(edge).collect(),
    }
}

#[test]
fn no_plan_leaves_a_link_dangling_deletes_an_old_row_or_keeps_bait_without_cause() {
    let (mut new_rows_gone, mut bait_held, mut unlinked) = (0, 0, 0);
    for (seed, force) in (0..5_000).flat_map(|seed| [(seed, false), (seed, true)]) {
        let graph = random_graph(&mut StdRng::seed_from_u64(seed));
        let plan = plan(&graph, force);
        let goes = deleted(&plan);
        let unit = |row: usize| plan.delete.iter().position(|it| it.rows.contains(&row));
        for (at, edge) in graph.edges.iter().enumerate() {
            let is_unlinked = plan.unlink.contains(&at);
            assert!(!is_unlinked || (force && edge.is_nullable), "seed {seed}");
            let is_cut = !goes.contains(&edge.child) && goes.contains(&edge.parent);
            assert!(!is_unlinked || is_cut, "seed {seed}: a needless null");
            if let Some(parent) = unit(edge.parent).filter(|_| !is_unlinked) {
                let child = unit(edge.child).unwrap_or_else(|| panic!("seed {seed}: it dangles"));
                let is_lower = plan.delete[child].level < plan.delete[parent].level;
                assert!(
                    child == parent || (child < parent && is_lower),
                    "seed {seed}"
                );
            }
        }
        for (row, node) in graph.nodes.iter().enumerate() {
            let is_new = graph
                .edges
                .iter()
                .any(|it| it.child == row && it.is_original);
            let is_old = node.origin == Origin::Other && !is_new;
            let must_stay = node.is_pinned || (is_old && (!force || node.is_owner));
            assert!(!(must_stay && goes.contains(&row)), "seed {seed}");
            new_rows_gone += usize::from(node.origin == Origin::Other && goes.contains(&row));
            if node.origin == Origin::Bait && !goes.contains(&row) {
                // Whatever holds bait is held in turn, down to a row that is not bait.
                let mut holder = row;
                while let Some(&(_, Some(next))) = plan.held.iter().find(|it| it.0 == holder) {
                    assert!(
                        graph
                            .edges
                            .iter()
                            .any(|it| (it.child, it.parent) == (next, holder))
                    );
                    holder = next;
                }
                let cause = &graph.nodes[holder];
                assert!(
                    cause.is_pinned || cause.origin != Origin::Bait,
                    "seed {seed}"
                );
                assert!(!goes.contains(&holder), "seed {seed}");
                bait_held += 1;
            }
        }
        unlinked += plan.unlink.len();
    }
    assert!(new_rows_gone.min(bait_held).min(unlinked) > 200);
}
