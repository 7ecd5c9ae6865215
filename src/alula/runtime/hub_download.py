"""A program that downloads files of one Hugging Face model. `hub.fetch` starts it with a JSON request.

It is a process of its own because the hub client's telemetry can only be turned off for a whole process.
Its last line of output is JSON: the `folder` of the files, or an `error` and whether the `disk` was at fault.
"""

import json
import sys
from pathlib import Path
from typing import Any


def download(name: str, files: list[str], revision: str | None, cache: str | None, damaged: list[str]) -> str | None:
    """The folder of those `files` that the model has. None if it lacks the first."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    folder = None
    for file in files:
        try:
            path = hf_hub_download(name, file, revision=revision, cache_dir=cache, force_download=file in damaged)
        except RemoteEntryNotFoundError:
            if folder is None:
                return None
        else:
            folder = Path(path).parent
            revision = folder.name  # the rest must be of the same commit
    return str(folder)


if __name__ == "__main__":
    answer: dict[str, Any]
    try:
        answer = {"folder": download(**json.loads(sys.argv[1]))}
    except Exception as error:  # each layer under the hub client has its own family of errors
        answer = {"error": type(error).__name__, "disk": isinstance(error, OSError) and error.errno is not None}
    print(json.dumps(answer))
