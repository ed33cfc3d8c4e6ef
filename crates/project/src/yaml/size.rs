//! Counts a YAML file's keys and values as they are parsed, before any of them is built.

use std::collections::HashMap;

use serde_saphyr::granit_parser::Event;

use super::{MAX_NODES, too_many_nodes};

/// An alias counts as all that it stands for.
#[derive(Default)]
pub(super) struct NodeCounter {
    max_in_map: usize,
    nodes: usize,
    /// For each map or list that is being read, its anchor, and the count before it.
    open: Vec<(usize, usize)>,
    /// The depth of the outermost map that is being read.
    outer_map: Option<usize>,
    anchors: HashMap<usize, usize>,
}

impl NodeCounter {
    /// `max_in_map` is for each outermost map: a case, or a project.
    pub fn new(max_in_map: usize) -> Self {
        Self {
            max_in_map,
            ..Self::default()
        }
    }

    pub fn add(&mut self, event: &Event) -> Result<(), String> {
        match event {
            Event::MappingStart { anchor_id, .. } | Event::SequenceStart { anchor_id, .. } => {
                if matches!(event, Event::MappingStart { .. }) {
                    self.outer_map.get_or_insert(self.open.len());
                }
                self.open.push((*anchor_id, self.nodes));
                self.nodes += 1;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                // Anchors are numbered from 1.
                if let Some((anchor @ 1.., before)) = self.open.pop() {
                    self.anchors.insert(anchor, self.nodes - before);
                }
                self.outer_map.take_if(|depth| *depth == self.open.len());
            }
            Event::Scalar { .. } => self.nodes += 1,
            Event::Alias { anchor_id, .. } => {
                self.nodes += self.anchors.get(anchor_id).unwrap_or(&1)
            }
            _ => {}
        }
        let in_map = self
            .outer_map
            .map_or(0, |depth| self.nodes - self.open[depth].1);
        if self.nodes > MAX_NODES {
            Err(too_many_nodes())
        } else if in_map > self.max_in_map {
            Err(format!(
                "this is over the limit of {} keys and values, with aliases written out; shorten it",
                self.max_in_map
            ))
        } else {
            Ok(())
        }
    }
}
