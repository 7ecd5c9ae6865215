"""Frames a second and memory of `alula predict` on 720p video with one bird. Run it on a quiet machine.

    python benchmarks/video.py speed
    python benchmarks/video.py memory --frames 10000 100000

Each figure is of a whole process with a warm cache: start-up, decoding, detection, poses, 3D, tables and report.
"""

import argparse
import os
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import av

from alula.formats.run import load_run
from alula.synthetic.clips import render_clip


def repeat(source: Path, target: Path, frames: int) -> Path:
    """A video of at least so many frames: `source` over and over, without encoding it again."""
    with av.open(str(source)) as short, av.open(str(target), "w") as long:
        stream = short.streams.video[0]
        copy = long.add_stream_from_template(stream)
        for lap in range(-(-frames // stream.frames)):
            short.seek(0)
            for packet in short.demux(stream):
                if packet.size:
                    packet.pts, packet.dts = packet.pts + lap * stream.duration, packet.dts + lap * stream.duration
                    packet.stream = copy
                    long.mux(packet)
    return target


def measure(video: Path, out: Path, flags: list[str]) -> str:
    command = [sys.executable, "-m", "alula", "predict", str(video), "-o", str(out), *flags]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet), 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"{' '.join(command)} failed")
    run = load_run(out)
    frames, poses = run.sources[0].frames, sum(map(len, run.iter_animals()))
    cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return (
        f"{frames} frames | {poses} poses | {frames / seconds:.0f} frames/s | "
        f"{1000 * cpu / frames:.1f} CPU ms a frame | peak {megabytes:.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["speed", "memory"])
    parser.add_argument("--frames", type=int, nargs="+", help="by default 3000 for speed, 10000 and 100000 for memory")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", default="bird")
    parser.add_argument("--quick", action="store_true", help="a small frame and --whole-image, so no tracking")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, plain = Path(name), ["--model", args.model, *["--whole-image"] * args.quick, "--no-render"]
        outs = (folder / f"out{number}" for number in count())
        clips = {"rendered bird": folder / "bird.mp4"}
        render_clip(clips["rendered bird"], birds=1, seconds=5, size=(320, 180) if args.quick else (1280, 720))
        measure(clips["rendered bird"], next(outs), plain)  # fills the cache
        modes = {"tables": plain}
        if args.part == "speed":
            modes["with overlays"] = plain[:-1]
            if (cockatoo := args.data / "media/cockatoo.mp4").exists():
                clips["hand-held close-up in 4:4:4"] = cockatoo
        for title, clip in clips.items():
            for frames in args.frames or ([3000] if args.part == "speed" else [10_000, 100_000]):
                video = repeat(clip, folder / "long.mp4", frames)
                for mode, flags in modes.items():
                    print(f"{title} | {mode} | {measure(video, next(outs), flags)}", flush=True)
