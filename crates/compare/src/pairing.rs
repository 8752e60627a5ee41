//! Pairs passes that have generated names by what they hold.
//!
//! The number in `Render pass 2` only tells its place, so it shifts when an earlier pass comes or goes.

use ergscope_api::compare::Contents;

/// These weights say how much each kind of likeness counts. Shaders are the best evidence, but an edit changes
/// them.
const WEIGHT_OF_SHADERS: f64 = 0.5;
const WEIGHT_OF_COMMANDS: f64 = 0.3;
const WEIGHT_OF_SHADER_COUNT: f64 = 0.1;
const WEIGHT_OF_TIME: f64 = 0.1;
/// Passes that are less alike are never the same pass. Equal commands alone reach this likeness.
const MIN_LIKENESS: f64 = 0.3;
/// Passes that are this alike are the same pass, even if it has moved among its siblings.
pub const CLOSE_LIKENESS: f64 = 0.75;
/// More pairs than this are not weighed. The passes then pair by their places.
const MAX_WEIGHED_PAIRS: usize = 250_000;

/// A pass's contents name each shader by this many characters of its hash.
const HASH_CHARACTERS: usize = 8;

/// The start of a shader's hash, which stands for the shader in [`Contents`].
pub fn short_hash(hash: &str) -> String {
    hash.chars().take(HASH_CHARACTERS).collect()
}

/// Whether a pass is numbered anew in each frame, as the recorder does with Vulkan's render passes.
pub fn is_numbered_in_its_frame(name: &str) -> bool {
    is_numbered_after(name, "Render pass ")
}

/// Whether the recorder or RenderDoc made the name up.
pub fn is_generated(name: &str) -> bool {
    [
        "Render pass ",
        "Framebuffer ",
        "Colour Pass #",
        "Depth-only Pass #",
        "Compute Pass #",
        "Copy/Clear Pass #",
    ]
    .iter()
    .any(|start| is_numbered_after(name, start))
}

fn is_numbered_after(name: &str, start: &str) -> bool {
    name.strip_prefix(start).is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// A pass as the pairing sees it.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub contents: &'a Contents,
    pub time_ns: Option<u64>,
}

/// The smaller number divided by the larger.
fn ratio(a: u64, b: u64) -> f64 {
    if a == b { 1.0 } else { a.min(b) as f64 / a.max(b) as f64 }
}

/// How alike two mixes of commands are, from 0 to 1.
fn likeness_of_commands(a: &Contents, b: &Contents) -> f64 {
    let Some((a, b)) = a.commands.as_ref().zip(b.commands.as_ref()) else { return 1.0 };
    let common: u64 = a.iter().filter_map(|(name, &count)| Some(u64::from(count.min(*b.get(name)?)))).sum();
    let all: u64 = a.values().chain(b.values()).copied().map(u64::from).sum();
    // The root forgives culling: a quarter of the draws is still half alike.
    ratio(common, all - common).sqrt()
}

/// How alike two passes are, from 0 for passes with nothing in common to 1 for equal ones.
pub fn likeness(a: Candidate, b: Candidate) -> f64 {
    let a_count = a.contents.shaders.len() as u64;
    let b_count = b.contents.shaders.len() as u64;
    let common = a.contents.shaders.intersection(&b.contents.shaders).count() as u64;
    WEIGHT_OF_SHADERS * ratio(2 * common, a_count + b_count)
        + WEIGHT_OF_COMMANDS * likeness_of_commands(a.contents, b.contents)
        + WEIGHT_OF_SHADER_COUNT * ratio(a_count, b_count)
        + WEIGHT_OF_TIME * a.time_ns.zip(b.time_ns).map_or(1.0, |(a_ns, b_ns)| ratio(a_ns, b_ns))
}

/// For each of `later`, the position in `earlier` of the same pass. Both are in the order in which they run.
pub fn pair(earlier: &[Candidate], later: &[Candidate]) -> Vec<Option<usize>> {
    if earlier.len() * later.len() > MAX_WEIGHED_PAIRS {
        return (0..later.len()).map(|position| (position < earlier.len()).then_some(position)).collect();
    }
    let likenesses: Vec<Vec<f64>> =
        later.iter().map(|&pass| earlier.iter().map(|&other| likeness(pass, other)).collect()).collect();
    // Squared, one sure pair outweighs several doubtful ones.
    let worth = |row: usize, column: usize| {
        Some(likenesses[row][column])
            .filter(|&likeness| likeness >= MIN_LIKENESS)
            .map(|likeness| likeness.powi(2))
    };

    // As in a text diff, `best[row][column]` is the worth of the best pairs that keep the order, from there on.
    let mut best = vec![vec![0.0f64; earlier.len() + 1]; later.len() + 1];
    for row in (0..later.len()).rev() {
        for column in (0..earlier.len()).rev() {
            let paired = worth(row, column).map_or(0.0, |worth| worth + best[row + 1][column + 1]);
            best[row][column] = paired.max(best[row + 1][column]).max(best[row][column + 1]);
        }
    }

    let mut pairs = vec![None; later.len()];
    let mut row = 0;
    let mut column = 0;
    while row < later.len() && column < earlier.len() {
        if worth(row, column).is_some_and(|worth| worth + best[row + 1][column + 1] >= best[row][column]) {
            pairs[row] = Some(column);
            row += 1;
            column += 1;
        } else if best[row + 1][column] >= best[row][column + 1] {
            row += 1;
        } else {
            column += 1;
        }
    }

    // A pass that has moved is left over on both sides.
    for row in 0..later.len() {
        let is_free = |column: &usize| !pairs.contains(&Some(*column));
        let close = (0..earlier.len()).filter(|&column| likenesses[row][column] >= CLOSE_LIKENESS);
        pairs[row] = pairs[row].or_else(|| close.into_iter().find(is_free));
    }
    pairs
}
