//! Picks values out of the JSON that commands print. Each function fails the test on a value of another type.

use serde_json::Value;

#[track_caller]
pub fn number(value: &Value) -> u64 {
    let Some(number) = value.as_u64() else { panic!("{value} is not a count") };
    number
}

#[track_caller]
pub fn string(value: &Value) -> String {
    let Some(text) = value.as_str() else { panic!("{value} is not text") };
    text.to_owned()
}

/// One field of every row.
pub fn column(rows: &[Value], field: &str) -> Vec<Value> {
    rows.iter().map(|row| row[field].clone()).collect()
}

/// The row with this name. A shader that was loaded from `NAME.spv` is found as `NAME`.
#[track_caller]
pub fn named(rows: &[Value], name: &str) -> Value {
    let has_name = |row: &&Value| row["name"].as_str().unwrap().trim_end_matches(".spv") == name;
    let Some(row) = rows.iter().find(has_name) else { panic!("no {name} in {rows:#?}") };
    row.clone()
}

/// The middle value, or the upper of the two in the middle.
pub fn median(values: impl IntoIterator<Item = u64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    values[values.len() / 2] as f64
}
