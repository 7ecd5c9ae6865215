"""`alula demo` as a function: the real pipeline on a clip that Alula renders itself."""

from pathlib import Path

from alula.formats.run import Run
from alula.pipeline.predict import predict_files
from alula.synthetic.clips import render_clip

CLIP = "demo.mp4"


def run_demo(out: str | Path, device: str = "auto", progress: bool = False) -> Run:
    """Render a perched and a flying bird, and run the whole pipeline on them.

    Args:
        out: The folder for the clip and the run. A clip that is already there is used again.
        device: Where the networks run.
        progress: Show how far it is.
    """
    clip = Path(out) / CLIP
    if not clip.exists():
        render_clip(clip, seed=2)
    return predict_files(clip, out, device=device, progress=progress)
