//! Debezium's ExtractChangedRecordState.

use super::Transform;
use crate::record::{Elements, Expr, Node, Options, Outcome, Shape, ShapeError, Type};

pub struct Changed {
    /// Each header's name, and whether it lists the fields that changed or the others.
    headers: Vec<(String, bool)>,
}

impl Changed {
    pub fn new(options: &Options) -> Self {
        let settings = [
            ("header.changed.name", true),
            ("header.unchanged.name", false),
        ];
        let header = |(setting, changed)| Some((options.get(setting)?.to_owned(), changed));
        let headers = settings.into_iter().filter_map(header).collect();
        Self { headers }
    }
}

impl Transform for Changed {
    fn apply(&self, mut shape: Shape) -> Result<Outcome, ShapeError> {
        let Some(envelope) = shape.envelope().cloned().or(shape.deleted.clone()) else {
            return shape.keep();
        };
        let image = |name| envelope.extract(name).filter(|row| !row.is_always_null());
        let mut differences = Vec::new();
        if let (Some(before), Some(after)) = (image("before"), image("after")) {
            for (old, new) in before.fields().iter().zip(after.fields()) {
                differences.push((new.name.clone(), new.node.differs_from(&old.node)));
            }
        }
        for (header, changed) in &self.headers {
            let element = |(name, differs): &(String, Expr)| {
                let listed = differs
                    .clone()
                    .choose(Expr::bool(*changed), Expr::bool(!changed));
                (listed, Node::text(name).optional())
            };
            let elements = Elements::Listed(differences.iter().map(element).collect());
            let item = Node::leaf(Type::String, Expr::NULL).optional();
            shape.add_header(header, Node::array(item, elements).optional().named(header));
        }
        shape.keep()
    }

    fn works_in_place(&self) -> bool {
        true
    }
}
