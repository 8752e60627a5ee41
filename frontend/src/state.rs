//! Everything that a link restores, and its form in the URL.

use std::ops::Range;
use std::str::FromStr;

use ergscope_model::api::{Overview, PathSet, ShaderOrder};
use ergscope_model::stalls::StallsBy;
use ergscope_model::{ParseError, Scope, Selection, ShaderId, word_enum};

/// Links of older versions are upgraded in [`ViewState::parse`], and nowhere else.
const LINK_VERSION: u32 = 1;

word_enum! {
    #[derive(Default)]
    Chart, "a chart" {
        #[default]
        Timeline = "timeline",
        Bars = "bars",
    }
}

word_enum! {
    #[derive(Default)]
    Panel, "a panel" {
        #[default]
        Shaders = "shaders",
        Stalls = "stalls",
        Metrics = "metrics",
        Details = "details",
        Findings = "findings",
    }
}

word_enum! {
    #[derive(Default)]
    CodeView, "a form of code" {
        #[default]
        Disassembly = "disassembly",
        Source = "source",
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ViewState {
    pub selection: Selection,
    /// What the timeline, the erg bars and the frame strip show. `None` follows the scope.
    pub time_ns: Option<Range<u64>>,
    pub ergs: Option<Range<u64>>,
    pub frames: Option<Range<u64>>,
    pub chart: Chart,
    pub panel: Panel,
    pub stalls_by: StallsBy,
    /// Whether the timeline has a track for every counter, and not only the main ones.
    pub all_counters: bool,
    pub order: ShaderOrder,
    /// Whether tables show the mean per frame, and not the total.
    pub mean: bool,
    /// `None` shows the code of the table's first shader.
    pub shader: Option<ShaderId>,
    pub code: CodeView,
    pub line: Option<u32>,
    pub open: PathSet,
}

fn range(text: &str) -> Result<Range<u64>, ParseError> {
    let range = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.filter(|range| range.start < range.end).ok_or_else(|| ParseError::new(text, "a range A..B"))
}

fn number<T: FromStr>(text: &str) -> Result<T, ParseError> {
    text.parse().map_err(|_| ParseError::new(text, "a number"))
}

impl ViewState {
    /// How a capture opens without a link.
    pub fn first(overview: &Overview) -> Self {
        let scope = overview.typical_frame.map_or(Scope::All, Scope::frame);
        Self { selection: Selection::of(scope), open: overview.open.clone(), ..Self::default() }
    }

    /// `None` for a query without a view in it. Unknown keys, such as a chat program's trackers, are ignored.
    pub fn parse(query: &str) -> Result<Option<Self>, ParseError> {
        let pairs: Vec<(String, String)> = serde_urlencoded::from_str(query).unwrap_or_default();
        let (mut state, mut has_view) = (Self::default(), false);
        for (key, value) in &pairs {
            match key.as_str() {
                "v" if number::<u32>(value)? > LINK_VERSION => {
                    return Err(ParseError::new(value, "a link version that this Ergscope knows"));
                }
                "v" => {}
                "scope" => state.selection.scope = value.parse()?,
                "sel" => state.selection.terms = value.parse()?,
                "t" => state.time_ns = Some(range(value)?),
                "ergs" => state.ergs = Some(range(value)?),
                "frames" => state.frames = Some(range(value)?),
                "chart" => state.chart = value.parse()?,
                "panel" => state.panel = value.parse()?,
                "by" => state.stalls_by = value.parse()?,
                "counters" => state.all_counters = value == "all",
                "sort" => {
                    let column = value.strip_prefix('-');
                    state.order =
                        ShaderOrder { sort: column.unwrap_or(value).parse()?, reverse: column.is_some() };
                }
                "mean" => state.mean = value == "1",
                "shader" => state.shader = Some(value.parse()?),
                "code" => state.code = value.parse()?,
                "line" => state.line = Some(number(value)?),
                "open" => state.open = value.parse()?,
                _ => continue,
            }
            has_view = true;
        }
        Ok(has_view.then_some(state))
    }

    /// Leaves out what is as by default. No value holds users' text, so none needs escaping.
    pub fn query(&self) -> String {
        fn chosen<T: Default + PartialEq + ToString>(value: &T) -> Option<String> {
            (*value != T::default()).then(|| value.to_string())
        }
        let range = |range: &Option<Range<u64>>| {
            range.as_ref().map(|range| format!("{}..{}", range.start, range.end))
        };
        let sort = format!("{}{}", if self.order.reverse { "-" } else { "" }, self.order.sort);
        let pairs = [
            ("v", Some(LINK_VERSION.to_string())),
            ("scope", Some(self.selection.scope.to_string())),
            ("sel", chosen(&self.selection.terms)),
            ("t", range(&self.time_ns)),
            ("ergs", range(&self.ergs)),
            ("frames", range(&self.frames)),
            ("chart", chosen(&self.chart)),
            ("panel", chosen(&self.panel)),
            ("by", chosen(&self.stalls_by)),
            ("counters", self.all_counters.then(|| "all".to_owned())),
            ("sort", (self.order != ShaderOrder::default()).then_some(sort)),
            ("mean", self.mean.then(|| "1".to_owned())),
            ("shader", self.shader.map(|shader| shader.to_string())),
            ("code", chosen(&self.code)),
            ("line", self.line.map(|line| line.to_string())),
            ("open", chosen(&self.open)),
        ];
        pairs
            .into_iter()
            .filter_map(|(key, value)| Some(format!("{key}={}", value?)))
            .collect::<Vec<_>>()
            .join("&")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every key of version 1. It must keep its meaning.
    const LINK: &str = "v=1&scope=f3..5&sel=PS:6,p2,-e7&t=100..9000&ergs=0..40&frames=2..30&chart=bars&panel=details\
        &by=pass&counters=all&sort=-name&mean=1&shader=PS:6&code=source&line=12&open=1,4";

    #[test]
    fn a_link_reads_back_as_itself() {
        let state = ViewState::parse(LINK).unwrap().unwrap();
        assert_eq!(state.selection.scope, Scope::Frames(3..5));
        assert_eq!(
            (state.time_ns.clone(), state.line, state.order.reverse),
            (Some(100..9000), Some(12), true)
        );
        assert_eq!(state.query(), LINK);
        assert_eq!(ViewState::parse(&LINK.replace(':', "%3A").replace(',', "%2C")), Ok(Some(state)));
    }

    #[test]
    fn a_link_without_a_view_is_no_error_but_a_wrong_one_is() {
        assert_eq!(ViewState::parse("utm_source=chat"), Ok(None));
        for bad in ["v=2", "t=9..3", "scope=f", "sel=PS"] {
            assert!(ViewState::parse(bad).is_err(), "{bad}");
        }
    }
}
