//! Which page a URL names, and the state that the pages other than the viewer keep in its query.

use ergscope_api::code::Form;
use ergscope_model::{ShaderId, word_enum};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq)]
pub enum Page {
    Library,
    Capture(String),
    Compare,
    Dashboard,
    Live,
    Settings,
}

impl Page {
    /// `path` is what follows the page's base.
    pub fn at(path: &str) -> Self {
        match path {
            "compare" => Self::Compare,
            "dashboard" => Self::Dashboard,
            "live" => Self::Live,
            "settings" => Self::Settings,
            _ => path.strip_prefix("c/").map_or(Self::Library, |id| Self::Capture(id.to_owned())),
        }
    }
}

/// Leaves out what is empty. Commas, colons and slashes stay readable.
pub fn query(state: &impl Serialize) -> String {
    let all = serde_urlencoded::to_string(state).unwrap_or_default();
    let pairs: Vec<_> = all.split('&').filter(|pair| !pair.ends_with('=')).collect();
    pairs.join("&").replace("%2C", ",").replace("%3A", ":").replace("%2F", "/")
}

pub fn ids(list: &str) -> Vec<String> {
    list.split(',').filter(|id| !id.is_empty()).map(str::to_owned).collect()
}

word_enum! {
    #[derive(Default)]
    Side, "a side" {
        Base = "base",
        #[default]
        New = "new",
    }
}

word_enum! {
    #[derive(Default)]
    Listed, "a list" {
        #[default]
        Shaders = "shaders",
        Ergs = "ergs",
        Counters = "counters",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LibraryState {
    pub project: String,
    pub q: String,
    pub offset: Option<u32>,
    /// The captures that are picked for a comparison, with commas between.
    pub base: String,
    pub new: String,
}

impl LibraryState {
    pub fn picked(&self, side: Side) -> Vec<String> {
        ids(if side == Side::Base { &self.base } else { &self.new })
    }

    /// A capture is on one side at most.
    pub fn pick(&mut self, id: &str, side: Option<Side>) {
        for (list, own) in [(&mut self.base, Side::Base), (&mut self.new, Side::New)] {
            let others = ids(list).into_iter().filter(|other| other != id);
            *list = others.chain((side == Some(own)).then(|| id.to_owned())).collect::<Vec<_>>().join(",");
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CompareState {
    pub base: String,
    pub new: String,
    pub threshold: Option<f64>,
    pub pass: Option<String>,
    pub list: Option<Listed>,
    /// The side whose code is shown, and the shader's id on that side. Without a side, the id is the new one, and
    /// a changed shader shows its diff.
    pub side: Option<Side>,
    pub shader: Option<ShaderId>,
    pub code: Option<Form>,
    pub assembly: Option<bool>,
    pub line: Option<u32>,
    /// What both timelines show, in nanoseconds from the start of each frame.
    pub from: Option<u64>,
    pub to: Option<u64>,
}

impl CompareState {
    pub fn of(base: &str, new: &str) -> Self {
        Self { base: base.to_owned(), new: new.to_owned(), ..Self::default() }
    }

    pub fn link(&self) -> String {
        format!("compare?{}", query(self))
    }

    /// The capture that stands for a side in the timelines and the code.
    pub fn first(&self, side: Side) -> Option<String> {
        ids(if side == Side::Base { &self.base } else { &self.new }).into_iter().next()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DashboardState {
    pub project: String,
    pub branch: Option<String>,
    /// The pass whose inner passes are charted.
    pub pass: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SettingsState {
    pub project: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comparison_link_reads_back_as_itself() {
        let link = "base=a,b&new=c&threshold=2.5&pass=Sun+%26+moon/x%3D&list=ergs&side=base&shader=PS:6\
            &code=source&line=3&from=10&to=90";
        let state: CompareState = serde_urlencoded::from_str(link).unwrap();
        assert_eq!(state.pass.as_deref(), Some("Sun & moon/x="));
        assert_eq!(state.first(Side::Base).as_deref(), Some("a"));
        assert_eq!(query(&state), link);
        assert_eq!(query(&LibraryState::default()), "");
    }

    #[test]
    fn picking_a_capture_takes_it_from_the_other_side() {
        let mut state = LibraryState { base: "a,b".into(), new: "c".into(), ..LibraryState::default() };
        state.pick("a", Some(Side::New));
        state.pick("c", None);
        assert_eq!(query(&state), "base=b&new=a");
    }
}
