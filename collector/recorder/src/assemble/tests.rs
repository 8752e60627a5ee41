use ergscope_model::Timing;
use ergscope_protocol::record::{Marker, ObjectId};

use super::*;
use crate::trigger::{Gate, Trigger};

#[test]
fn the_first_frame_of_a_trigger_numbers_its_render_passes_across_submits() {
    let id = ObjectId(0);
    let marker = Marker::RenderPass;
    let at_ns = Some(0);
    let (name, driver, api) = Default::default();
    let info = DeviceInfo { name, driver, api, software: false, timing: Timing::Pass };
    let mut records = vec![
        Record::Device { id, info, uuid: None },
        Record::Queue { id, device: id, name: String::new() },
        Record::EndsFrames,
    ];
    for number in 0..3 {
        for submit in 0..2 {
            let events = vec![Event::Begin { marker, name: None, at_ns }, Event::End { marker, at_ns }];
            let batches = vec![Batch { events, ..Batch::default() }];
            records.push(Record::Submit { queue: id, number: 2 * number + submit, at_ns: number, batches });
        }
        records.push(Record::FrameEnd { swapchain: Some(id), number, at_ns: number + 1 });
    }
    let mut gate = Gate::new(&Trigger { frames: Some(1..3), ..Trigger::default() }, 0);
    let mut assembler = Assembler::new(None, None);
    assembler.start_clock(0, true);
    gate.release(0);
    records.into_iter().for_each(|record| gate.take(Process(0), record, 0));
    gate.finish().into_iter().for_each(|passed| assembler.pass(passed));
    let names: Vec<_> = assembler.tables.rows.passes.iter().map(|pass| pass.name.as_str()).collect();
    assert_eq!(names, ["Submit", "Render pass 1", "Submit", "Render pass 2"].repeat(2));
}

#[test]
fn frame_0_numbers_its_render_passes_across_submits_even_once_they_are_written() {
    let id = ObjectId(0);
    let marker = Marker::RenderPass;
    let (name, driver, api) = Default::default();
    let info = DeviceInfo { name, driver, api, software: false, timing: Timing::Pass };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("capture.ergs");
    let mut writer = Writer::create(&path, Default::default()).unwrap();
    let mut assembler = Assembler::new(None, None);
    assembler.start_clock(0, false);
    assembler.take(Process(0), Record::Device { id, info, uuid: None });
    assembler.take(Process(0), Record::Queue { id, device: id, name: String::new() });
    for number in 0..6 {
        let events =
            vec![Event::Begin { marker, name: None, at_ns: Some(0) }, Event::End { marker, at_ns: Some(0) }];
        let batches = vec![Batch { events, ..Batch::default() }];
        assembler.take(Process(0), Record::Submit { queue: id, number, at_ns: number, batches });
        match number % 3 {
            1 => assembler.write(&mut writer).unwrap(),
            2 => assembler.take(
                Process(0),
                Record::FrameEnd { swapchain: Some(id), number: number / 3, at_ns: number },
            ),
            _ => {}
        }
    }
    assembler.write(&mut writer).unwrap();
    writer.finish().unwrap();
    let passes = ergscope_capture::Capture::open(&path).unwrap().read_all::<schema::Pass>().unwrap();
    let names: Vec<_> =
        passes.iter().map(|pass| pass.name.as_str()).filter(|&name| name != "Submit").collect();
    assert_eq!(names, ["Render pass 1", "Render pass 2", "Render pass 3"].repeat(2));
}
