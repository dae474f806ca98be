//! Vector instructions, chosen when the code runs, so that a build works on any CPU of its kind.

use arrow::buffer::{BooleanBuffer, Buffer};

/// Runs `kernel` compiled for the widest vectors that this CPU has. Only code that is inlined
/// into the closure gains.
#[inline(always)]
pub fn vectorized<T>(kernel: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        use std::is_x86_feature_detected as has;
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
            // SAFETY: the CPU has just been seen to have every feature that `with_avx2` uses.
            return unsafe { with_avx2(kernel) };
        }
    }
    kernel()
}

/// One bit for each value: whether it passes `test`.
pub fn mask<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    let mut words = vec![0u64; values.len().div_ceil(64)];
    vectorized(
        #[inline(always)]
        || {
            let (whole, rest) = values.as_chunks::<64>();
            for (word, chunk) in words.iter_mut().zip(whole) {
                let mut flags = [0u8; 64];
                for (flag, value) in flags.iter_mut().zip(chunk) {
                    *flag = u8::from(test(*value));
                }
                // The product gathers the low bit of each of eight bytes into its top byte.
                for (index, eight) in flags.as_chunks::<8>().0.iter().enumerate() {
                    *word |= (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * index);
                }
            }
            for (index, value) in rest.iter().enumerate() {
                words[whole.len()] |= u64::from(test(*value)) << index;
            }
        },
    );
    BooleanBuffer::new(Buffer::from_vec(words), 0, values.len())
}

/// The places of the set bits.
pub fn indices(bits: &BooleanBuffer) -> Vec<u32> {
    let count = vectorized(
        #[inline(always)]
        || bits.count_set_bits(),
    );
    if count * 256 < bits.len() {
        return bits.set_indices_u32().collect();
    }
    let mut places = vec![0; count + 64];
    vectorized(
        #[inline(always)]
        || {
            let mut done = 0;
            for (mut word, base) in bits.bit_chunks().iter_padded().zip((0u32..).step_by(64)) {
                let (slots, set) = (&mut places[done..done + 64], word.count_ones() as usize);
                done += set;
                if set == 64 {
                    slots.iter_mut().zip(base..).for_each(|(slot, place)| *slot = place);
                    continue;
                }
                // Eight at a time, since a branch for each bit would be mispredicted. The surplus is overwritten.
                for eight in &mut slots.as_chunks_mut::<8>().0[..set.div_ceil(8).max(1)] {
                    for slot in eight {
                        *slot = base + word.trailing_zeros();
                        word &= word.wrapping_sub(1);
                    }
                }
            }
        },
    );
    places.truncate(count);
    places
}

/// Asks the CPU to load `values[index]`, if there is one, into its cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    let _address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever its address, and every x86-64 CPU has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
    };
}
