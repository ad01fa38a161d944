//! Which parts wait for a change to each name, or to the frame.

use super::assignments::Part;

pub struct Watchers {
    /// The latest watch on each name and, last, on the frame.
    latest: Vec<Option<u32>>,
    watches: Vec<Watch>,
    /// Counts up for each part, to cancel all its watches at once.
    generations: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Watch {
    part: Part,
    generation: u32,
    earlier: Option<u32>,
}

impl Watchers {
    pub fn new(names: usize, parts: usize) -> Self {
        Watchers { latest: vec![None; names + 1], watches: Vec::new(), generations: vec![0; parts] }
    }

    pub fn watch(&mut self, subject: usize, part: Part) {
        let earlier = self.latest[subject].replace(self.watches.len() as u32);
        self.watches.push(Watch { part, generation: self.generations[part as usize], earlier });
    }

    pub fn watch_frame(&mut self, part: Part) {
        self.watch(self.latest.len() - 1, part);
    }

    pub fn forget(&mut self, part: Part) {
        self.generations[part as usize] += 1;
    }

    /// Ends the watches of every part that waits for `subject`, and adds each to `stale`.
    pub fn wake(&mut self, subject: usize, stale: &mut Vec<Part>) {
        let mut next = self.latest[subject].take();
        while let Some(Watch { part, generation, earlier }) =
            next.map(|index| self.watches[index as usize])
        {
            if generation == self.generations[part as usize] {
                self.forget(part);
                stale.push(part);
            }
            next = earlier;
        }
    }

    pub fn wake_frame(&mut self, stale: &mut Vec<Part>) {
        self.wake(self.latest.len() - 1, stale);
    }
}
