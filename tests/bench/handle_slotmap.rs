//! The slotmap contender of handle.cpp: the same loops, whole, so that no call crosses languages.
use slotmap::{DefaultKey, SlotMap};
use std::slice;

#[derive(Clone, Copy)]
struct Item {
    value: u64,
    _rest: [u64; 3],
}

pub struct World {
    items: SlotMap<DefaultKey, Item>,
    keys: Vec<DefaultKey>,
    wanted: Vec<DefaultKey>,
}

fn item(value: u64) -> Item {
    Item { value, _rest: [0; 3] }
}

#[no_mangle]
pub unsafe extern "C" fn slotmap_new(live: usize, picks: *const u32, count: usize,
                                     batch: usize) -> *mut World {
    let mut items = SlotMap::with_capacity(live);
    let keys: Vec<_> = (0..live).map(|i| items.insert(item(i as u64))).collect();
    let mut world = Box::new(World { items, keys, wanted: Vec::new() });
    slotmap_churn(&mut world, picks, count, batch);
    let picks = slice::from_raw_parts(picks, count);
    world.wanted = picks.iter().map(|&i| world.keys[i as usize]).collect();
    Box::into_raw(world)
}

#[no_mangle]
pub unsafe extern "C" fn slotmap_free(world: *mut World) {
    drop(Box::from_raw(world));
}

#[no_mangle]
pub extern "C" fn slotmap_lookup(world: &World) -> u64 {
    let mut sum = 0;
    for &key in &world.wanted {
        if let Some(found) = world.items.get(key) {
            sum += found.value;
        }
    }
    sum
}

#[no_mangle]
pub unsafe extern "C" fn slotmap_churn(world: &mut World, picks: *const u32, count: usize,
                                       batch: usize) -> u64 {
    let mut sum = 0;
    for group in slice::from_raw_parts(picks, count).chunks_exact(batch) {
        for &i in group {
            sum += world.items.remove(*world.keys.get_unchecked(i as usize)).is_some() as u64;
        }
        for &i in group {
            *world.keys.get_unchecked_mut(i as usize) = world.items.insert(item(i as u64));
        }
    }
    sum
}
