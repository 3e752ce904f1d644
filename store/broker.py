"""The Celery app. Its one message is an anonymous wake-up that carries no work."""

import ssl

import structlog
from celery import Celery
from kombu.exceptions import OperationalError

WAKE = "fewlabel.wake"
# Idle workers also wake themselves, so a large job needs no message per run.
_MOST_WAKE_UPS = 16
# A worker takes one message a second, but drops expired ones at once, so no backlog hides a fresh wake-up.
_STALE_SECONDS = 2

log = structlog.get_logger()


def celery_app(broker_url: str) -> Celery:
    in_process = broker_url.startswith("memory")
    url = "memory://localhost" if in_process else broker_url
    app = Celery("fewlabel", set_as_current=False)
    # Another application's CELERY_RESULT_BACKEND and CELERY_BROKER_URL would override the constructor's arguments.
    app.backend_cls = "disabled"
    app.conf.update(
        broker_read_url=url,
        broker_write_url=url,
        # Left to itself, kombu takes any certificate. The URL's own ssl_* parameters come first.
        broker_use_ssl=url.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
        task_default_queue="fewlabel",
        accept_content=["json"],
        task_ignore_result=True,
        # Acknowledged early: a late ack would repeat long tasks at Redis's visibility time-out.
        task_acks_late=False,
        task_publish_retry=False,
        worker_pool="threads",
        worker_concurrency=1,
        worker_disable_prefetch=not in_process,
        # In process, a prefetch limit would leave the consumer asleep for two seconds at a time.
        worker_prefetch_multiplier=0 if in_process else 1,
        worker_enable_remote_control=False,
        # It touches only tasks that are acknowledged late. Left unset, it warns at every lost connection.
        worker_cancel_long_running_tasks_on_connection_loss=True,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={"polling_interval": 0.05} if in_process else {"socket_connect_timeout": 1},
    )
    return app


def wake(app: Celery, workers: int = 1) -> None:
    """Call this after the commit. Best effort: a lost message costs a moment."""
    options = {"socket_timeout": 1, "max_retries": 0}
    try:
        with app.connection_for_write(transport_options=options) as connection:
            producer = app.amqp.Producer(connection, auto_declare=False)
            for _ in range(min(workers, _MOST_WAKE_UPS)):
                app.send_task(WAKE, producer=producer, expires=_STALE_SECONDS)
    except (OperationalError, OSError) as error:
        log.warning("broker unreachable; workers will find the work themselves", error=str(error))
