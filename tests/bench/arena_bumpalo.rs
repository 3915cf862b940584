//! The loop of arena.cpp on bumpalo, all in Rust so that bumpalo's fast path is inlined.

use bumpalo::Bump;
use std::alloc::Layout;
use std::slice::{from_raw_parts, from_raw_parts_mut};

#[no_mangle]
pub extern "C" fn bumpalo_new() -> Box<Bump> {
    Box::new(Bump::with_capacity(1 << 20))
}

#[no_mangle]
pub extern "C" fn bumpalo_delete(_bump: Box<Bump>) {}

fn fill<const WRITES: bool>(bump: &Bump, sizes: &[usize], blocks: &mut [*mut u8]) {
    for (i, (&size, slot)) in sizes.iter().zip(blocks).enumerate() {
        let layout = unsafe { Layout::from_size_align_unchecked(size, 8) };
        *slot = bump.alloc_layout(layout).as_ptr();
        if WRITES {
            unsafe { **slot = i as u8 };
        }
    }
}

/// # Safety
/// `sizes` and `blocks` have `count` items each, and no size is 0.
#[no_mangle]
pub unsafe extern "C" fn bumpalo_fill(
    bump: &Bump,
    sizes: *const usize,
    blocks: *mut *mut u8,
    count: usize,
    writes: bool,
) {
    let (sizes, blocks) = (from_raw_parts(sizes, count), from_raw_parts_mut(blocks, count));
    if writes {
        fill::<true>(bump, sizes, blocks)
    } else {
        fill::<false>(bump, sizes, blocks)
    }
}

#[no_mangle]
pub extern "C" fn bumpalo_reset(bump: &mut Bump) {
    bump.reset();
}
