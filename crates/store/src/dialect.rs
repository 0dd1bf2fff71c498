//! The few things that the two databases spell differently.

use std::sync::Once;

use sqlx::AssertSqlSafe;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

/// Each entry is a placeholder, then what it stands for in SQLite, then what it stands for in PostgreSQL.
const SPELLINGS: [[&str; 3]; 14] = [
    ["{now}", "CAST(unixepoch('subsec') * 1000 AS BIGINT)", "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)"],
    ["{skip_locked}", "", "FOR UPDATE SKIP LOCKED"],
    ["{bytes}", "BLOB", "BYTEA"],
    ["{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT", "BIGSERIAL PRIMARY KEY"],
    // The second parameter is a JSON list of lists, each of which becomes a row's `value`.
    ["{rows}", "json_each($2)", "json_array_elements(CAST($2 AS json))"],
    ["{row_payload}", "CAST(value ->> 5 AS BLOB)", "convert_to(value ->> 5, 'UTF8')"],
    [
        "{full_text}",
        "CREATE VIRTUAL TABLE chunk_words USING fts5(terms, content = chunks, content_rowid = id, detail = none, columnsize = 0);
        CREATE TRIGGER chunk_added AFTER INSERT ON chunks BEGIN
            INSERT INTO chunk_words (rowid, terms) VALUES (new.id, new.terms); END;
        CREATE TRIGGER chunk_removed AFTER DELETE ON chunks BEGIN
            INSERT INTO chunk_words (chunk_words, rowid, terms) VALUES ('delete', old.id, old.terms); END",
        "ALTER TABLE chunks ADD words tsvector GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED;
        CREATE INDEX chunks_by_words ON chunks USING gin (words) WITH (fastupdate = off)",
    ],
    [
        "{matching}",
        "id IN (SELECT rowid FROM chunk_words WHERE chunk_words MATCH replace(replace($2, '|', 'OR'), '&', 'AND') ORDER BY rowid LIMIT $3)",
        // The subquery hides the terms from the planner, so it always uses the index. The rows come in the order in
        // which they are stored: to sort them would take reading all that have a common term.
        "words @@ (SELECT CAST($2 AS tsquery))",
    ],
    // These types are PostgreSQL's own, so only a search by meaning needs pgvector.
    ["{bits}", "BLOB", "VARBIT"],
    ["{floats}", "BLOB", "REAL[]"],
    ["{row_sketch}", "unhex(value ->> 1)", "CAST('x' || (value ->> 1) AS VARBIT)"],
    ["{row_vector}", "vec_f32(value ->> 1)", "CAST(CAST(value ->> 1 AS vector) AS REAL[])"],
    ["{hamming}", "vec_distance_hamming(vec_bit(sketch), vec_bit((SELECT unhex($3))))", "sketch <~> (SELECT CAST('x' || $3 AS VARBIT))"],
    ["{cosine}", "vec_distance_cosine(vector, (SELECT vec_f32($1)))", "CAST(vector AS vector) <=> (SELECT CAST($1 AS vector))"],
];

impl Dialect {
    /// Fills in the placeholders of a query.
    pub(crate) fn sql(self, sql: &'static str) -> AssertSqlSafe<String> {
        #[cfg(feature = "testing")]
        let sql = super::test_hooks::rewrite(sql);
        let mut spelled = sql.to_string();
        for [placeholder, sqlite, postgres] in SPELLINGS {
            if spelled.contains(placeholder) {
                let spelling = match self {
                    Self::Sqlite => sqlite,
                    Self::Postgres => postgres,
                };
                spelled = spelled.replace(placeholder, spelling);
            }
        }
        AssertSqlSafe(spelled)
    }
}

/// Installs the drivers, and sqlite-vec for every SQLite connection from now on.
pub(crate) fn install() {
    use libsqlite3_sys::{sqlite3, sqlite3_api_routines, sqlite3_auto_extension};
    type EntryPoint =
        unsafe extern "C" fn(*mut sqlite3, *mut *mut std::ffi::c_char, *const sqlite3_api_routines) -> std::ffi::c_int;
    static ONCE: Once = Once::new();
    sqlx::any::install_default_drivers();
    // SAFETY: the crate declares this C function with no parameters; it has those of every extension's entry point.
    ONCE.call_once(|| unsafe {
        sqlite3_auto_extension(Some(std::mem::transmute::<unsafe extern "C" fn(), EntryPoint>(
            sqlite_vec::sqlite3_vec_init,
        )));
    });
}
