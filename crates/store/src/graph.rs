//! The graph of rules, stories, tasks, modules, decisions, pull requests, handoffs and hypotheses.

use serde_json::json;
use sqlx::query_scalar;

use super::index::index_key;
use super::{Result, Source, Store, Tx, json_rows, to_column};
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::knowledge::{Node, NodeKind, Relation};

impl Tx<'_> {
    /// `names` has the names of the sources, as `json_rows` writes them.
    pub(crate) async fn replace_graph(&mut self, index: &str, sources: &[Source], names: &str) -> Result<()> {
        let mut nodes = Vec::new();
        let mut edges = Vec::new();
        for Source { name, graph, .. } in sources {
            nodes.extend(graph.nodes.iter().map(|node| (name, &node.id, node.kind, json!(node).to_string())));
            edges.extend(graph.edges.iter().map(|(tail, relation, head)| (name, tail, relation, head)));
        }
        for delete in [
            "DELETE FROM nodes WHERE shelf = $1 AND source IN (SELECT value ->> 0 FROM {rows})",
            "DELETE FROM edges WHERE shelf = $1 AND source IN (SELECT value ->> 0 FROM {rows})",
        ] {
            self.for_rows(delete, index, names).await?;
        }
        let insert = "INSERT INTO nodes SELECT $1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM {rows}";
        self.for_rows(insert, index, &json_rows(nodes)).await?;
        let insert = "INSERT INTO edges SELECT $1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM {rows}";
        self.for_rows(insert, index, &json_rows(edges)).await
    }
}

impl Store {
    pub async fn nodes_of(&self, repo: &RepoKey, kind: NodeKind) -> Result<Vec<Node>> {
        self.nodes("SELECT body FROM nodes WHERE shelf = $1 AND kind = $2", repo, &[&to_column(kind)]).await
    }

    /// Lists the pull requests that changed a file, or anything in a folder. Each part of `path` ends with a slash.
    pub async fn changers(&self, repo: &RepoKey, path: &str) -> Result<Vec<Node>> {
        let select = "SELECT body FROM nodes WHERE shelf = $1 AND id IN (
            SELECT tail FROM edges WHERE shelf = $1 AND relation = $2 AND substr(head || '/', 1, length($3)) = $3)";
        self.nodes(select, repo, &[&to_column(Relation::Changes), path]).await
    }

    /// Lists all that a node rests on, however far back.
    pub async fn reasons(&self, repo: &RepoKey, id: &str) -> Result<Vec<Node>> {
        let select = "WITH RECURSIVE reached (id) AS (
                SELECT head FROM edges WHERE shelf = $1 AND relation = $2 AND tail = $3
                UNION SELECT head FROM edges JOIN reached ON tail = reached.id WHERE shelf = $1 AND relation = $2
            ) SELECT body FROM nodes WHERE shelf = $1 AND id IN (SELECT id FROM reached)";
        self.nodes(select, repo, &[&to_column(Relation::RestsOn), id]).await
    }

    /// The nodes are sorted by kind, and then the oldest first.
    async fn nodes(&self, select: &'static str, repo: &RepoKey, parameters: &[&str]) -> Result<Vec<Node>> {
        let mut select = query_scalar(select).bind(index_key(repo));
        for parameter in parameters {
            select = select.bind(*parameter);
        }
        let bodies: Vec<String> = select.fetch_all(&self.reader).await?;
        let mut nodes =
            bodies.iter().map(|body| serde_json::from_str(body)).collect::<serde_json::Result<Vec<Node>>>()?;
        nodes.sort_by(|one, other| (one.kind, &one.at, &one.id).cmp(&(other.kind, &other.at, &other.id)));
        Ok(nodes)
    }
}
