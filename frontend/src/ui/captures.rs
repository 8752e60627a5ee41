//! The list of the captures that the server has open.

use ergscope_model::api::Overview;
use ergscope_model::units::{count, time_or_unknown};
use leptos::prelude::*;

use super::fetch::Remote;
use super::header::brand;
use super::widgets::local_time;

fn row(capture: Overview) -> impl IntoView {
    let devices: Vec<_> = capture.about.devices.iter().map(|device| device.name.as_str()).collect();
    view! {
        <tr>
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

#[component]
pub fn CaptureList() -> impl IntoView {
    let captures = Remote::<Vec<Overview>>::new(|| Some("api/v1/captures".to_owned()));
    view! {
        <header>{brand()}<h1>"Captures"</h1></header>
        <main class="page">
            <table>
                <thead>
                    <tr>
                        <th>"Capture"</th><th>"Program"</th><th>"Device"</th><th>"Recorded"</th>
                        <th class="number">"Frames"</th><th class="number">"Ergs"</th><th class="number">"Median frame"</th>
                    </tr>
                </thead>
                <tbody>{move || captures.value.get().into_iter().flatten().map(row).collect_view()}</tbody>
            </table>
            <p role="status">{move || captures.error.get()}</p>
        </main>
    }
}
