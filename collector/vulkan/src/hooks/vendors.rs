//! Ergs of one vendor's extensions.

use vulkanalia_sys as vk;

use super::macros::erg_hooks;

erg_hooks! {
    "vkCmdDrawMeshTasksNV" Draw(graphics, Mesh)
    cmd_draw_mesh_tasks_nv(task_count: u32, first_task: u32) { task_count, first_task }

    "vkCmdDrawMeshTasksIndirectNV" Draw(graphics, Mesh)
    cmd_draw_mesh_tasks_indirect_nv(draws: vk::Buffer, offset: u64, draw_count: u32, stride: u32)
    { buffer = draws, offset, draw_count, stride }

    "vkCmdDrawMeshTasksIndirectCountNV" Draw(graphics, Mesh)
    cmd_draw_mesh_tasks_indirect_count_nv(
        draws: vk::Buffer, offset: u64, count_buffer: vk::Buffer, count_offset: u64, max_draw_count: u32, stride: u32,
    )
    { buffer = draws, offset, count_buffer, count_offset, max_draw_count, stride }

    "vkCmdTraceRaysNV" Rays(rays)
    cmd_trace_rays_nv(
        raygen: vk::Buffer, raygen_offset: u64, miss: vk::Buffer, miss_offset: u64, miss_stride: u64,
        hit: vk::Buffer, hit_offset: u64, hit_stride: u64, callable: vk::Buffer, callable_offset: u64,
        callable_stride: u64, width: u32, height: u32, depth: u32,
    )
    { width, height, depth }

    "vkCmdBuildAccelerationStructureNV" Build
    cmd_build_acceleration_structure_nv(
        info: *const vk::AccelerationStructureInfoNV, instances: vk::Buffer, offset: u64, update: u32,
        dst: vk::AccelerationStructureNV, src: vk::AccelerationStructureNV, scratch: vk::Buffer, scratch_offset: u64,
    )
    { update }

    "vkCmdBuildClusterAccelerationStructureIndirectNV" Build
    cmd_build_cluster_acceleration_structure(infos: *const vk::ClusterAccelerationStructureCommandsInfoNV) {}

    "vkCmdBuildPartitionedAccelerationStructuresNV" Build
    cmd_build_partitioned_acceleration_structures(info: *const vk::BuildPartitionedAccelerationStructureInfoNV) {}

    "vkCmdCopyAccelerationStructureNV" Copy
    cmd_copy_acceleration_structure_nv(
        dst: vk::AccelerationStructureNV, src: vk::AccelerationStructureNV, mode: vk::CopyAccelerationStructureModeKHR,
    )
    { mode }

    "vkCmdCopyMemoryIndirectNV" Copy
    cmd_copy_memory_indirect_nv(address: u64, copy_count: u32, stride: u32) { copy_count }

    "vkCmdCopyMemoryToImageIndirectNV" Copy
    cmd_copy_memory_to_image_indirect_nv(
        address: u64, copy_count: u32, stride: u32, dst: vk::Image, layout: vk::ImageLayout,
        subresources: *const vk::ImageSubresourceLayers,
    )
    { dst, copy_count }

    "vkCmdDecompressMemoryNV" Copy
    cmd_decompress_memory_nv(region_count: u32, regions: *const vk::DecompressMemoryRegionNV) { region_count }

    "vkCmdDecompressMemoryIndirectCountNV" Copy
    cmd_decompress_memory_indirect_count_nv(address: u64, count_address: u64, stride: u32) {}

    "vkCmdConvertCooperativeVectorMatrixNV" Copy
    cmd_convert_cooperative_vector_matrix(info_count: u32, infos: *const vk::ConvertCooperativeVectorMatrixInfoNV)
    { info_count }

    "vkCmdExecuteGeneratedCommandsNV" Opaque
    cmd_execute_generated_commands_nv(is_preprocessed: u32, info: *const vk::GeneratedCommandsInfoNV)
    { max_sequence_count = (*info).sequences_count }

    "vkCmdPreprocessGeneratedCommandsNV" Other
    cmd_preprocess_generated_commands_nv(info: *const vk::GeneratedCommandsInfoNV)
    { max_sequence_count = (*info).sequences_count }

    "vkCmdUpdatePipelineIndirectBufferNV" Other
    cmd_update_pipeline_indirect_buffer(point: vk::PipelineBindPoint, pipeline: vk::Pipeline) {}

    "vkCmdOpticalFlowExecuteNV" Other
    cmd_optical_flow_execute(session: vk::OpticalFlowSessionNV, info: *const vk::OpticalFlowExecuteInfoNV) {}

    "vkCmdCuLaunchKernelNVX" Opaque
    cmd_cu_launch_kernel(info: *const vk::CuLaunchInfoNVX) {}

    "vkCmdCudaLaunchKernelNV" Opaque
    cmd_cuda_launch_kernel(info: *const vk::CudaLaunchInfoNV) {}

    "vkCmdInitializeGraphScratchMemoryAMDX" Clear
    cmd_initialize_graph_scratch_memory(graph: vk::Pipeline, scratch: u64, bytes: u64) { bytes }

    "vkCmdDispatchGraphAMDX" Opaque
    cmd_dispatch_graph(scratch: u64, bytes: u64, counts: *const vk::DispatchGraphCountInfoAMDX) {}

    "vkCmdDispatchGraphIndirectAMDX" Opaque
    cmd_dispatch_graph_indirect(scratch: u64, bytes: u64, counts: *const vk::DispatchGraphCountInfoAMDX) {}

    "vkCmdDispatchGraphIndirectCountAMDX" Opaque
    cmd_dispatch_graph_indirect_count(scratch: u64, bytes: u64, counts: u64) {}

    "vkCmdCopyTensorARM" Copy
    cmd_copy_tensor(info: *const vk::CopyTensorInfoARM) {}

    "vkCmdDispatchDataGraphARM" Opaque
    cmd_dispatch_data_graph(
        session: vk::DataGraphPipelineSessionARM, info: *const vk::DataGraphPipelineDispatchInfoARM,
    )
    {}

    "vkCmdDispatchTileQCOM" Dispatch(compute)
    cmd_dispatch_tile(info: *const vk::DispatchTileInfoQCOM) {}

    "vkCmdDrawClusterHUAWEI" Opaque
    cmd_draw_cluster(group_count_x: u32, group_count_y: u32, group_count_z: u32)
    { group_count_x, group_count_y, group_count_z }

    "vkCmdDrawClusterIndirectHUAWEI" Opaque
    cmd_draw_cluster_indirect(draws: vk::Buffer, offset: u64) { buffer = draws, offset }

    "vkCmdSubpassShadingHUAWEI" Opaque
    cmd_subpass_shading() {}
}
