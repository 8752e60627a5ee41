"""Records Vulkan programs from elsewhere on lavapipe, and checks their ergs against GFXReconstruct's trace of that run."""

import importlib.util
import json
import os
import platform
import re
import sys
from collections import Counter
from pathlib import Path

import gfxreconstruct
from desktop import direct3d11_on_wine, quit_by_key
from harness import CAPTURE, XVFB, assert_equal, need, need_programs, record, report, run

DRIVER = Path(f"/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json")
TRACER = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_gfxreconstruct.json")


def use_lavapipe():
    driver = next(filter(Path.exists, [DRIVER, DRIVER.with_name("lvp_icd.json")]), None)
    need("lavapipe", driver)
    os.environ["VK_ICD_FILENAMES"] = str(driver)


def install_tracer():
    """The loader looks in XDG_CONFIG_HOME first, so as an implicit layer there the tracer stands above Ergscope's."""
    need("GFXReconstruct's layer", TRACER.exists())
    need_programs("gfxrecon-convert")
    manifest = json.loads(TRACER.read_text())
    manifest["layer"]["disable_environment"] = {"GFXRECON_OFF": "1"}
    layers = Path(os.environ["XDG_CONFIG_HOME"], "vulkan/implicit_layer.d")
    layers.mkdir(parents=True)
    (layers / TRACER.name).write_text(json.dumps(manifest))
    os.environ |= {
        "GFXRECON_CAPTURE_FILE": str(Path("peer.gfxr").resolve()),
        # The default tracks memory by page faults, which are Wine's to handle. Nothing is replayed.
        "GFXRECON_MEMORY_TRACKING_MODE": "assisted",
    }


def compare_with_trace(*command, presents=True, api="auto"):
    """Records and traces a program. Returns how often each Vulkan command ran."""
    need_programs("xvfb-run")
    use_lavapipe()
    install_tracer()
    record(CAPTURE, f"--api {api}", *command)
    # A program that makes several instances in turn leaves several traces.
    executed = sum(map(gfxreconstruct.executed, Path.cwd().glob("peer*.gfxr")), Counter())

    ergs = report(CAPTURE, "ergs")
    assert_equal(dict(Counter(erg["name"] for erg in ergs)), gfxreconstruct.ergs(executed))
    draws = [erg for erg in ergs if erg["name"].startswith("vkCmdDraw")]
    assert draws
    assert_equal([erg["id"] for erg in draws if not erg["shaders"]], [], "draws without shaders")
    assert_equal(executed["vkQueuePresentKHR"] > 0, presents)
    if presents:
        assert_equal(len(report(CAPTURE, "frames")), executed["vkQueuePresentKHR"])
    return executed


def test_vkcube():
    need_programs("vkcube")
    executed = compare_with_trace(*XVFB, "vkcube", "--c", "30", "--width", "128", "--height", "128")
    assert_equal(executed["vkCmdDraw"], 30)
    assert_equal(executed["vkCmdWriteTimestamp"], 0, "GFXReconstruct saw Ergscope's own commands")


def test_vkd3d_gears():
    need_programs("vkd3d-gears")
    compare_with_trace(*XVFB, "sh", "-c", f"vkd3d-gears & {quit_by_key('--name Gears')}")


def test_glmark2_on_zink():
    need_programs("glmark2")
    os.environ |= {"MESA_LOADER_DRIVER_OVERRIDE": "zink", "LIBGL_ALWAYS_SOFTWARE": "1"}
    scenes = ["build", "texture:texture-filter=mipmap", "buffer:update-method=subdata", "desktop", "shadow"]
    flags = [f"--benchmark={scene}:duration=0.3" for scene in scenes]
    compare_with_trace(*XVFB, "glmark2", "--size", "64x64", *flags, api="vulkan")


def test_mpv():
    need_programs("mpv", "vulkaninfo")
    use_lavapipe()
    # mpv takes a software renderer only by name.
    device = re.search(r"deviceName *= (.*)", run("vulkaninfo", "--summary"))[1]
    flags = "--no-config --vo=gpu-next --gpu-api=vulkan --gpu-context=x11vk --scale=ewa_lanczos --frames=20"
    source = ["--untimed", "--geometry=256x192", "av://lavfi:testsrc=size=128x96"]
    compare_with_trace(*XVFB, "mpv", f"--vulkan-device={device}", *flags.split(), *source)


def test_pygfx():
    need("pygfx", importlib.util.find_spec("pygfx"))
    compare_with_trace(sys.executable, Path(__file__).with_name("pygfx_scene.py"), presents=False)
    assert_equal(report(CAPTURE, "summary")["frames_from"], "pattern")
    last_ergs = {erg["frame"]: erg["name"] for erg in report(CAPTURE, "ergs")}
    assert_equal(last_ergs, dict.fromkeys(range(5), "vkCmdCopyImageToBuffer"))


def test_direct3d11_on_wine():
    executed = compare_with_trace(*XVFB, *direct3d11_on_wine("vulkan"))
    assert_equal(executed["vkCmdDraw"], 40)
    assert_equal(executed["vkCmdDrawIndexed"], 20)
