"""How large a request may be."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.problems import problem
from core.data.limits import GIB, MAX_UPLOAD_BYTES

MAX_SPEC_BYTES = 2**20
MAX_LABELS_BYTES = GIB // 4


class ExplainTooLarge:
    """Starlette enforces the limits, and answers in plain text. This makes that a problem document."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def explain(message: Message) -> None:
            nonlocal replaced
            if message["type"] == "http.response.start" and message["status"] == 413:
                replaced = True
                detail = (
                    f"The body is too large. The limits are {MAX_UPLOAD_BYTES // GIB} GiB for an upload, "
                    f"{MAX_LABELS_BYTES // 2**20} MiB for labels and {MAX_SPEC_BYTES // 2**20} MiB for a spec."
                )
                await problem(413, detail)(scope, receive, send)
            elif not replaced:
                await send(message)

        await self._app(scope, receive, explain)
