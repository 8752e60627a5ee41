//! Gives shaders and passes their places in the palette.

use std::cmp::Reverse;

use ergscope_api::PALETTE_SIZE;

use crate::layout::{Arrays, Catalog};

/// The costliest shaders get different colours, and then the palette repeats.
pub fn shaders(arrays: &Arrays, catalog: &mut Catalog) {
    let mut costs_ns: Vec<Option<u64>> = vec![None; catalog.shaders.len()];
    let totals = arrays.group_totals(&(0..arrays.erg_count()).into());
    for group in arrays.groups() {
        let program = catalog.classes[group.class as usize].program;
        if let Some(lead_shader) = program.and_then(|program| catalog.programs[program.index()].lead_shader())
        {
            *costs_ns[lead_shader.index()].get_or_insert(0) += totals.sums[group.first_sum as usize];
        }
    }

    let mut leads: Vec<_> =
        catalog.shaders.iter_mut().zip(costs_ns).filter(|(_, cost)| cost.is_some()).collect();
    leads.sort_by_key(|(_, cost)| Reverse(*cost));
    for (rank, (shader, _)) in (0..).zip(leads) {
        shader.colour = Some((rank % PALETTE_SIZE) as u8);
    }
}

/// A pass has the colour of the outermost pass around it, not counting one that merely wraps everything.
pub fn paths(catalog: &mut Catalog) {
    let paths = &mut catalog.paths;
    let mut children = vec![0u32; paths.len()];
    for parent in paths.iter().filter_map(|path| path.parent) {
        children[parent.index()] += 1;
    }

    let mut colours = (0..PALETTE_SIZE as u8).cycle();
    for id in 0..paths.len() {
        let Some(parent) = paths[id].parent else { continue };
        let wraps = children[parent.index()] == 1 && children[id] > 0;
        paths[id].colour = paths[parent.index()].colour.or_else(|| if wraps { None } else { colours.next() });
    }
}
