//! The list of the captures that the server has open.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Overview;
use ergscope_model::units::{count, time_or_unknown};
use leptos::prelude::*;

use super::file_drop::FileDrop;
use crate::browser::address::UrlState;
use crate::browser::remote::Remote;
use crate::state::page_links::LibraryState;
use crate::widgets::compare_picker;
use crate::widgets::files::file_button;
use crate::widgets::format::local_time;
use crate::widgets::forms::failure;
use crate::widgets::page_frame::brand;

fn row(url: UrlState<LibraryState>, capture: Overview) -> impl IntoView {
    let devices: Vec<_> = capture.about.devices.iter().map(|device| device.name.as_str()).collect();
    view! {
        <tr>
            {compare_picker::cells(url, &capture.id, &capture.name)}
            <td><a href=format!("c/{}", capture.id)>{capture.name}</a></td>
            <td>{capture.about.program}</td>
            <td>{devices.join(", ")}</td>
            <td>{capture.about.recorded_unix_s.map(local_time)}</td>
            <td class="number">{count(capture.frames)}</td>
            <td class="number">{count(capture.ergs)}</td>
            <td class="number">{time_or_unknown(capture.median_frame_ns)}</td>
        </tr>
    }
}

pub fn page() -> AnyView {
    let url = UrlState::follow();
    let file_drop = FileDrop::get();
    let captures = Remote::<Vec<Overview>>::new(|| Some("api/v1/captures".to_owned()));
    view! {
        <header>
            {brand()}
            <h1>"Captures"</h1>
            <span class="pushed"></span>
            {crate::live::activity::link()}
            {file_button("Open files", move |files| file_drop.open(files))}
        </header>
        <div class="toolbar">{compare_picker::bar(url)}</div>
        {failure(captures.error)}
        <main class="page">
            <table>
                <thead>
                    <tr>
                        {compare_picker::headings()}
                        <th>"Capture"</th><th>"Program"</th><th>"Device"</th><th>"Recorded"</th>
                        <th class="number">"Frames"</th><th class="number">"Ergs"</th><th class="number">"Median frame"
                            </th>
                    </tr>
                </thead>
                <tbody>
                    {move || captures.value.get().into_iter().flatten().map(|capture| row(url, capture)).collect_view()}
                </tbody>
            </table>
            <p class="muted">
                "Drop a capture here, or a file from PyTorch, Chrome tracing, Perfetto, Nsight, RenderDoc, Unreal, PresentMon or MangoHud."
            </p>
        </main>
    }
    .into_any()
}
