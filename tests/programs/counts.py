"""Records programs from elsewhere on lavapipe, and checks their ergs against GFXReconstruct's account of the same run.

Usage: target/venv/bin/python tests/programs/counts.py FOLDER_WITH_ERGSCOPE [-k NAME]
The captures are kept in ERGSCOPE_KEEP, if that names a folder.
"""

import importlib.util
import json
import platform
import re
import sys
from collections import Counter
from pathlib import Path

import reconstruct
from harness import HERE, Harness, X, main, quit_by_key

DRIVER = Path(f"/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json")
PEER = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_gfxreconstruct.json")


class Programs(Harness):
    def setUp(self):
        super().setUp()
        driver = next(filter(Path.exists, [DRIVER, DRIVER.with_name("lvp_icd.json")]), None)
        self.need("lavapipe", driver)
        self.need("GFXReconstruct's layer", PEER.exists())
        self.need_programs("gfxrecon-convert")
        self.env |= {
            "VK_ICD_FILENAMES": str(driver),
            "GFXRECON_CAPTURE_FILE": str(self.folder / "peer.gfxr"),
            # The default tracks memory by page faults, which are Wine's to handle. Nothing is replayed.
            "GFXRECON_MEMORY_TRACKING_MODE": "assisted",
        }

    def add_peer(self):
        """The loader looks in XDG_CONFIG_HOME first, so as an implicit layer there it stands above Ergscope's."""
        manifest = json.loads(PEER.read_text())
        manifest["layer"]["disable_environment"] = {"GFXRECON_OFF": "1"}
        layers = self.folder / "config/vulkan/implicit_layer.d"
        layers.mkdir(parents=True)
        (layers / PEER.name).write_text(json.dumps(manifest))

    def check(self, *command, presents=True, api="auto"):
        """Returns how often each command ran."""
        self.add_peer()
        self.record(*command, api=api)
        # A program that makes several instances in turn leaves several captures.
        executed = sum(map(reconstruct.executed, self.folder.glob("peer*.gfxr")), Counter())
        ergs, frames = self.table("ergs"), self.table("frames")
        counts = dict(Counter(erg["name"] for erg in ergs))
        print(f"{len(frames)} frames, {counts}", end=" ", file=sys.stderr, flush=True)

        self.assertEqual(counts, reconstruct.ergs(executed))
        draws = [erg for erg in ergs if erg["name"].startswith("vkCmdDraw")]
        self.assertTrue(draws)
        self.assertEqual([erg["id"] for erg in draws if not erg["shaders"]], [], "draws without shaders")
        self.assertEqual(executed["vkQueuePresentKHR"] > 0, presents)
        if presents:
            self.assertEqual(len(frames), executed["vkQueuePresentKHR"])
        return executed

    def test_vkcube(self):
        self.need_programs("vkcube")
        executed = self.check(*X, "vkcube", "--c", "30", "--width", "128", "--height", "128")
        self.assertEqual(executed["vkCmdDraw"], 30)
        self.assertEqual(executed["vkCmdWriteTimestamp"], 0, "GFXReconstruct saw Ergscope's own commands")

    def test_vkd3d_gears(self):
        self.need_programs("vkd3d-gears", "xdotool")
        self.check(*X, "sh", "-c", f"vkd3d-gears & {quit_by_key('--name Gears')}")

    def test_glmark2_on_zink(self):
        self.need_programs("glmark2")
        self.env |= {"MESA_LOADER_DRIVER_OVERRIDE": "zink", "LIBGL_ALWAYS_SOFTWARE": "1"}
        scenes = ["build", "texture:texture-filter=mipmap", "buffer:update-method=subdata", "desktop", "shadow"]
        flags = [f"--benchmark={scene}:duration=0.3" for scene in scenes]
        self.check(*X, "glmark2", "--size", "64x64", *flags, api="vulkan")

    def test_mpv(self):
        self.need_programs("mpv", "vulkaninfo")
        # It takes a software renderer only by name.
        device = re.search(r"deviceName *= (.*)", self.output("vulkaninfo", "--summary"))[1]
        flags = "--no-config --vo=gpu-next --gpu-api=vulkan --gpu-context=x11vk --scale=ewa_lanczos --frames=20"
        source = ["--untimed", "--geometry=256x192", "av://lavfi:testsrc=size=128x96"]
        self.check(*X, "mpv", f"--vulkan-device={device}", *flags.split(), *source)

    def test_pygfx(self):
        self.need("pygfx", importlib.util.find_spec("pygfx"))
        self.check(sys.executable, HERE / "pygfx_scene.py", presents=False)

    def test_direct3d11_on_wine(self):
        executed = self.check(*X, *self.wine("vulkan"))
        self.assertEqual([executed[name] for name in ("vkCmdDraw", "vkCmdDrawIndexed")], [40, 20])


if __name__ == "__main__":
    main(__doc__)
