//! Debezium's PartitionRouting.

use super::Transform;
use super::hash_code::hasher;
use crate::cell::Cell;
use crate::config::ConfigError;
use crate::record::{Expr, Node, Options, Outcome, Placement, Shape, ShapeError};

pub struct Routing {
    paths: Vec<String>,
    partitions: i32,
    murmur: bool,
}

impl Routing {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        let paths = options.required_list("partition.payload.fields")?;
        let partitions = options
            .number("partition.topic.num")?
            .filter(|count| *count > 0);
        let missing = || options.error("partition.topic.num", "must be the number of partitions");
        let functions = [("java", false), ("murmur", true)];
        Ok(Self {
            paths: paths.into_iter().map(str::to_owned).collect(),
            partitions: partitions.ok_or_else(missing)?,
            murmur: options.choice("partition.hash.function", &functions)? == Some(true),
        })
    }

    fn partition(&self, envelope: &Node) -> Result<Expr, ShapeError> {
        let changed = match envelope.constant_text("op").as_deref() {
            Some("d") => "before",
            _ => "after",
        };
        let mut hashes = Vec::new();
        for path in &self.paths {
            let step = |node: Node, name: &str| match name.trim() {
                "change" if node.schema.name == envelope.schema.name => node.extract(changed),
                name => node.extract(name),
            };
            let Some(mut node) = path.split('.').try_fold(envelope.clone(), step) else {
                continue;
            };
            // Connect's getter gives the default for a null, and rows must stay where they are.
            node.replace_nulls(Some(true));
            let (Some((_, value)), Some(hash)) = (node.as_leaf(), hasher(&node, self.murmur))
            else {
                let problem = format!("{path} is not a single value; choose other fields");
                return Err(ShapeError::new(problem));
            };
            hashes.push(
                value
                    .clone()
                    .map(move |cell, _| Ok(Cell::Int(hash(cell)?.into()))),
            );
        }
        let partitions = self.partitions;
        Ok(Expr::call(hashes, move |cells, _| {
            let hashes = cells.iter().filter_map(|cell| match cell {
                Cell::Int(hash) => Some(*hash as i32),
                _ => None,
            });
            let sum = hashes.reduce(i32::wrapping_add);
            let partition = sum.map(|sum| (sum & i32::MAX) % i32::MAX % partitions);
            Ok(partition.map_or(Cell::Null, |partition| Cell::Int(partition.into())))
        }))
    }
}

impl Transform for Routing {
    fn apply(&self, mut shape: Shape) -> Result<Outcome, ShapeError> {
        if let Some(envelope) = shape.envelope().cloned()
            && !matches!(shape.partition, Placement::Every)
        {
            let partition = self.partition(&envelope)?;
            if partition.as_constant() != Some(Cell::Null) {
                shape.partition = Placement::Fixed(partition);
            }
        }
        shape.keep()
    }

    fn works_in_place(&self) -> bool {
        true
    }
}
