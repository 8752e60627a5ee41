"""Commands that drive windowed programs: pressing a key, and starting Wine."""

import atexit
import os
from pathlib import Path

from harness import CAPTURE, attempt, need_programs, run


def quit_by_key(window):
    """A shell command that waits until the last job has drawn frames, and then presses Escape until it ends."""
    need_programs("xdotool")
    wait_for_frames = f"until ls {CAPTURE}.partial/frames/* || ! kill -0 $!; do sleep 0.2; done"
    # Window 0 makes it a real key press. xdotool would otherwise send an event, which programs may ignore.
    press_escape = f"xdotool search {window} windowfocus key --window 0 Escape"
    return f"{wait_for_frames}; while kill -0 $!; do {press_escape}; sleep 0.5; done; wait $!"


def direct3d11_on_wine(renderer):
    """Builds a Direct3D 11 program, and returns the command that runs it on this renderer of Wine's."""
    need_programs("x86_64-w64-mingw32-gcc", "wine", "wineserver")
    os.environ |= {
        "WINEPREFIX": str(Path("wine").resolve()),
        "WINEDEBUG": "-all",
        "WINE_D3D_CONFIG": f"renderer={renderer}",
        # Otherwise a new prefix offers to download Mono and Gecko, and adds to the user's menus.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
    }
    atexit.register(attempt, "wineserver", "--kill")
    run("x86_64-w64-mingw32-gcc", "-o", "d3d11.exe", Path(__file__).with_name("d3d11.c"), "-ld3d11", "-ld3dcompiler")
    return ["sh", "-c", "wine d3d11.exe; status=$?; wineserver --kill; exit $status"]
