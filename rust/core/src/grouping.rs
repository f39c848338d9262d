//! Rows, sorted into groups by counting.

pub struct Groups {
    members: Vec<usize>,
    starts: Vec<usize>,
}

impl Groups {
    /// From `(group, row)` pairs. Within a group, the rows keep their order.
    pub fn new(pairs: impl Iterator<Item = (usize, usize)> + Clone, groups: usize) -> Self {
        let mut starts = vec![0; groups + 2];
        pairs.clone().for_each(|(group, _)| starts[group + 2] += 1);
        (2..starts.len()).for_each(|group| starts[group] += starts[group - 1]);
        let mut members = vec![0; starts[groups + 1]];
        pairs.for_each(|(group, row)| {
            members[starts[group + 1]] = row;
            starts[group + 1] += 1;
        });
        Self { members, starts }
    }

    #[inline(always)]
    pub fn get(&self, group: usize) -> &[usize] {
        &self.members[self.starts[group]..self.starts[group + 1]]
    }
}
