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
