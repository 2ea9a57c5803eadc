//! Many rows in one statement. The server spends far more on starting and answering a statement than on one row.
//!
//! Each parameter becomes an array with a value for each row, and the statement selects from those arrays.

use crate::backend::{Element, Value};

/// Statements that each write one row, gathered by their text.
#[derive(Default)]
pub(super) struct Batches(Vec<(&'static str, Vec<Vec<Value>>)>);

impl Batches {
    pub(super) fn add(&mut self, sql: &'static str, params: Vec<Value>) {
        match self.0.iter_mut().find(|(text, _)| *text == sql) {
            Some((_, rows)) => rows.push(params),
            None => self.0.push((sql, vec![params])),
        }
    }

    pub(super) fn into_statements(self) -> impl Iterator<Item = (String, Vec<Value>)> {
        self.0.into_iter().map(|(sql, mut rows)| match rows.len() {
            1 => (sql.to_owned(), rows.remove(0)),
            _ => for_all(sql, rows),
        })
    }
}

/// `sql` is `INSERT … VALUES (…) …` or `UPDATE … WHERE key = $1`.
fn for_all(sql: &str, rows: Vec<Vec<Value>>) -> (String, Vec<Value>) {
    let (mut names, mut arrays, mut params, mut stand_ins) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for column in columns(rows) {
        // A column of nothing but NULLs has no type of its own, and takes that of its place.
        let Some(element) = column.iter().find_map(Element::of) else {
            stand_ins.push("NULL".to_owned());
            continue;
        };
        params.push(Value::List(element, column));
        let name = format!("p{}", params.len());
        // A planner that sees an array's length plans anew for each one, so it is behind a subquery.
        arrays.push(format!("(SELECT ${0}::{1}[])::{1}[]", params.len(), type_name(element)));
        names.push(name.clone());
        stand_ins.push(name);
    }
    // From the last, so that `$1` is not found in `$10`.
    let numbered = stand_ins.iter().enumerate().rev();
    let sql = numbered.fold(sql.to_owned(), |sql, (index, name)| sql.replace(&format!("${}", index + 1), name));
    let from = format!("FROM unnest({}) AS batch ({})", arrays.join(", "), names.join(", "));
    if let Some((start, rest)) = sql.split_once("VALUES (") {
        return (format!("{start}SELECT {}", rest.replacen(')', &format!(" {from}"), 1)), params);
    }
    // The last condition keeps the plan to these rows, even one that was made while the table was nearly empty.
    let (start, key) = sql.trim_end_matches(" = p1").split_once("WHERE ").unwrap_or_default();
    (format!("{start}{from} WHERE {key} = p1 AND {key} = ANY({})", arrays[0]), params)
}

fn columns(rows: Vec<Vec<Value>>) -> Vec<Vec<Value>> {
    let mut columns = vec![Vec::new(); rows.first().map_or(0, Vec::len)];
    for row in rows {
        columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
    }
    columns
}

fn type_name(element: Element) -> &'static str {
    match element {
        Element::Number => "bigint",
        Element::Text => "text",
        Element::Bytes => "bytea",
    }
}
