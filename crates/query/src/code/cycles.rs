//! The estimated cycles of each line of a shader's text.

use std::collections::BTreeMap;

use ergscope_api::code::Text;
use ergscope_index::{LinkedShader, ShaderEntry};
use ergscope_shader::cost::sass;
use ergscope_shader::cost::spirv::Priced;
use ergscope_shader::spirv::ASSUMED_ROUNDS;

use super::Code;

/// With more of its cycles on no line, a text would point at the wrong lines.
const MOST_STRAY_PERCENT: f64 = 20.0;

#[derive(Default)]
pub struct Cycles {
    /// For each instruction, with whether its loop's count is a guess.
    each: Vec<(f64, bool)>,
    note: Option<String>,
}

impl Cycles {
    pub fn of(code: &Code, shader: &ShaderEntry, link: Option<&LinkedShader>) -> Self {
        match code {
            Code::Sass(listing) => {
                let cycles = |text: Option<&str>| text.map_or(0.0, |it| sass::price(it).cycles());
                Self {
                    each: listing.instructions.iter().map(|it| (cycles(it.text.as_deref()), false)).collect(),
                    note: Some("The cycles count each instruction once, however often its loop runs.".into()),
                }
            }
            Code::Glsl(_) => Self::default(),
            Code::Spirv(module) => match Priced::new(module, shader.id.stage, &shader.entry_point) {
                Ok(priced) => {
                    let looped = priced.looped(&link.map(|it| it.specialization.clone()).unwrap_or_default());
                    let note = if looped.has_ended {
                        format!(
                            "A loop's count is not known. Lines with ? take it as {ASSUMED_ROUNDS} at most, and may be far off."
                        )
                    } else {
                        "A loop's count is not known: it runs too long to be counted, so its cycles are too low.".into()
                    };
                    let each = looped.cycles.into_iter().zip(looped.is_guessed).collect();
                    Self { each, note: (!looped.is_certain).then_some(note) }
                }
                Err(why) => {
                    Self { each: Vec::new(), note: Some(format!("There are no cycles, because {why}.")) }
                }
            },
        }
    }

    /// `lines` has each instruction's line in the text, or 0.
    pub fn add_to(self, text: &mut Text, lines: &[u32]) {
        let mut by_line = BTreeMap::<u32, (f64, bool)>::new();
        for (&line, &(cycles, is_guessed)) in lines.iter().zip(&self.each) {
            if line > 0 && cycles > 0.0 {
                let sum = by_line.entry(line).or_default();
                *sum = (sum.0 + cycles, sum.1 || is_guessed);
            }
        }
        let placed = by_line.values().map(|it| it.0).sum::<f64>();
        let stray_percent = 100.0 * (1.0 - placed / self.each.iter().map(|it| it.0).sum::<f64>());
        if stray_percent > MOST_STRAY_PERCENT {
            let why = "There are no cycles, because too many instructions belong to no line here. The assembly has them.";
            return text.notes.push(why.into());
        } else if stray_percent >= 1.0 {
            text.notes.push(format!("{stray_percent:.0}% of the cycles belong to no line here."));
        }
        text.cycles = by_line.iter().map(|(&line, &(cycles, _))| (line, cycles as f32)).collect();
        text.unreliable_lines =
            by_line.iter().filter(|(_, (_, is_guessed))| *is_guessed).map(|it| *it.0).collect();
        text.notes.extend(self.note);
    }
}
