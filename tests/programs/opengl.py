"""Records OpenGL programs from elsewhere on llvmpipe, and checks their ergs against apitrace's trace of the same process.

Usage: target/venv/bin/python tests/programs/opengl.py FOLDER_WITH_ERGSCOPE [-k NAME]
The captures are kept in ERGSCOPE_KEEP, if that names a folder.
"""

import importlib.util
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

from harness import HERE, Harness, X, main, quit_by_key

WORK = re.compile(
    r"gl((Multi)?Draw(Arrays|Elements|RangeElements|Pixels).*|Begin|CallLists?|DispatchCompute.*|Clear|ClearBuffer.*"
    r"|Blit.*|Copy.*|GenerateMipmap.*)"
)
SWAPS = ("glXSwapBuffers", "eglSwapBuffers")


class Programs(Harness):
    def setUp(self):
        super().setUp()
        self.need_programs("apitrace")
        self.env |= {
            "LIBGL_ALWAYS_SOFTWARE": "1",
            "__GLX_VENDOR_LIBRARY_NAME": "mesa",
            "__EGL_VENDOR_LIBRARY_FILENAMES": "/usr/share/glvnd/egl_vendor.d/50_mesa.json",
            "HOME": str(self.folder),
        }

    def traced(self, window_system, *command):
        """apitrace stands above the probe, so it sees the program's calls alone."""
        tracer = next(Path("/usr/lib").glob(f"**/apitrace/wrappers/{window_system}trace.so"), None)
        self.need("apitrace's wrappers", tracer)
        return ["sh", "-c", f'TRACE_FILE=peer.trace LD_PRELOAD={tracer}:$LD_PRELOAD exec "$@"', "sh", *command]

    def check(self, *command, swaps=True):
        self.record(*X, *command)
        dump = self.output("apitrace", "dump", "--color=never", "--multiline=no", "peer.trace")
        names = re.findall(r"^\d+ (?:@\d+ )?(\w+?)(?:ARB|EXT|OES)?\(", dump, re.MULTILINE)
        self.assertNotIn("glNewList", names, "the calls of a display list are no ergs")
        self.assertNotIn("glQueryCounter", names, "apitrace saw Ergscope's own calls")
        ergs, frames = self.table("ergs"), self.table("frames")
        counts = dict(Counter(erg["name"] for erg in ergs))
        print(f"{len(frames)} frames, {counts}", end=" ", file=sys.stderr, flush=True)

        self.assertEqual(counts, dict(Counter(filter(WORK.fullmatch, names))))
        draws = [erg for erg in ergs if erg["kind"] == "draw"]
        self.assertTrue(draws)
        self.assertEqual([erg["id"] for erg in draws if not erg["shaders"] or not erg["gpu_time_ns"]], [])
        self.assertEqual(len(frames) * swaps, sum(name in SWAPS for name in names))
        codes = {notice["code"] for notice in self.table("summary")["notices"]}
        self.assertLessEqual(codes, {"isolated_timing", "no_statistics"})

    def glmark2(self, name, window_system):
        self.need_programs(name)
        scenes = ["build", "texture:texture-filter=mipmap", "buffer", "desktop", "shadow", "ideas", "terrain"]
        flags = [f"--benchmark={scene}:duration=0.2" for scene in scenes]
        self.check(*self.traced(window_system, name, "--size", "64x64", *flags))

    def test_glmark2(self):
        self.glmark2("glmark2", "glx")

    def test_glmark2_es(self):
        self.glmark2("glmark2-es2", "egl")

    def test_neverball(self):
        neverball = shutil.which("neverball") or shutil.which("/usr/games/neverball")
        self.need("neverball", neverball)
        self.env |= {"SDL_AUDIODRIVER": "dummy", "SDL_VIDEODRIVER": "x11"}
        self.need_programs("xdotool")
        script = f'"$@" & {quit_by_key("--class neverball")}'
        self.check("sh", "-c", script, "sh", *self.traced("glx", neverball))

    def test_moderngl(self):
        self.need("moderngl", importlib.util.find_spec("moderngl"))
        self.check(*self.traced("glx", sys.executable, HERE / "moderngl_scene.py"), swaps=False)

    def test_direct3d11_on_wine(self):
        self.record(*X, *self.wine("gl"))
        # Wine tries the driver out in frame 0.
        draws = Counter(erg["frame"] for erg in self.table("ergs") if erg["kind"] == "draw" and erg["frame"])
        self.assertEqual(draws, dict.fromkeys(range(1, 20), 3))


if __name__ == "__main__":
    main(__doc__)
