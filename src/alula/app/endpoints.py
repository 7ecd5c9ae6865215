"""Plain functions as endpoints. Their typed arguments come from the query of a GET, or the JSON of a POST."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError, validate_call
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from alula.app.study import ConflictError
from alula.core.errors import AlulaError
from alula.core.settings import describe_faults

_JPEG_QUALITY = 92
_ARGUMENTS = TypeAdapter(dict[str, Any])

log = logging.getLogger(__name__)


def routes(prefix: str, get: Sequence[Callable[..., Any]], post: Sequence[Callable[..., Any]]) -> list[Route]:
    """A route for each function, at its own name. One that returns an RGB image is answered with a JPEG."""
    return [
        Route(f"/{prefix}/{function.__name__}", _endpoint(function), methods=[method])
        for method, functions in (("GET", get), ("POST", post))
        for function in functions
    ]


def with_checked_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, taking plain JSON values for whatever types it declares."""
    return validate_call(config=ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True))(function)


def _endpoint(function: Callable[..., Any]) -> Callable[[Request], Any]:
    checked = with_checked_arguments(function)

    def answer(query: dict[str, str], body: bytes) -> Response:
        try:
            result = checked(**(_ARGUMENTS.validate_json(body) if body else query))
        except ValidationError as error:
            return _json({"error": describe_faults(error)}, 400)
        except AlulaError as error:
            return _json({"error": str(error)}, 409 if isinstance(error, ConflictError) else 400)
        except OSError as error:
            cause = f"{error.filename or 'The disk'}: {error.strerror}" if error.errno else str(error)
            return _json({"error": cause}, 507)
        except Exception as error:
            log.exception("The app failed at %s", function.__name__)
            return _json({"error": f"Alula failed ({type(error).__name__}: {error}). The terminal has more"}, 500)
        return _jpeg(result) if isinstance(result, np.ndarray) else _json(result, 200)

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(answer, dict(request.query_params), await request.body())

    return endpoint


def _json(value: Any, status: int) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, media_type="application/json")


def _jpeg(image: np.ndarray) -> Response:
    _, data = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return Response(data.tobytes(), media_type="image/jpeg")
