//! The resources. Each is a tool's answer to no arguments, so it is listed, limited and switched off with that tool.

pub(crate) struct Resource {
    pub uri: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    pub tool: &'static str,
}

pub(crate) const RESOURCES: &[Resource] = &[Resource {
    uri: "exhibit://health",
    name: "health",
    description: "The live state of each of the tenant's sources.",
    tool: "get_readiness",
}];
