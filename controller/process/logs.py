"""Sets up the log: one line per message on standard error, as text or JSON, with no value from a spec."""

import logging
import sys
import traceback
from collections.abc import Iterator

import structlog
from pydantic import ValidationError
from structlog.typing import EventDict, ExcInfo, Processor

from spark_kueue.models.settings import Settings

# Only these exceptions' messages are logged. Any other may quote the data that caused it, and so a secret.
_SAFE_TO_QUOTE = (AttributeError, ImportError, LookupError, NameError, OSError, TypeError, ArithmeticError)


def configure(settings: Settings) -> None:
    renderer: Processor = structlog.processors.JSONRenderer() if settings.log_format == "json" else _as_text
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.ExceptionRenderer(_without_values),
    ]
    structlog.configure(
        [*processors, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=processors))
    logging.basicConfig(handlers=[libraries], level=logging.WARNING)


def _as_text(_logger: object, _method: str, event: EventDict) -> str:
    """Formats a line of text. Values are quoted, so that none can forge a line or control a terminal."""
    stack = event.pop("exception", "")
    head = f"{event.pop('timestamp')} {event.pop('level'):7} {event.pop('event')}"
    return " ".join([head, *(f"{key}={value!r}" for key, value in event.items())]) + (stack and f"\n{stack}")


def _without_values(exc_info: ExcInfo) -> str:
    return "".join(_describe(exc_info[1])).rstrip()


def _describe(error: BaseException) -> Iterator[str]:
    for cause in error.exceptions if isinstance(error, BaseExceptionGroup) else (error.__cause__,):
        if cause is not None:
            yield from _describe(cause)
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    detail = str(error) if isinstance(error, _SAFE_TO_QUOTE) else ""
    if isinstance(error, ValidationError):
        detail = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['type']}" for each in error.errors())
    yield f"{type(error).__name__}: {detail}\n"
