//! Fetches the tiles that the timeline needs, and cancels those that it has moved away from.

#![cfg(target_arch = "wasm32")]

use std::collections::HashMap;

use ergscope_api::TileQuery;
use leptos::prelude::*;

use super::tiles::TileCache;
use crate::browser::fetch::{InFlight, encode, get};
use crate::state::store::Store;

#[derive(Clone, Copy)]
pub struct Loader {
    pub needed: Memo<Vec<TileQuery>>,
    pub cache: RwSignal<TileCache>,
    pub error: RwSignal<Option<String>>,
    /// Counts the changes of the selection, on which a tile's highlights depend.
    selection: Memo<u32>,
}

impl Loader {
    pub fn new(store: Store, needed: Memo<Vec<TileQuery>>) -> Self {
        let selection = Memo::new(move |changes: Option<&u32>| {
            store.selection.with(|_| changes.map_or(0, |changes| changes + 1))
        });
        let loader = Self {
            needed,
            cache: RwSignal::new(TileCache::default()),
            error: RwSignal::new(None),
            selection,
        };
        let in_flight = StoredValue::new_local(HashMap::<(TileQuery, u32), InFlight>::new());
        Effect::new(move || {
            let needed = needed.get();
            let selection = selection.get();
            let mut requests = in_flight.write_value();
            requests.retain(|(query, asked_for), _| *asked_for == selection && needed.contains(query));
            for query in
                needed.into_iter().filter(|query| !loader.cache.read_untracked().is_fresh(query, selection))
            {
                requests.entry((query.clone(), selection)).or_insert_with(|| {
                    let url =
                        store.viewer_api(&format!("tile?{}&{}", encode(&query), store.selection_query()));
                    get(url, move |reply| {
                        in_flight.write_value().remove(&(query.clone(), selection));
                        loader.error.set(reply.as_ref().err().cloned());
                        if let Ok(tile) = reply {
                            loader.cache.write().insert(
                                query,
                                selection,
                                tile,
                                &loader.needed.read_untracked(),
                            );
                        }
                    })
                });
            }
        });
        loader
    }

    /// Whether every tile that is in view has arrived.
    pub fn is_complete(self) -> bool {
        let needed = self.needed.read();
        let cache = self.cache.read();
        !needed.is_empty() && needed.iter().all(|query| cache.is_fresh(query, self.selection.get()))
    }
}
