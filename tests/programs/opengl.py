"""Records OpenGL programs from elsewhere on llvmpipe, and checks their ergs against apitrace's trace of that run."""

import importlib.util
import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

from desktop import direct3d11_on_wine, quit_by_key
from harness import CAPTURE, XVFB, assert_equal, need, need_programs, notices, record, report, run

ERG_CALL = re.compile(
    r"gl((Multi)?Draw(Arrays|Elements|RangeElements|Pixels).*|Begin|CallLists?|DispatchCompute.*|Clear|ClearBuffer.*"
    r"|Blit.*|Copy.*|GenerateMipmap.*)"
)
SWAP_CALLS = ("glXSwapBuffers", "eglSwapBuffers")


def record_on_llvmpipe(*command):
    need_programs("xvfb-run")
    os.environ |= {
        "LIBGL_ALWAYS_SOFTWARE": "1",
        "__GLX_VENDOR_LIBRARY_NAME": "mesa",
        "__EGL_VENDOR_LIBRARY_FILENAMES": "/usr/share/glvnd/egl_vendor.d/50_mesa.json",
        "HOME": os.getcwd(),
    }
    record(CAPTURE, "", *XVFB, *command)


def traced(window_system, *command):
    """Wraps a command in apitrace, which stands above the probe, and so sees the program's calls alone."""
    need_programs("apitrace")
    tracer = next(Path("/usr/lib").glob(f"*/apitrace/wrappers/{window_system}trace.so"), None)
    need("apitrace's wrappers", tracer)
    return ["sh", "-c", f'TRACE_FILE=peer.trace LD_PRELOAD={tracer}:$LD_PRELOAD exec "$@"', "sh", *command]


def compare_with_trace(*command, swaps=True):
    record_on_llvmpipe(*command)
    dump = run("apitrace", "dump", "--color=never", "--multiline=no", "peer.trace")
    calls = re.findall(r"^\d+ (?:@\d+ )?(\w+?)(?:ARB|EXT|OES)?\(", dump, re.MULTILINE)
    assert "glNewList" not in calls, "the calls of a display list are no ergs"
    assert "glQueryCounter" not in calls, "apitrace saw Ergscope's own calls"

    ergs = report(CAPTURE, "ergs")
    assert_equal(Counter(erg["name"] for erg in ergs), Counter(filter(ERG_CALL.fullmatch, calls)))
    draws = [erg for erg in ergs if erg["kind"] == "draw"]
    assert draws
    assert_equal([erg["id"] for erg in draws if not erg["shaders"] or not erg["gpu_time_ns"]], [])
    assert_equal(len(report(CAPTURE, "frames")) if swaps else 0, sum(call in SWAP_CALLS for call in calls))
    codes = {notice["code"] for notice in notices(CAPTURE)}
    assert codes <= {"isolated_timing", "no_statistics"}, codes


def check_glmark2(program, window_system):
    need_programs(program)
    scenes = ["build", "texture:texture-filter=mipmap", "buffer", "desktop", "shadow", "ideas", "terrain"]
    flags = [f"--benchmark={scene}:duration=0.2" for scene in scenes]
    compare_with_trace(*traced(window_system, program, "--size", "64x64", *flags))


def test_glmark2():
    check_glmark2("glmark2", "glx")


def test_glmark2_es():
    check_glmark2("glmark2-es2", "egl")


def test_neverball():
    neverball = shutil.which("neverball") or shutil.which("/usr/games/neverball")
    need("neverball", neverball)
    os.environ |= {"SDL_AUDIODRIVER": "dummy", "SDL_VIDEODRIVER": "x11"}
    script = f'"$@" & {quit_by_key("--class neverball")}'
    compare_with_trace("sh", "-c", script, "sh", *traced("glx", neverball))


def test_moderngl():
    need("moderngl", importlib.util.find_spec("moderngl"))
    compare_with_trace(*traced("glx", sys.executable, Path(__file__).with_name("moderngl_scene.py")), swaps=False)


def test_direct3d11_on_wine():
    record_on_llvmpipe(*direct3d11_on_wine("gl"))
    # Wine tries the driver out in frame 0.
    draws = Counter(erg["frame"] for erg in report(CAPTURE, "ergs") if erg["kind"] == "draw" and erg["frame"])
    assert_equal(draws, dict.fromkeys(range(1, 20), 3))
