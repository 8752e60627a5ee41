//! Runs SPIRV-Cross in a process of its own, because crafted code can crash it or keep it busy.

use std::ffi::OsString;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use ergscope_api::code::{CodeQuery, Form, ShaderCode};
use ergscope_model::{ShaderId, Stage};
use ergscope_query::Analysis;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::http::{Result, blocking};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PROCESSES: usize = 2;

#[derive(Clone)]
pub struct Decompiler {
    command: Arc<[OsString]>,
    slots: Arc<Semaphore>,
}

impl Decompiler {
    /// The command takes a form, a stage and an entry point, reads SPIR-V, and prints the text or fails.
    pub fn new(command: Vec<OsString>) -> Self {
        Self { command: command.into(), slots: Arc::new(Semaphore::new(MAX_PROCESSES)) }
    }

    async fn run(&self, spirv: &[u8], stage: Stage, entry_point: &str, form: Form) -> Result<String, String> {
        let (program, args) = self.command.split_first().ok_or("there is no decompiler")?;
        let mut command = tokio::process::Command::new(program);
        command.args(args).args([form.word(), stage.word(), entry_point]).env_clear().kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let run = async {
            let mut child = command.spawn()?;
            if let Some(mut input) = child.stdin.take() {
                // If the child ends early, its stderr says more than a broken pipe does.
                let _ = input.write_all(spirv).await;
            }
            child.wait_with_output().await
        };
        let output = tokio::time::timeout(TIMEOUT, run).await.map_err(|_| "it takes too long")?;
        let output = output.map_err(|cause| format!("it could not be started: {cause}"))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        match (output.status.success(), stderr.strip_prefix("ergscope: ")) {
            (true, _) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            (false, Some(why)) => Err(why.chars().take(400).collect()),
            (false, None) => Err("it crashed, or ran out of memory".to_owned()),
        }
    }

    pub(crate) async fn code(
        &self,
        analysis: Arc<Analysis>,
        shader: ShaderId,
        query: CodeQuery,
    ) -> Result<ShaderCode> {
        // Requests wait here, and not on a thread that other queries need.
        let slot = match query.form {
            Some(Form::Glsl | Form::Hlsl) => Some(Arc::clone(&self.slots).acquire_owned().await?),
            _ => None,
        };
        let decompiler = self.clone();
        let runtime = Handle::current();
        blocking(move || {
            let _slot = slot;
            let decompile = |spirv: &[u8], stage, entry: &str, form| {
                runtime.block_on(decompiler.run(spirv, stage, entry, form))
            };
            analysis.shader_code(shader, query, &decompile)
        })
        .await
    }
}
