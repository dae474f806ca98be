//! A counting sort, for rows that each have a small number: a group, a key or a bucket.

/// Where the rows of each number below `count` start, and then their end.
pub fn starts<N: Copy + Into<u32>>(numbers: &[N], count: usize) -> Vec<u32> {
    let mut starts = vec![0; count + 1];
    numbers.iter().for_each(|number| starts[(*number).into() as usize + 1] += 1);
    (1..=count).for_each(|number| starts[number] += starts[number - 1]);
    starts
}

/// The rows by their number. Those of one number keep their order.
pub fn order<N: Copy + Into<u32>>(numbers: &[N], starts: &[u32]) -> Vec<u32> {
    let (mut next, mut order) = (starts.to_vec(), vec![0; numbers.len()]);
    for (number, row) in numbers.iter().zip(0..) {
        let place = &mut next[(*number).into() as usize];
        order[*place as usize] = row;
        *place += 1;
    }
    order
}
