//! OpenGL programs on llvmpipe. `tests/workloads/opengl` holds them.

#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;

mod invisible;
mod lives;
mod loading;
mod pauses;
mod shaders;
mod snapshots;
mod timing;
mod work;

use common::*;
use serde_json::Value;

const TIMINGS: [&str; 3] = ["isolated", "erg", "pass"];

impl Bench {
    /// Records `./opengl ARGS`, and returns what it printed.
    fn case(&self, flags: &str, args: &str) -> Value {
        let line = format!("record -o {CAPTURE} {flags} -- ./opengl {args}");
        printed(&succeeded(self.run(ERGSCOPE, &line.split_whitespace().collect::<Vec<_>>())))
    }

    /// All but that of the timing mode.
    fn own_notices(&self) -> Vec<(String, u64)> {
        let is_own = |(code, _): &(String, u64)| !code.ends_with("_timing") && code != "unreliable_stamps";
        self.notices().into_iter().filter(is_own).collect()
    }

    /// The ergs but for the clears.
    fn work(&self) -> Vec<Value> {
        self.rows("ergs").into_iter().filter(|erg| erg["kind"] != "clear").collect()
    }

    /// For each of [`Bench::work`], the name of its shader of a stage, or `-`.
    fn shaders_of_ergs(&self, stage: &str) -> Vec<String> {
        let shaders = self.rows("shaders");
        let name = |erg: &Value| {
            let id = erg["shaders"].as_array()?.iter().find(|id| id.as_str().unwrap().starts_with(stage))?;
            Some(shaders.iter().find(|it| it["id"] == *id)?["name"].as_str()?.to_owned())
        };
        self.work().iter().map(|erg| name(erg).unwrap_or("-".into())).collect()
    }
}

fn column(rows: &[Value], field: &str) -> Vec<Value> {
    rows.iter().map(|row| row[field].clone()).collect()
}

fn counted(notices: &[(&str, u64)]) -> Vec<(String, u64)> {
    notices.iter().map(|&(code, count)| (code.to_owned(), count)).collect()
}
