//! Orders the rows of any table by one of its columns. Rows with equal values keep the table's own order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ergscope_api::table::{Column, RowOrder, Table, Value};
use ergscope_model::ShaderId;

use crate::{Error, Result};

/// A value, transformed so that ascending keys are in the wanted order.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SortKey {
    /// A number as [`ordered_bits`] gives it, which is inverted for a descending sort.
    Number(i64),
    Ascending(Vec<KeyItem>),
    Descending(Reverse<Vec<KeyItem>>),
    /// Unknown values come last in either direction.
    Unknown,
}

/// One item of a list, or a whole value that is no list.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyItem {
    Number(i64),
    Shader(ShaderId),
    /// A text in lower case.
    Text(String),
}

/// An integer that sorts as the number does. This is how `f64::total_cmp` compares.
fn ordered_bits(number: f64) -> i64 {
    let bits = number.to_bits() as i64;
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn add_key_items(value: &Value, items: &mut Vec<KeyItem>) {
    match (value, value.as_number()) {
        (_, Some(number)) => items.push(KeyItem::Number(ordered_bits(number))),
        (Value::Shader(shader), _) => items.push(KeyItem::Shader(*shader)),
        (Value::List(list), _) => {
            for item in list {
                add_key_items(item, items);
            }
        }
        _ => items.push(KeyItem::Text(value.exact_text().to_lowercase())),
    }
}

/// The column to sort by, and the direction.
pub struct Sorting<'a, Row> {
    column: &'a Column<Row>,
    is_descending: bool,
}

impl<'a, Row> Sorting<'a, Row> {
    /// `None` where the table keeps its own order.
    pub fn new(table: &'a Table<Row>, order: &RowOrder) -> Result<Option<Self>> {
        let Some(name) = &order.sort else { return Ok(None) };
        let Some(column) = table.column(name) else {
            let names: Vec<_> = table.columns().iter().map(|column| column.name).collect();
            let names = names.join(", ");
            return Err(Error::NotFound(format!(
                "this table has no column {name:?}; its columns are {names}"
            )));
        };
        Ok(Some(Self { column, is_descending: column.kind.sorts_descending() != order.reverse }))
    }

    pub fn key(&self, row: &Row) -> SortKey {
        let value = self.column.value(row);
        if let Some(bits) = value.as_number().map(ordered_bits) {
            return SortKey::Number(if self.is_descending { !bits } else { bits });
        }
        if !value.is_known() {
            return SortKey::Unknown;
        }
        let mut items = Vec::new();
        add_key_items(&value, &mut items);
        if self.is_descending { SortKey::Descending(Reverse(items)) } else { SortKey::Ascending(items) }
    }
}

/// The rows with the smallest keys among all that were offered. It never holds more of them than are wanted.
pub struct FirstRows<Row> {
    /// The rows by their key, and then by the order in which they were offered.
    rows: BTreeMap<(SortKey, u64), Row>,
    max_rows: usize,
    offered: u64,
}

impl<Row> FirstRows<Row> {
    pub fn new(max_rows: usize) -> Self {
        Self { rows: BTreeMap::new(), max_rows, offered: 0 }
    }

    pub fn offer(&mut self, key: SortKey, row: Row) {
        self.offered += 1;
        if self.rows.len() == self.max_rows {
            if self.rows.last_key_value().is_none_or(|((last_key, _), _)| key >= *last_key) {
                return;
            }
            self.rows.pop_last();
        }
        self.rows.insert((key, self.offered), row);
    }

    pub fn into_sorted(self) -> impl Iterator<Item = Row> {
        self.rows.into_values()
    }
}

#[cfg(test)]
mod tests {
    use ergscope_api::table::{ToValue, ValueKind};

    use super::super::spill::SpilledRows;
    use super::*;

    /// Returns the positions of the first `top` values in sorted order. Both ways to sort must agree on them.
    fn sorted<T: ToValue + 'static>(kind: ValueKind, values: &[T], reverse: bool, top: usize) -> Vec<usize> {
        let table = Table::new(vec![Column::new("value", "", kind, "", T::to_value)]);
        let order = RowOrder { sort: Some("value".into()), reverse, top: None };
        let sorting = Sorting::new(&table, &order).unwrap().unwrap();
        let mut in_memory = FirstRows::new(top);
        let mut spilled = SpilledRows::new().unwrap();
        for (position, value) in values.iter().enumerate() {
            in_memory.offer(sorting.key(value), position);
            assert!(in_memory.rows.len() <= top);
            spilled.push(sorting.key(value), &position).unwrap();
        }
        let positions: Vec<_> = in_memory.into_sorted().collect();
        assert_eq!(spilled.into_sorted().unwrap().take(top).collect::<Result<Vec<_>>>().unwrap(), positions);
        positions
    }

    #[test]
    fn amounts_descend_and_ties_keep_their_order_and_unknown_values_come_last() {
        let values = [Some(2.0), None, Some(-1.5), Some(10.0), Some(2.0), Some(-3.0), Some(0.0)];
        assert_eq!(sorted(ValueKind::Decimal, &values, false, 9), [3, 0, 4, 6, 2, 5, 1]);
        assert_eq!(sorted(ValueKind::Decimal, &values, true, 9), [5, 2, 6, 0, 4, 3, 1]);
        assert_eq!(sorted(ValueKind::Decimal, &values, false, 2), [3, 0]);
        assert!(sorted(ValueKind::Decimal, &values, false, 0).is_empty());
        assert_eq!(sorted(ValueKind::Timestamp, &[9u64, 1, 5], false, 9), [1, 2, 0]);
    }

    #[test]
    fn names_ascend_in_any_case_and_shaders_by_their_number() {
        let names = [Some("b"), None, Some("C"), Some("a"), Some("B")].map(|name| name.map(String::from));
        assert_eq!(sorted(ValueKind::Text, &names, false, 9), [3, 0, 4, 2, 1]);
        assert_eq!(sorted(ValueKind::Text, &names, true, 9), [2, 0, 4, 3, 1]);
        let shaders = ["PS:10", "PS:9", "VS:11"].map(|id| id.parse::<ShaderId>().unwrap());
        assert_eq!(sorted(ValueKind::Text, &shaders, false, 9), [2, 1, 0]);
    }
}
